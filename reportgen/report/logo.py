"""The user's logo, checked and embedded as a data URI."""

import base64
import io
from pathlib import Path
from xml.etree import ElementTree

from reportgen import limits
from reportgen.errors import ReportgenError

_ENDINGS = (".png", ".jpg", ".jpeg", ".svg")

_SHOWN_BY_BROWSERS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "ICO")  # whatever the file's ending says

_SVG = "{http://www.w3.org/2000/svg}"

_LINKS = ("href", "{http://www.w3.org/1999/xlink}href")


def read_logo(path: Path) -> str:
    if path.suffix.lower() not in _ENDINGS:
        raise ReportgenError(f"{path}: report.logo must be a PNG, JPEG or SVG file")
    try:
        if path.stat().st_size > limits.LOGO_BYTES:
            raise ReportgenError(f"{path}: report.logo is larger than the limit of {limits.LOGO_BYTES:,} bytes")
        content = path.read_bytes()
    except OSError as error:
        raise ReportgenError(f"{path}: report.logo cannot be read: {error.strerror}") from None
    try:
        media_type = _type_of_svg(content) if _is_xml(content) else _type_of_bitmap(content)
    except ValueError as problem:
        advice = "Export it again, as a PNG or a plain SVG."
        raise ReportgenError(f"{path}: report.logo cannot be shown: {problem}\n  {advice}") from None
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _type_of_svg(content: bytes) -> str:
    """Raises ValueError for what a browser or the PDF would leave blank."""
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"it is not well-formed XML ({error})") from None
    if root.tag != f"{_SVG}svg":
        raise ValueError(f'it does not start with <svg xmlns="{_SVG[1:-1]}">')
    for element in [*root.iter(f"{_SVG}image"), *root.iter(f"{_SVG}use")]:
        if not all(element.get(link, "#").strip().startswith(("#", "data:")) for link in _LINKS):
            raise ValueError("it links to a picture that it does not hold")
    return "image/svg+xml"


def _is_xml(content: bytes) -> bool:
    """Whether the content starts with a tag, after any spaces and byte order mark, in UTF-8 or UTF-16."""
    return content.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<")


def _type_of_bitmap(content: bytes) -> str:
    """Raises ValueError unless all of it can be decoded."""
    from PIL import Image, ImageFile

    is_lenient = ImageFile.LOAD_TRUNCATED_IMAGES  # importing WeasyPrint sets it
    ImageFile.LOAD_TRUNCATED_IMAGES = False
    try:
        with Image.open(io.BytesIO(content), formats=_SHOWN_BY_BROWSERS) as image:
            image.load()
            return "image/jpeg" if image.format == "MPO" else Image.MIME[str(image.format)]
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise ValueError("it is damaged, or is not a picture") from None
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = is_lenient

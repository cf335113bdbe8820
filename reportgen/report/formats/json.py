"""The results themselves, from which every other format can be made again."""

from __future__ import annotations

from typing import TYPE_CHECKING

from reportgen.report.escaping import with_controls_escaped
from reportgen.report.formats import Files, OutputFormat
from reportgen.words.text import printable

if TYPE_CHECKING:
    from reportgen.report.material import Material

_PLAIN_ASCII = bytes(range(0x20, 0x7F)) + b"\n"


def write(material: Material) -> Files:
    from reportgen.results import storage

    content = storage.as_json(material.results)
    # JSON escapes only the controls below the space. A terminal obeys others too.
    unusual = content.translate(None, delete=_PLAIN_ASCII).decode()  # far quicker to look through than the whole
    if printable(unusual) != unusual:
        content = with_controls_escaped(content.decode()).encode()
    return {FORMAT.file: content}


FORMAT = OutputFormat(name="json", position=40, file="results.json", write=write)

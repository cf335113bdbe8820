"""From results to blocks to files. Nothing here sees the data, so saved results render the same report."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# The built-in templates lie inside the package in a wheel, and beside it in a clone.
TEMPLATES = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"

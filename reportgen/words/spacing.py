"""The spaces around a value in a Chinese sentence. They depend on its script, which a catalogue cannot know."""

import re
from collections.abc import Iterable

_HAN = "\u3400-\u9fff"
_WIDE = f"{_HAN}\u3001-\u303f\uff01-\uff5e“”"  # with the punctuation that brings its own space
_UNSEEN = "\u2068\u2069"  # the marks around a model's name
# Slow to compile, so that is left until a report is in Chinese.
_NEEDS_NO_SPACE = f"[{_WIDE}] [{_WIDE}]"
_NEEDS_A_SPACE = f"[{_HAN}][A-Za-z0-9]|[A-Za-z0-9%][{_HAN}]"


def spaced(pieces: Iterable[str]) -> str:
    """Joined with a space between Chinese and Latin text, and none within Chinese. Only the seams change."""
    text = ""
    for piece in pieces:
        end, start = text.rstrip(_UNSEEN), piece.lstrip(_UNSEEN)
        if re.fullmatch(_NEEDS_NO_SPACE, end[-1:] + start[:2]):
            piece = piece.removeprefix(" ")
        elif re.fullmatch(_NEEDS_NO_SPACE, end[-2:] + start[:1]):
            text = text.removesuffix(" ")
        elif re.fullmatch(_NEEDS_A_SPACE, end[-1:] + start[:1]):
            text += " "
        text += piece
    return text

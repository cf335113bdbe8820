"""How users' text stays text in each output format."""

import re
from functools import lru_cache
from typing import Any

from markupsafe import Markup, escape

from reportgen.config.schema import keys_of_all_levels
from reportgen.i18n.text import printable
from reportgen.report.blocks import MARKED_NAME
from reportgen.results.records import ALERTS

_ZERO_WIDTH_SPACE = "\u200b"
# Only these escapes mean the same on GitHub and in MkDocs; all else is written as an entity.
_BACKSLASHED = {character: f"\\{character}" for character in "\\`*[]#"}
_NUMBERED_ENTITIES = {character: f"&#{ord(character)};" for character in "$~{}@|" + _ZERO_WIDTH_SPACE}
_NAMED_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_MARKDOWN_ESCAPES = str.maketrans(_BACKSLASHED | _NUMBERED_ENTITIES | _NAMED_ENTITIES)

# Between two letters or digits, an underscore starts no emphasis.
_EMPHASIS_UNDERSCORE = re.compile(r"(?<![^\W_])_|_(?![^\W_])")
_BULLET_OR_RULE = re.compile(r"^([+-])(?=[ -]|$)")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
# To MyST these start a comment, a target, a break or a directive. A row of = would underline the line before it.
_STARTS_A_BLOCK = re.compile(r"^(?:%|\((?=.*\)=$)|\+(?=\+\+)|:(?=::| )|=(?==*$))")
_WEB_ADDRESS = re.compile(r"\b(www)\.", re.IGNORECASE)
# GitHub looks for these after it has undone every escape, so only a character within them stops it.
_STARTS_A_REFERENCE = re.compile(
    r"""
    (?<![a-z0-9]) @ (?=[a-z0-9])                                   # @name, @org/team; not Recall@10 or an address
    | @ (?=[0-9a-f]{7,40}\b)                                       # org/repo@commit
    | (?: \# | (?<![a-z0-9])gh- | /(?:issues|pull|discussions)/ ) (?=\d)
    | (?<![a-z0-9]) : (?=[a-z0-9_+-]+:)                            # :emoji:
    """,
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)

_SPACE_AFTER_SIGN = re.compile(r"(?<=[≥≤<]) (?=[\d−-])")
_LONG_WORD = re.compile(r"\w{13,}")
_NO_BREAK_SPACE = "\u00a0"
# As our own sentences name one: `decide.dataset`, `scale: raw`, or a code for `accept`.
# Backticks around any other word are the user's own.
_KEY = "|".join([*keys_of_all_levels(), *ALERTS])
_SETTING = re.compile(rf"`((?:{_KEY})(?:\.[a-z_]+)*(?:: [a-z]+)?)`")
_ESCAPED_SETTING = re.compile(_SETTING.pattern.replace("`", r"\\`"))

_OPENING_QUOTE = re.compile(r"(?<![^ (])'(?=\S)")
_LATEX_COMMANDS = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "`": "asciigrave"}
_LATEX_COMMANDS |= {"|": "bar", "<": "less", ">": "greater"}
_LATEX_SIGNS = {"−": "-", "≥": r"\geq", "≤": r"\leq", "≈": r"\approx", "≠": r"\neq", "∞": r"\infty", "√": r"\surd"}
_LATEX_SIGNS |= {"Σ": r"\Sigma", "∫": r"\int", "Δ": r"\Delta", "χ": r"\chi", "β": r"\beta", "κ": r"\kappa"}
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # after \\, they would be its arguments
    | {character: f"\\text{name}{{}}" for character, name in _LATEX_COMMANDS.items()}
    | {sign: f"\\ensuremath{{{command}}}" for sign, command in _LATEX_SIGNS.items()}
)


def latex_text(text: str) -> str:
    """Puts text on one line and escapes it for LaTeX. The report's own signs then need no package."""
    on_one_line = re.sub(r"[\t\n ]+", " ", printable(text))
    without_ligatures = re.sub("-(?=-)", "-{}", on_one_line.translate(_LATEX_ESCAPES))
    return _OPENING_QUOTE.sub("`", without_ligatures).replace("–", "--")


def markdown_text(value: Any) -> str:
    """Escapes a value for Markdown. Every value in a template passes through here, unless it is marked `safe`."""
    if isinstance(value, Markup):
        return value
    return markdown_escaped(_STARTS_A_REFERENCE.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", str(value)))


@lru_cache(maxsize=4096)  # tables repeat their names and numbers
def markdown_escaped(text: str) -> str:
    """Puts text on one line and escapes its markup. That is enough within code, where GitHub links nothing."""
    on_one_line = " ".join(printable(text).split())
    text = on_one_line.translate(_MARKDOWN_ESCAPES)
    text = _EMPHASIS_UNDERSCORE.sub(r"\\_", text)
    text = _BULLET_OR_RULE.sub(r"\\\1", text)
    text = _LIST_NUMBER.sub(r"\1\\\2", text)
    text = _STARTS_A_BLOCK.sub(lambda start: f"&#{ord(start[0])};", text)
    # GitHub would make a link of either.
    text = text.replace("://", "&#58;//")
    return _WEB_ADDRESS.sub(r"\1&#46;", text)


def markdown_sentence(text: str) -> Markup:
    """Escapes a sentence for Markdown, and sets the config keys that it names as code."""
    return Markup(_ESCAPED_SETTING.sub(r"`\1`", markdown_text(text)))


def html_sentence(text: str) -> Markup:
    """Escapes a sentence for HTML, adds break hints, and sets the config keys that it names as code."""
    return Markup(_SETTING.sub(r"<code>\1</code>", str(with_break_hints(text))))


def markup_text(value: Any) -> Any:
    """Replaces control characters in a value of an HTML or XML template, before Jinja escapes it."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def with_controls_escaped(text: str) -> str:
    """Spells control characters as JSON does, so that different names stay different for a program."""
    if printable(text) == text:
        return text
    controls = [character for character in set(text) if printable(character) != character]
    return text.translate({ord(character): f"\\u{ord(character):04x}" for character in controls})


def with_break_hints(text: str) -> Markup:
    """HTML in which a long name may break after an underscore, a sign stays with its number, and names stand out."""
    escaped = str(escape(_SPACE_AFTER_SIGN.sub(_NO_BREAK_SPACE, printable(text))))
    hinted = _LONG_WORD.sub(lambda word: word[0].replace("_", "_<wbr>"), escaped)
    return Markup(MARKED_NAME.sub(r'<i class="name">\1</i>', hinted))

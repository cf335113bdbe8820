"""The user's own Markdown, parsed and written out safely for each format.

Even a Markdown report gets it written out again, in a form that GitHub, MkDocs and MyST all read alike. Copied as it
stands, its HTML and its MyST directives would be run by whatever shows the report.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import quote

from markupsafe import Markup

from reportgen.i18n.text import printable
from reportgen.report.escaping import markdown_escaped, markdown_text

if TYPE_CHECKING:  # most reports have no text of the user's, and need not wait for the parser
    from markdown_it import MarkdownIt
    from markdown_it.token import Token
    from markdown_it.tree import SyntaxTreeNode

_FIRST_LEVEL, _DEEPEST_LEVEL = 3, 6  # the section's title is of level 2
# Any other link stays as it was typed: a script must not run, and a path leads nowhere from an attachment.
_FOLLOWED = re.compile(r"https?://|mailto:", re.IGNORECASE)

_LINE_BREAK = "  \n"
_AROUND = {"em": ("*", "*"), "strong": ("**", "**"), "s": ("<del>", "</del>")}  # only GitHub reads ~~
_ALIGNMENTS = {"text-align:left": ":---", "text-align:center": ":---:", "text-align:right": "---:"}
# Between backticks, these would be safe only if every reader agreed on where the code ends.
_DOUBTFUL_IN_CODE = re.compile(r"[`<|\\\[{]")
_LIST_INDENT = 4  # MkDocs takes no less


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return _FOLLOWED.match(url) is not None

    return Parser("js-default", {"html": False})


def as_html(text: str) -> Markup:
    return Markup(_parser().renderer.render(parsed(text), _parser().options, {}))


def as_markdown(text: str) -> Markup:
    from markdown_it.tree import SyntaxTreeNode

    return Markup(_blocks(SyntaxTreeNode(parsed(text)).children))


def _blocks(nodes: Sequence[SyntaxTreeNode]) -> str:
    return "\n\n".join(_block(node) for node in nodes)


def _block(node: SyntaxTreeNode) -> str:
    match node.type:
        case "paragraph":
            return _inline(node.children)
        case "heading":
            title = _inline(node.children).replace(_LINE_BREAK, " ")
            return f"{'#' * int(node.tag[1])} {title}"
        case "blockquote":
            return textwrap.indent(_blocks(node.children), "> ", lambda line: True)
        case "bullet_list" | "ordered_list":
            return _list(node)
        case "table":
            rows = [row for part in node.children for row in part.children]
            lines = [[_inline(cell.children) for cell in row.children] for row in rows]
            lines.insert(1, [_ALIGNMENTS.get(str(cell.attrs.get("style")), "---") for cell in rows[0].children])
            return "\n".join(f"| {' | '.join(line)} |" for line in lines)
        case "hr":
            return "<hr>"  # Sphinx warns of a --- at the start or the end of a section
        case _:
            return _code_block(node)


def _inline(nodes: Sequence[SyntaxTreeNode]) -> str:
    return "".join(_span(node) for node in nodes)


def _span(node: SyntaxTreeNode) -> str:
    match node.type:
        case "inline":
            return _inline(node.children).strip()
        case "em" | "strong" | "s":
            before, after = _AROUND[node.type]
            return before + _inline(node.children) + after
        case "link":
            address = quote(str(node.attrs["href"]), safe="%/:?#@&=+,;~")
            return f"[{_inline(node.children)}]({address})"
        case "code_inline":
            return _code(node.content)
        case "softbreak":
            return " "
        case "hardbreak":
            return _LINE_BREAK
        case _:
            return escaped_words(node.content)


def _code(code: str) -> str:
    return f"<code>{escaped_words(code, markdown_escaped)}</code>" if _DOUBTFUL_IN_CODE.search(code) else f"`{code}`"


def escaped_words(text: str, escape: Callable[[str], str] = markdown_text) -> str:
    """Escapes text, and keeps the spaces that part it from its neighbours."""
    escaped = escape(text).replace("\\`", "&#96;")
    if escaped.endswith("!"):  # before a link, it would make an image of it
        escaped = escaped.removesuffix("!") + "&#33;"
    before = " " if text[:1].isspace() else ""
    after = " " if text[-1:].isspace() and escaped else ""
    return before + escaped + after


def _list(node: SyntaxTreeNode) -> str:
    items = []
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        marker = f"{number}. " if node.type == "ordered_list" else "- "
        first_line, _, rest = _blocks(item.children).partition("\n")
        indent = " " * max(_LIST_INDENT, len(marker))
        if rest:
            items.append(f"{marker.ljust(len(indent))}{first_line}\n{textwrap.indent(rest, indent)}\n")
        else:
            items.append(marker + first_line)
    # After an item of several blocks, MkDocs needs blank lines around it to see the list go on.
    separator = "\n\n" if any("\n" in item for item in items) else "\n"
    return separator.join(item.rstrip("\n") for item in items)


def _code_block(node: SyntaxTreeNode) -> str:
    """Writes a block of code without its language, which to MyST may be a directive."""
    code = node.content.rstrip("\n")
    if node.level:  # MkDocs sees no fence within a list or a quote
        return _LINE_BREAK.join(_code(line) for line in code.split("\n") if line.strip())
    longest_run = max((len(run) for run in re.findall("`+", code)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}\n{code}\n{fence}"


def nesting(text: str) -> int:
    """The deepest level of lists, quotes and emphasis."""
    deepest = 0
    for token in _parser().parse(text):
        inner = max((child.level for child in token.children or ()), default=0)
        deepest = max(deepest, token.level + inner)
    return deepest


def parsed(text: str) -> list[Token]:
    """The text's tokens, with its headings below the section's title, and a link in place of each image."""
    lines = printable(text.replace("\r\n", "\n").replace("\r", "\n"))
    tokens = _parser().parse(lines)
    _nest_headings(tokens)
    for token in tokens:
        if token.type == "fence" and token.info.lstrip().startswith("{"):  # a directive, whose first line holds words
            token.content, token.info = f"{token.info.strip()}\n{token.content}", ""
        if token.children:
            token.children = list(_without_images(token.children))
    return tokens


def _nest_headings(tokens: list[Token]) -> None:
    enclosing: list[str] = []  # the tags, as written, of the headings that the next one may stand under
    for index, opening in enumerate(tokens):
        if opening.type != "heading_open":
            continue
        inline, closing = tokens[index + 1], tokens[index + 2]
        if opening.level or not inline.content:  # within a list or a quote, it is no part of the outline
            opening.type, closing.type, tag = "paragraph_open", "paragraph_close", "p"
        else:
            enclosing = [*(outer for outer in enclosing if outer < opening.tag), opening.tag]
            tag = f"h{min(_FIRST_LEVEL + len(enclosing) - 1, _DEEPEST_LEVEL)}"
        opening.tag = closing.tag = tag


def _without_images(inline: Sequence[Token]) -> Iterator[Token]:
    from markdown_it.token import Token

    in_link = False
    for token in inline:
        if token.type in ("link_open", "link_close"):
            in_link = token.type == "link_open"
        if token.type != "image":
            yield token
            continue
        address = str(token.attrs["src"])
        label = Token("text", "", 0, content=token.content or address)
        if in_link:
            yield label
        else:
            yield from [Token("link_open", "a", 1, attrs={"href": address}), label, Token("link_close", "a", -1)]


def plain_text(inline: Sequence[Token]) -> str:
    """The words of a paragraph or a cell, without their styles. A link's address follows its text."""
    pieces, address = [], ""
    for token in inline:
        if token.type == "link_open":
            address = str(token.attrs["href"])
        elif token.type == "link_close" and token.markup != "autolink":
            pieces.append(f" <{address}>")
        elif token.type == "softbreak":
            pieces.append(" ")
        elif token.type == "hardbreak":
            pieces.append("\n")
        else:
            pieces.append(token.content)
    return "".join(pieces)

"""The user's Markdown written out again, in a form that GitHub, MkDocs and MyST all read alike.

Copied as it stands, its HTML and its MyST directives would be run by whatever shows the report.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING
from urllib.parse import quote

from markupsafe import Markup

from reportgen.report.escaping import markdown_escaped, markdown_text
from reportgen.report.prose import parsed

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

_LINE_BREAK = "  \n"
_AROUND = {"em": ("*", "*"), "strong": ("**", "**"), "s": ("<del>", "</del>")}  # only GitHub reads ~~
_ALIGNMENTS = {"text-align:left": ":---", "text-align:center": ":---:", "text-align:right": "---:"}
# Between backticks, these would be safe only if every reader agreed on where the code ends.
_DOUBTFUL_IN_CODE = re.compile(r"[`<|\\\[{]")
_LIST_INDENT = 4  # MkDocs takes no less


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
            return _table(node)
        case "hr":
            return "<hr>"  # Sphinx warns of a --- at the start or the end of a section
        case _:
            return _code_block(node)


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


def _table(node: SyntaxTreeNode) -> str:
    rows = []
    for part in node.children:
        rows += part.children
    lines = []
    for row in rows:
        lines.append([_inline(cell.children) for cell in row.children])
    lines.insert(1, [_ALIGNMENTS.get(str(cell.attrs.get("style")), "---") for cell in rows[0].children])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _code_block(node: SyntaxTreeNode) -> str:
    """Without its language, which to MyST may be a directive."""
    code = node.content.rstrip("\n")
    if node.level:  # MkDocs sees no fence within a list or a quote
        return _LINE_BREAK.join(_code(line) for line in code.split("\n") if line.strip())
    longest_run = max((len(run) for run in re.findall("`+", code)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}\n{code}\n{fence}"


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
            return _text(node.content)


def _code(code: str) -> str:
    return f"<code>{_text(code, markdown_escaped)}</code>" if _DOUBTFUL_IN_CODE.search(code) else f"`{code}`"


def _text(text: str, escape: Callable[[str], str] = markdown_text) -> str:
    """Keeps the spaces that part it from its neighbours."""
    escaped = escape(text).replace("\\`", "&#96;")
    if escaped.endswith("!"):  # before a link, it would make an image of it
        escaped = escaped.removesuffix("!") + "&#33;"
    before = " " if text[:1].isspace() else ""
    after = " " if text[-1:].isspace() and escaped else ""
    return before + escaped + after

"""Brings the catalogues in line with the source. Name a new language's tag to start its catalogue.

A new sentence gets an empty translation, on which a test fails. One that is no longer said is removed.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import jinja2
from babel.messages import pofile
from babel.messages.catalog import Catalog

from reportgen.i18n import LOCALES
from reportgen.i18n.english import SENTENCES
from reportgen.i18n.translation import Message
from reportgen.metrics import catalog as metrics

ROOT = Path(__file__).parent.parent
_HEADER = r"""msgid ""
msgstr ""
"Language: {locale}\n"
"Content-Type: text/plain; charset=utf-8\n"
"Plural-Forms: {plurals}\n"

"""
Sentence = str | tuple[str, str]  # a pair is the singular and the plural


def _in_source() -> Iterator[Sentence]:
    for path in sorted((ROOT / "reportgen").rglob("*.py")):
        calls = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Call)]
        for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
            name = call.func.id if isinstance(call.func, ast.Name) else None
            if not call.args or not isinstance(call.args[0], ast.Constant):
                continue
            if name in ("gettext", "gettext_noop", "translated"):
                yield ast.literal_eval(call.args[0])
            elif name == "ngettext":
                yield ast.literal_eval(call.args[0]), ast.literal_eval(call.args[1])


def _in_templates() -> Iterator[Sentence]:
    for path in sorted((ROOT / "templates").rglob("*.j2")):
        for call in jinja2.Environment().parse(path.read_text(encoding="utf-8")).find_all(jinja2.nodes.Call):
            if getattr(call.node, "name", None) == "say" and isinstance(call.args[0], jinja2.nodes.Const):
                yield call.args[0].value


def _in_definitions() -> Iterator[Sentence]:
    """Those that hold a word. "F1" and "TP / N" read the same in any language."""
    for metric in metrics.listed((0.5, 2), (2,), metrics.of_rates([0.1], [0.1])):
        for text in (metric.title, metric.meaning, metric.formula):
            if not isinstance(text, Message) and re.search("[a-z]{3}", text):
                yield text


def said() -> list[Sentence]:
    """Every sentence, sorted, so that moving code does not reorder the catalogues."""
    sentences = {*_in_definitions(), *SENTENCES.values(), *_in_source(), *_in_templates()}
    return sorted(sentences, key=lambda sentence: (sentence,) if isinstance(sentence, str) else sentence)


def read(path: Path) -> Catalog:
    with path.open("rb") as file:
        return pofile.read_po(file)


def update(language: str) -> None:
    path, locale = LOCALES / f"{language}.po", language.replace("-", "_")
    before = {message.id: message.string for message in read(path)} if path.exists() else {}
    catalogue = Catalog(locale)
    for sentence in said():
        catalogue.add(sentence, before.get(sentence, "")).flags.clear()
    with path.open("wb") as file:
        file.write(_HEADER.format(locale=locale, plurals=catalogue.plural_forms).encode())
        pofile.write_po(file, catalogue, width=0, omit_header=True)


if __name__ == "__main__":
    for tag in sys.argv[1:] or [path.stem for path in LOCALES.glob("*.po")]:
        update(tag)

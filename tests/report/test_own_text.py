"""The user's own sections, as a browser and three readers of Markdown see them."""

import re
from html.parser import HTMLParser

import cmarkgfm
import markdown
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support import CLEAN, sample

from reportgen import limits
from reportgen.report.prose import as_html, as_markdown

READERS = {
    "GitHub": lambda text: cmarkgfm.github_flavored_markdown_to_html(
        text, options=cmarkgfm.cmark.Options.CMARK_OPT_UNSAFE
    ),
    "MkDocs": lambda text: markdown.markdown(text, extensions=["tables", "fenced_code"]),
    "CommonMark": MarkdownIt("commonmark").enable("table").render,
}
ORDINARY = """# Scope
It is **fit** for *use*, see [the *policy*](https://example.org/a_(b)?c=1&d=2) and `recall >= 0.9`.
第二行

#### Limits

1. one
   - nested
   - more
2. two

> quoted

| a | b |
| - | -: |
| `x \\| y` | 2 |

```python
if a < b: pass
```
"""
STAYS_TEXT = [
    "<script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "{{ 6 * 7 }} {% include 'x' %}",
    "[a](javascript:alert(1))",
    "<javascript:alert(1)>",
    "[a](data:text/html,x)",
    "![a](plot.png)",
    "<!-- unseen -->",
]
FORMATTING = {"p", "h3", "h4", "h5", "h6", "ul", "ol", "li", "blockquote", "pre", "code", "em", "strong", "s", "del"}
FORMATTING |= {"a", "br", "hr", "table", "thead", "tbody", "tr", "th", "td"}


class Seen(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(str(page))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def everywhere(text):
    return [Seen(as_html(text)), *(Seen(read(as_markdown(text))) for read in READERS.values())]


def test_ordinary_markdown_reads_the_same_everywhere():
    written = Seen(MarkdownIt("commonmark").enable("table").render(ORDINARY))
    expected = [{"h1": "h3"}.get(tag, tag) for tag in written.tags if tag != "p"]
    for seen in everywhere(ORDINARY):
        assert [tag for tag in seen.tags if tag != "p"] == expected
        assert seen.text.split() == written.text.split()
        assert [link.replace("%28", "(").replace("%29", ")") for link in seen.links] == written.links


@pytest.mark.parametrize("text", STAYS_TEXT)
@pytest.mark.parametrize("setting", ["{}", "# {}", "- a\n\n      {}", "`{}`", "```\n{}\n```", "| a |\n| - |\n| {} |"])
def test_markup_stays_text(text, setting):
    for seen in everywhere(setting.format(text)):
        assert text in seen.text
        assert set(seen.tags) <= FORMATTING - {"a"}


@pytest.mark.parametrize("text", ["![plot](https://example.org/p.png)", "\\![plot](https://example.org/p.png)"])
def test_an_image_is_only_a_link(text):
    for seen in everywhere(text):
        assert (seen.tags, seen.links) == (["p", "a"], ["https://example.org/p.png"])


PIECES = ["<i>", "`", "```", "\\", "\n", "\n\n", "    ", "- ", "1. ", "> ", "# ", "|", "*", "!", "[", "]", "a", "&lt;"]
PIECES += ["(https://example.org)", "(javascript:x)", "\n|-|\n", "~~~", "  \n"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), min_size=4, max_size=25).map("".join))
def test_no_text_gives_more_than_formatting(text):
    for seen in everywhere(text):
        assert set(seen.tags) <= FORMATTING
        assert all(link.startswith("https://") for link in seen.links)
        assert seen.text.count("<i>") == Seen(as_html(text)).text.count("<i>")


SECTIONS = [{"title": "Scope", "text": "For *adults*."}, "summary", {"title": "Opinion", "file": "opinion.md"}, "data"]


def test_it_stands_between_the_sections_and_needs_no_file_to_render(project):
    opinion = project.write("opinion.md", "\ufeff# Finding\r\n**Fit** for use. {{ 6 * 7 }}")
    project.configure(CLEAN, report={"sections": SECTIONS, "formats": ["html", "markdown", "model-card"]})
    assert project.run().status == 0
    assert project.cli("verify", project.out).status == 0
    page = (project.out / "report.html").read_text()
    assert re.findall(r'<section id="([\w-]+)"', page) == ["text-1", "summary", "text-2", "data"]
    assert "<h3>Finding</h3>\n<p><strong>Fit</strong> for use. {{ 6 * 7 }}</p>" in page
    for name in ("report.md", "model-card.md"):
        text = (project.out / name).read_text()
        assert re.findall(r"^## (.*)", text, re.MULTILINE)[:3] == ["Scope", "Summary", "Opinion"]
        assert text.count("adults") == 1
        assert "### Finding\n\n**Fit** for use." in text

    opinion.write_text("Unfit.")
    assert "input opinion.md: is no longer the text" in project.cli("verify", project.out).out
    opinion.unlink()
    assert project.cli("render", project.out, "-o", "again").status == 0
    assert (project.folder / "again/report.html").read_text() == page


@pytest.mark.parametrize(
    ("section", "content", "piece"),
    [
        ("{title: A, file: absent.md}", "", "report.sections.1.file: absent.md cannot be read"),
        ("{title: A, file: a.md}", "x" * (limits.TEXT_CHARACTERS + 1), "a.md is longer than the limit"),
        ("{title: A, file: a.md}", "测试".encode("gbk"), "a.md is not UTF-8"),
        ("{title: A, file: a.md}", "\n", "a.md is empty"),
        ("{title: A, file: a.md}", ">" * 500 + "x", "nested deeper than the limit"),
        ("{title: A, file: a.md}", "*" * 3000 + "x" + "*" * 3000, "nested deeper than the limit"),
        ("{title: A}", "", "report.sections.1: give it either `text` or `file`"),
        ("{title: A, text: b, file: a.md}", "", "either `text` or `file`"),
        ("{text: b}", "", "'title' is required"),
        ("{title: A, txt: b}", "", "Did you mean 'text'?"),
        ("sumary", "", "Did you mean 'summary'?"),
    ],
    ids=range(11),
)
def test_a_fault_is_placed_on_its_line(project, section, content, piece):
    project.write("a.md", content)
    config = project.configure(CLEAN).read_text() + f"report:\n  sections:\n    - summary\n    - {section}\n"
    project.write("config.yaml", config)
    message = project.refusal()
    assert message.startswith(f"config.yaml:{len(config.splitlines())}: ")
    assert piece in message
    assert project.cli("validate", "config.yaml").status == 2


def test_a_report_does_not_overwrite_its_own_text(project):
    mine = project.write("out/report.md", "Mine.")
    project.configure(CLEAN, report={"sections": {"title": "A", "file": "out/report.md"}})
    assert "is an input of this run" in project.run().err
    assert mine.read_text() == "Mine."


def test_the_first_line_of_a_directive_is_kept_as_text(project):
    opinion = {"title": "Opinion", "text": "```{warning} Not for children\nAsk first.\n```"}
    project.configure(sample(40), report={"formats": ["html", "markdown"], "sections": [opinion]})
    assert project.run().status == 0
    for name in ("report.html", "report.md"):
        assert "{warning} Not for children\nAsk first." in (project.out / name).read_text(encoding="utf-8")


REFERENCES = ["@name", "(@org/team)", "请@name", "_@name", "#12", "org/repo#12", "GH-12", "gh-12", ":tada:"]
REFERENCES += ["org/repo@a5c3785", "https://github.com/org/repo/issues/12"]
# As GitHub finds them, in the text of the finished HTML.
REFERENCE = re.compile(r"(?<![a-z0-9])@\w|#\d|gh-\d|@[0-9a-f]{7}|/issues/\d|:[a-z]+:", re.IGNORECASE)


def test_a_comment_notifies_nobody_and_links_to_no_issue(project):
    words = " ".join(REFERENCES)
    own = {"title": words, "text": f"{words}\n\n\\#12 &#64;name **@name**\n\n| a |\n| - |\n| {words} |"}
    project.configure(CLEAN, title=words, models={"@name #12": "s"}, report={"sections": ["summary", own]})
    assert project.run("--format", "json").status == 0
    comment = project.cli("render", project.out, "--stdout").out
    for read in READERS.values():
        text = Seen(read(comment)).text
        assert REFERENCE.findall(text) == []
        assert text.replace("\u200b", "").count(words) == 4
    assert all(REFERENCE.search(reference) for reference in REFERENCES)


@pytest.mark.parametrize("text", ["Recall@10", "me@example.org", "C# at 12:30:00", "high-5", "`@name`", "`@a[#1]`"])
def test_what_is_no_reference_can_be_copied(text):
    for seen in everywhere(text):
        assert seen.text.strip() == text.strip("`")

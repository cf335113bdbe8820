"""The Markdown as a page of a documentation site, and the names of its figures."""

import html
import re
import subprocess
import sys
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support import sample

import reportgen
from reportgen.commands.pipeline import report_names
from reportgen.report.assembly import file_stem

MODELS = {"Model A": "s", "model a": "t"}
# Each of these draws a warning from MkDocs or Sphinx if it is copied as it stands.
OWN_TEXT = """---
# First
#### Far below
[a page](missing.md), [an anchor](#missing), ![a picture](missing.png), {ref}`missing`, [^note]

```{include} missing.md
```

```no-such-language
x
```
---
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two datasets, so that one is folded, with headings and folds within the fold."""
    root = tmp_path_factory.mktemp("site")
    config = {"label": "y", "positive": 1, "models": MODELS, "slices": "g", "description": "% of all cases"}
    config["checks"] = {"metric": "roc_auc", "min": 0.5}
    config["report"] = {"sections": [{"title": "Opinion", "text": OWN_TEXT}, *report_names()["sections"]]}
    data = {"测试": sample(60), "验证": sample(60, seed=1)}
    reportgen.run(config, root / "docs", data=data, formats=["markdown", "model-card"])
    (root / "docs/index.md").write_text("# Models\n")
    return root


def build(site, *command):
    done = subprocess.run([sys.executable, "-m", *command], cwd=site, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.integration
def test_it_builds_in_strict_mkdocs(site):
    (site / "mkdocs.yml").write_text("site_name: Models\nvalidation: {anchors: warn, unrecognized_links: warn}\n")
    build(site, "mkdocs", "build", "--strict", "-d", "by-mkdocs")
    assert "% of all cases" in html.unescape((site / "by-mkdocs/report/index.html").read_text())


@pytest.mark.integration
def test_it_builds_in_sphinx_without_a_warning(site):
    (site / "docs/index.md").write_text("# Models\n\n```{toctree}\nreport\nmodel-card\n```\n")
    (site / "conf.py").write_text("extensions = ['myst_parser']\n")
    build(site, "sphinx", "-W", "-q", "-c", ".", "docs", "by-sphinx")
    assert "% of all cases" in (site / "by-sphinx/report.html").read_text()


def test_headings_never_jump(site):
    tokens = MarkdownIt().parse((site / "docs/report.md").read_text())
    levels = [int(token.tag[1]) for token in tokens if token.type == "heading_open"]
    assert max(levels) >= 5
    assert [pair for pair in pairwise(levels) if pair[1] > pair[0] + 1] == []


def test_every_figure_has_a_name_of_its_own_without_a_count(site):
    names = re.findall(r"\(figures/(.*)\.svg\)", (site / "docs/report.md").read_text())
    assert len(set(names)) == len(names) > 20
    assert [name for name in names if re.search(r"[^-]-\d$", name)] == []


def test_a_figure_keeps_its_name_whatever_else_the_report_holds(site, tmp_path):
    config = {"label": "y", "positive": 1, "models": {"Model A": "s"}, "report": {"sections": "curves"}}
    reportgen.run(config, tmp_path, data={"测试": sample(60)}, formats=["markdown"])
    (alone,) = tmp_path.glob("figures/*scores*")
    assert alone.read_bytes() == (site / "docs/figures" / alone.name).read_bytes()


NAMES = st.lists(st.text("aA _-./测试", max_size=3) | st.sampled_from(["x" * 300, "x" * 301]), max_size=3)


@given(st.lists(NAMES, min_size=30, max_size=30, unique_by=tuple))
def test_different_names_give_different_files_on_any_system(subjects):
    stems = [file_stem("roc", names) for names in subjects]
    assert all(re.fullmatch(r"[a-z0-9_-]{1,100}", stem) for stem in stems)
    assert len(set(stems)) == len(subjects)

"""How long a report is, and that what makes it short loses nothing."""

import io
import re
import shutil
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader
from support import ROOT, config_with, sample

import reportgen

EXAMPLES = sorted(path.stem for path in (ROOT / "configs").glob("*.yaml"))
MOST_PAGES = {"screening": 2, "digits-nine": 6, "digits-all": 6}


def html_of(folder, data, **settings):
    reportgen.run(config_with(**settings), folder, data=data, formats=["html"])
    return (folder / "report.html").read_text()


def filled_shares(browser, report):
    """Of each printed page, how far down its text reaches."""
    page = browser.new_page(java_script_enabled=False)
    page.goto(report.as_uri())
    shares = []
    for sheet in PdfReader(io.BytesIO(page.pdf(format="A4"))).pages:
        heights = []

        def note(text, transform, place, *_, heights=heights):
            if text.strip():
                heights.append(place[4] * transform[1] + place[5] * transform[3] + transform[5])

        sheet.extract_text(visitor_text=note)
        shares.append(1 - min(heights) / float(sheet.mediabox.height))
    page.close()
    return shares


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_small_and_prints_without_gaps(browser, tmp_path, name):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")  # some keep a history beside them
    reportgen.run(tmp_path / f"configs/{name}.yaml", tmp_path / "out", formats=["html"])
    assert (tmp_path / "out/report.html").stat().st_size < 400_000
    *full, last = filled_shares(browser, tmp_path / "out/report.html")
    assert len(full) < MOST_PAGES.get(name, 8)
    assert min(full, default=1) > 0.5
    assert last > 0.2


def test_more_datasets_add_at_most_a_page(browser, tmp_path):
    pages = []
    for count in (1, 3):
        data = {f"region {number}": sample(300, number) for number in range(count)}
        html_of(tmp_path / str(count), data, models={"old": "s", "new": "t"}, slices="g")
        pages.append(len(filled_shares(browser, tmp_path / f"{count}/report.html")))
    assert pages[1] <= pages[0] + 1 <= 7


def test_a_section_with_nothing_to_show_is_left_out(tmp_path):
    frame = pd.DataFrame({"y": [1, 0, 1, 0], "p": [1, 0, 0, 0]})
    html = html_of(tmp_path, {"test": frame}, models={"m": {"prediction": "p"}})
    assert not {"curves", "thresholds", "usefulness", "slices", "errors"} & set(re.findall(r'section id="(\w+)"', html))
    assert not re.search(r'<div class="grid">\s*</div>|</summary>\s*</details>', html)


def section(html, name):
    return re.search(f'<section id="{name}".*?</section>', html, re.DOTALL)[0]


def svgs(html):
    return [ElementTree.fromstring(svg) for svg in re.findall("<svg.*?</svg>", html, re.DOTALL)]


@pytest.mark.parametrize("classes", [40, 1000])
def test_many_classes_have_a_picture_of_the_winners_matrix_and_a_row_each(tmp_path, classes):
    names = np.array([f"c{number}" for number in range(classes)])
    y = np.repeat(np.arange(classes), 5)
    good = np.where(np.arange(len(y)) < 3, classes - 1, y)  # three cases of the first class are taken for the last
    frame = pd.DataFrame({"y": names[y], "poor": names[y // 2], "good": names[good]})
    models = {"baseline": {"prediction": "poor"}, "winner": {"prediction": "good"}}
    report = {"sections": ["confusion", "classes"]}
    html = html_of(tmp_path, {"test": frame}, classes="auto", models=models, report=report, intervals=False)

    in_the_open = section(html, "confusion").split("<details>")[0]
    assert "confusion matrix of winner" in in_the_open and "confusion matrix of baseline" not in in_the_open
    texts = list(svgs(in_the_open)[0].iter("{http://www.w3.org/2000/svg}text"))
    # Each name labels a row, at the left, and a column, at the foot.
    row = min((text for text in texts if text.text == "c0"), key=lambda text: float(text.get("y")))
    column = max((text for text in texts if text.text == names[-1]), key=lambda text: float(text.get("y")))
    (mistaken,) = (text for text in texts if text.text == "3")
    assert float(mistaken.get("y")) == pytest.approx(float(row.get("y")), abs=2)
    assert float(mistaken.get("x")) == pytest.approx(float(column.get("x")), abs=4)
    counts = [int(text.text) for text in texts if text.text.isdigit()]
    assert sum(counts) == len(frame)

    assert set(re.findall(r'scope="row">(c\d+)<', section(html, "classes"))) == set(names)
    assert not re.search(r"metrics\.csv|results\.json", unescape(html.split("<main>")[1].split("</main>")[0]))

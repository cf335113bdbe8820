"""The HTML report in Chromium. Set AXE_SCRIPT to axe-core's axe.min.js; .ci/run installs both."""

import io
import json
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader
from support import ROOT, Found, config_with, multiclass_sample, require, sample

import reportgen

HOSTILE = "<img src=x onerror=alert(1)></script>'\" 癌症"
LONG = "gradient_boosting_with_a_very_long_name_2026_12_retrained_v{}"
TWELVE = ["plane", "car", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck", "tractor", "scooter"]
LOOKALIKES = [f"{'华东地区上海市浦东新区' * 4}{team}组客户服务中心" for team in "甲乙丙"]
IN_CHINESE = config_with(
    classes="auto",
    models={"旧模型": {"prediction": "a"}, "新模型": {"prediction": "b"}},
    slices="g",
    report={"language": "zh-CN"},
)
LOGO = '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40"><circle cx="20" cy="20" r="20"/></svg>'


@pytest.fixture(scope="module")
def reports(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    (folder / "logo.svg").write_text(LOGO)
    for month in (1, 2):
        rows = sample(900, month).assign(
            g=lambda f: f.g.replace("a", HOSTILE), day=pd.date_range("2026-01-01", periods=900, freq="8h")
        )
        audit = config_with(
            title=HOSTILE,
            models={HOSTILE: "s"},
            slices=["g", {"column": "day", "every": "month"}],
            history=str(folder / "history"),
            checks=[{"name": "finds enough", "metric": "recall", "per": "g", "min": 0.9}],
            worst_errors={"columns": "g"},
            report={"logo": str(folder / "logo.svg"), "accent": "#ffd400", "sign_off": True},
        )
        reportgen.run(audit, folder / "audit", data={"test": rows}, formats=["html"])
    many = config_with(
        models={LONG.format(n): "st"[n % 2] for n in range(6)},
        betas=[0.5, 2],
        costs={"fp": 1, "fn": 5},
        slices="g",
        report={"print": "all"},
    )
    reportgen.run(
        many, folder / "many", data={f"holdout of region {n}": sample(300, n) for n in range(2)}, formats=["html"]
    )
    classes = config_with(classes="auto", models={"m": {"scores": "p{class}"}})
    twelve = multiclass_sample(2000, 12).rename(columns={f"p{k}": f"p{name}" for k, name in enumerate(TWELVE)})
    twelve["y"] = np.array(TWELVE)[twelve.y]
    reportgen.run(classes, folder / "classes", data={"test": twelve}, formats=["html"])
    reportgen.run(IN_CHINESE, folder / "chinese", data={"test": many_classes()}, formats=["html"])
    return folder


def many_classes():
    """Forty, whose names start alike, in slices whose names do too."""
    rng = np.random.default_rng(0)
    names = np.array([f"关于信用卡账单分期手续费的咨询{k}" for k in range(40)])
    y = rng.integers(0, 40, 2000)
    answers = {model: names[(y + (rng.random(2000) < wrong)) % 40] for model, wrong in (("a", 0.5), ("b", 0.1))}
    return pd.DataFrame({"y": names[y], **answers, "g": rng.choice(LOOKALIKES, 2000)})


@pytest.fixture
def visit(browser, reports):
    """Opens a report. Any error, dialog or request fails the test."""
    events, pages = [], []

    def open_report(name, width=1440, *, unfolded=True, **options):
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        pages.append(page)
        address = (reports / name / "report.html").as_uri()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda seen: events.append(seen))
        page.on("request", lambda request: request.url.startswith((address, "data:")) or events.append(request))
        page.goto(address)
        if unfolded:
            page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        return page

    yield open_report
    for page in pages:
        page.close()
    assert events == []


EVERY_REPORT = pytest.mark.parametrize("name", ["audit", "many", "classes", "chinese"])
LABEL_FAULTS = """() => [...document.querySelectorAll('figure svg:not(.row-names)')].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const boxes = [...svg.querySelectorAll('text')].map(text => [text.textContent, text.getBoundingClientRect()]);
    const slack = frame.width / 110;  // a line's box is taller than its letters
    const clipped = boxes.filter(([, a]) => a.left < frame.left - 1 || a.right > frame.right + 1 ||
        a.top < frame.top - slack || a.bottom > frame.bottom + 1);
    const overlapping = boxes.filter(([, a], i) => boxes.slice(0, i).some(([, b]) =>
        a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - slack && b.top < a.bottom - slack));
    return [...clipped, ...overlapping].map(([text]) => text);
})"""


@EVERY_REPORT
@pytest.mark.parametrize("width", [390, 1440])
def test_nothing_scrolls_sideways_and_no_label_is_clipped_or_covered(visit, name, width):
    page = visit(name, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("figure svg text").count() > 20
    assert page.evaluate(LABEL_FAULTS) == []
    page.locator("nav a").last.click()
    assert page.locator("nav").evaluate("nav => nav.getBoundingClientRect().top") >= 0


@pytest.mark.parametrize(
    ("name", "scheme"),
    [("audit", "light"), ("audit", "dark"), ("many", "light"), ("classes", "dark"), ("chinese", "light")],
)
def test_no_accessibility_violations(visit, name, scheme):
    script = Path(os.environ.get("AXE_SCRIPT", ROOT / ".tools/node_modules/axe-core/axe.min.js"))
    require(script.is_file(), "axe-core: npm install --prefix .tools axe-core")
    page = visit(name, color_scheme=scheme, unfolded=name != "many")
    page.add_script_tag(content=script.read_text())
    found = page.evaluate("axe.run({resultTypes: ['violations']})")
    assert len(found["passes"]) > 10
    assert [(violation["id"], violation["nodes"][0]["html"]) for violation in found["violations"]] == []


def test_the_first_screen_has_the_verdict_and_hostile_names_are_inert(visit):
    page = visit("audit", unfolded=False)
    assert page.locator("h1").inner_text() == HOSTILE
    assert page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)") == [40]
    assert page.locator("header").evaluate("header => getComputedStyle(header).borderBottomColor") == "rgb(255, 212, 0)"
    for part in (".banner", ".lead", "#summary figure"):
        box = page.locator(part).first.bounding_box()
        assert box["y"] + box["height"] < 900


def test_on_a_phone_every_number_of_a_change_is_in_view(visit):
    cells = visit("audit", 390).locator(".of-changes tbody tr > *")
    assert cells.count() > 20
    assert max(cells.evaluate_all("cells => cells.map(cell => cell.getBoundingClientRect().right)")) <= 390


def test_on_a_phone_the_row_names_of_a_matrix_stay_while_it_scrolls(visit):
    figure = visit("chinese", 390, java_script_enabled=False).locator("#confusion figure").first
    last_row = "text => [text.getBoundingClientRect().top, text.getBoundingClientRect().right]"
    picture, kept = (figure.locator(f"{svg} text", has_text="(40)") for svg in ("svg:not(.row-names)", ".row-names"))
    figure.locator(".scroll").evaluate("box => box.scrollLeft = box.scrollWidth")
    (top, scrolled_away), (kept_top, kept_right) = picture.evaluate(last_row), kept.evaluate(last_row)
    assert scrolled_away < 16 < kept_right < 240
    assert kept_top == pytest.approx(top, abs=1)


def test_printing_all_leaves_no_heading_without_content(visit):
    page = visit("many")
    page.emulate_media(media="print")
    printed = "details => details.filter(one => one.offsetHeight)"
    empty = f"{printed}.filter(one => one.innerText.trim() === one.firstElementChild.innerText.trim()).length"
    assert page.locator("details.on-screen").count() > 0
    assert page.locator("details").evaluate_all(f"{printed}.length") > 5
    assert page.locator("details").evaluate_all(empty) == 0


def test_the_slider_shows_the_numbers_of_results_json(visit, reports):
    found = Found(json.loads((reports / "audit/results.json").read_text()))
    sweep, explorer = found["stops"][0], visit("audit").locator(".explorer")
    names = ("tp", "fn", "fp", "tn", "precision", "recall", "f1", "specificity", "accuracy", "mcc")

    def shown():
        return [float(text.replace("≥ ", "")) for text in explorer.locator("[data-column]").all_inner_texts()]

    assert shown() == pytest.approx([0.5, *(found.value(name) for name in names)], abs=5e-4)
    for position in (12, 47):
        explorer.locator("input").fill(str(position))
        assert shown() == pytest.approx(
            [sweep["thresholds"][position], *(sweep["values"][name][position] for name in names)], abs=5e-4
        )


def test_tables_sort(visit):
    table = visit("many").locator("#summary table")
    for descending in (False, True):
        table.get_by_role("button", name="ROC AUC").click()
        values = [float(text.split()[0]) for text in table.locator("tbody td:nth-child(3)").all_inner_texts()]
        assert values == sorted(values, reverse=descending) != sorted(values, reverse=not descending)


def test_without_javascript_everything_else_reads_the_same(visit):
    with_script, without = (visit("audit", unfolded=False, java_script_enabled=enabled) for enabled in (True, False))
    with_script.evaluate("document.querySelector('.explorer').remove()")
    assert without.locator("main").inner_text().split() == with_script.locator("main").inner_text().split()


def test_sorting_leaves_the_averages_last(visit):
    table = visit("classes").locator("#classes table").first
    for descending in (False, True):
        table.get_by_role("button", name="Recall").click()
        assert table.locator("tbody th").all_inner_texts()[12:] == [
            "Macro average",
            "Weighted average",
            "Micro average",
        ]
        recalls = [float(text.split()[0]) for text in table.locator("tbody td:nth-child(6)").all_inner_texts()[:12]]
        assert recalls == sorted(recalls, reverse=descending)


def test_after_back_the_handle_and_the_counts_agree(visit):
    page = visit("audit")
    page.locator(".explorer input").fill("3")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_timeout(200)
    explorer = page.locator(".explorer")
    at_handle = json.loads(explorer.get_attribute("data-rows"))[int(explorer.locator("input").input_value())]
    assert explorer.locator("[data-column]").all_inner_texts() == at_handle.split("|")


def test_on_a_phone_row_names_stay_and_the_contents_show_that_they_go_on(visit):
    page = visit("classes", 390)
    table = page.locator("#confusion .scroll").first
    assert table.evaluate("box => { box.scrollLeft = 1000; return box.scrollLeft }") > 100
    assert table.locator("tbody th").first.bounding_box()["x"] == pytest.approx(table.bounding_box()["x"], abs=1)
    has_arrow = "getComputedStyle(document.querySelector('nav'), '::after').content != 'none'"
    assert page.evaluate(has_arrow)
    page.evaluate("document.querySelector('nav ol').scrollLeft = 10000")
    page.evaluate(
        "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done, 100))))"
    )
    assert not page.evaluate(has_arrow)


def test_different_slices_keep_different_labels(visit):
    text = "".join(visit("chinese").locator("#slices svg").first.locator("text").all_text_contents())
    assert [text.count(f"{team}组") for team in "甲乙丙"] == [1, 1, 1]


BROKEN_WORDS = r"""() => [...document.querySelectorAll('th')].flatMap(cell => {
    const broken = [], walker = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        if (walker.currentNode.parentElement.closest('tbody small')) continue;  // a note under a name is running text
        for (const word of walker.currentNode.data.matchAll(/(?<!\S)\p{P}?\p{L}{2,12}\p{P}?(?!\S)/gu)) {
            const range = document.createRange();
            range.setStart(walker.currentNode, word.index);
            range.setEnd(walker.currentNode, word.index + word[0].length);
            if (new Set([...range.getClientRects()].map(box => Math.round(box.top))).size > 1) broken.push(word[0]);
        }
    }
    return broken;
})"""


@EVERY_REPORT
@pytest.mark.parametrize(("media", "width"), [("screen", 390), ("print", 695)])
def test_no_header_breaks_inside_a_word(visit, name, media, width):
    page = visit(name, width)
    page.emulate_media(media=media)
    assert page.evaluate(BROKEN_WORDS) == []


def printed(page, paper="A4"):
    """The text of each page, without white space."""
    pages = PdfReader(io.BytesIO(page.pdf(format=paper))).pages
    return [re.sub(r"\s", "", page.extract_text()).replace("\ufb01", "fi") for page in pages]


@pytest.mark.parametrize(("paper", "script"), [("A4", True), ("Letter", False)])
def test_the_printed_report_has_the_verdict_and_the_checks_and_nothing_of_a_fold(visit, paper, script):
    texts = printed(visit("audit", unfolded=False, java_script_enabled=script), paper)
    assert "Verdict:FAIL" in texts[0]
    assert "findsenough" in texts[0]
    assert "report.print:all" in texts[-1]
    for folded in ("TP/(TP+FP)", "Glossary", "Allmetrics", "Everymetric", "Worsterrors", "mislabelled"):
        assert folded not in "".join(texts)


def test_a_fold_that_the_reader_opened_is_printed(visit):
    page = visit("audit", unfolded=False)
    page.locator("#glossary summary").click()
    text = "".join(printed(page))
    assert "Glossary" in text and "TP/(TP+FP)" in text
    assert "Allmetrics" not in text


def test_everything_is_printed_if_asked_and_a_continued_table_keeps_its_caption_and_header(visit):
    texts = printed(visit("many", unfolded=False, java_script_enabled=False))
    assert "TP/(TP+FP)" in "".join(texts)
    assert "report.print:all" not in texts[-1]
    with_rows = [text for text in texts if "notdistinguishable0.0000.000to0.0001.0001.000" in text]
    assert len(with_rows) > 2
    assert all("Adjusted" in text and re.search(r"holdoutofregion\ddata", text) for text in with_rows)


@EVERY_REPORT
def test_nothing_is_wider_than_the_printed_page(visit, name):
    page = visit(name, 695)  # A4 within its margins
    page.emulate_media(media="print")
    too_wide = "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.ariaLabel)"
    assert page.locator(".scroll").evaluate_all(too_wide) == []

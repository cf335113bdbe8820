"""The HTML report in Chromium. Set AXE_SCRIPT to axe-core's axe.min.js; .ci/run installs both."""

import io
import json
import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from pypdf import PdfReader
from support import ROOT, Found, config_with, multiclass_sample, require, sample

import reportgen

HOSTILE = "<img src=x onerror=alert(1)></script>'\" 癌症"
LONG = "gradient_boosting_with_a_very_long_name_2026_12_retrained_v{}"
LOGO = '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40"><circle cx="20" cy="20" r="20"/></svg>'


@pytest.fixture(scope="module")
def browser():
    program = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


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
        models={LONG.format(n): "st"[n % 2] for n in range(6)}, betas=[0.5, 2], costs={"fp": 1, "fn": 5}, slices="g"
    )
    reportgen.run(
        many, folder / "many", data={f"holdout of region {n}": sample(300, n) for n in range(2)}, formats=["html"]
    )
    classes = config_with(classes="auto", models={"m": {"scores": "p{class}"}})
    reportgen.run(classes, folder / "classes", data={"test": multiclass_sample(2000, 12)}, formats=["html"])
    return folder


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


EVERY_REPORT = pytest.mark.parametrize("name", ["audit", "many", "classes"])
LABEL_FAULTS = """() => [...document.querySelectorAll('figure svg')].flatMap(svg => {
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
    ("name", "scheme"), [("audit", "light"), ("audit", "dark"), ("many", "light"), ("classes", "dark")]
)
def test_no_serious_accessibility_violations(visit, name, scheme):
    script = Path(os.environ.get("AXE_SCRIPT", ROOT / ".tools/node_modules/axe-core/axe.min.js"))
    require(script.is_file(), "axe-core: npm install --prefix .tools axe-core")
    page = visit(name, color_scheme=scheme, unfolded=name != "many")
    page.add_script_tag(content=script.read_text())
    found = page.evaluate("axe.run({resultTypes: ['violations']})")
    assert len(found["passes"]) > 10
    assert [
        (v["id"], v["nodes"][0]["html"]) for v in found["violations"] if v["impact"] in ("serious", "critical")
    ] == []


def test_the_first_screen_has_the_verdict_and_hostile_names_are_inert(visit):
    page = visit("audit", unfolded=False)
    assert page.locator("h1").inner_text() == HOSTILE
    assert page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)") == [40]
    assert page.locator("header").evaluate("header => getComputedStyle(header).borderBottomColor") == "rgb(255, 212, 0)"
    for part in (".banner", ".lead", ".tiles"):
        box = page.locator(part).first.bounding_box()
        assert box["y"] + box["height"] < 900


def test_the_slider_shows_the_numbers_of_results_json(visit, reports):
    found = Found(json.loads((reports / "audit/results.json").read_text()))
    sweep, explorer = found["sweeps"][0], visit("audit").locator(".explorer")
    names = ("tp", "fn", "fp", "tn", "precision", "recall", "f1", "specificity", "accuracy", "mcc")

    def shown():
        return [float(text.replace("≥ ", "")) for text in explorer.locator("[data-column]").all_inner_texts()]

    assert shown() == pytest.approx([0.5, *(found.value(name) for name in names)], abs=5e-4)
    for position in (12, 77):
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


@pytest.mark.parametrize(("paper", "script"), [("A4", True), ("Letter", False)])
def test_the_printed_report_has_the_verdict_the_checks_and_what_is_folded(visit, paper, script):
    pages = PdfReader(io.BytesIO(visit("audit", unfolded=False, java_script_enabled=script).pdf(format=paper))).pages
    texts = [re.sub(r"\s", "", page.extract_text()).replace("\ufb01", "fi") for page in pages]
    assert "Verdict:FAIL" in texts[0]
    assert "findsenough" in texts[0]
    assert "TP/(TP+FP)" in "".join(texts)
    assert sum("MetricMeaningFormula" in text for text in texts) > 1


def test_a_sortable_table_repeats_its_header_on_every_printed_page(visit):
    texts = (page.extract_text() for page in PdfReader(io.BytesIO(visit("many").pdf(format="A4"))).pages)
    with_rows = [text for text in texts if re.search(r"1\.000 1\.000$", text, re.MULTILINE) and "Brier" in text]
    assert len(with_rows) > 2
    assert all("Adjusted" in text for text in with_rows)


@EVERY_REPORT
def test_nothing_is_wider_than_the_printed_page(visit, name):
    page = visit(name, 695)  # A4 within its margins
    page.emulate_media(media="print")
    too_wide = "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.ariaLabel)"
    assert page.locator(".scroll").evaluate_all(too_wide) == []

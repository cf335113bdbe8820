"""`render` with other settings, to standard output, and for a paper."""

import pytest
from PIL import Image
from pypdf import PdfReader
from support import CLEAN, require

from reportgen.errors import ReportgenError
from reportgen.report.fonts import fallbacks_for


@pytest.fixture
def stored(project, blank_figures):
    report = {"sections": ["confusion", "data"], "formats": ["html", "markdown"]}
    project.configure(CLEAN, report=report, checks={"metric": "roc_auc", "min": 0.9})
    assert project.run().status == 1
    return project


def test_settings_change_the_report_and_it_still_verifies(stored):
    results, page = ((stored.out / name).read_bytes() for name in ("results.json", "report.html"))
    stored.write("note.md", "A *later* note.")
    settings = ["report.language=zh-CN", "report.digits=5", "report.sections.1={title: Note, file: note.md}"]
    arguments = [word for setting in settings for word in ("--set", setting)]
    assert stored.cli("render", "out", "--format", "markdown", *arguments).status == 1
    text = (stored.out / "report.md").read_text()
    assert all(piece in text for piece in ("精确率", "0.66667", "A *later* note."))
    assert [(stored.out / name).read_bytes() for name in ("results.json", "report.html")] == [results, page]

    stored.cli("render", "out", "--format", "csv")
    outcome = stored.cli("verify", "out")
    assert (outcome.status, "markdown: was rendered with --set report.language=zh-CN" in outcome.out) == (0, True)
    stored.cli("render", "out")
    outcome = stored.cli("verify", "out")
    assert (outcome.status, "--set" in outcome.out) == (0, False)


@pytest.mark.parametrize(
    ("arguments", "piece"),
    [
        (["--set", "thresholds=0.3"], "only keys under `report`"),
        (["--set", "report.digit=2"], "--set report.digit: report.digit: unknown key. Did you mean 'digits'?"),
        (["--set", "report.language=xx"], "there is no language 'xx'"),
        (["--set", "report.headline=f3"], "f3"),
        (["--set", "report.sections={title: A, file: absent.md}"], "absent.md cannot be read"),
        (["--stdout", "--format", "html,markdown"], "one format that is text"),
        (["--stdout", "--format", "xlsx"], "one format that is text"),
        (["--stdout", "-o", "elsewhere"], "cannot go with --output"),
    ],
)
def test_what_render_cannot_do_is_refused(stored, arguments, piece):
    outcome = stored.cli("render", "out", *arguments)
    assert (outcome.status, outcome.out, piece in outcome.err) == (2, "", True), outcome.err


def test_stdout_is_the_file_and_nothing_else(stored):
    before = {path: path.stat().st_mtime_ns for path in stored.folder.rglob("*")}
    for arguments, name in (([], "report.md"), (["--format", "json"], "results.json")):
        outcome = stored.cli("render", "out", "--stdout", *arguments)
        assert (outcome.status, outcome.out) == (1, (stored.out / name).read_text())
    assert {path: path.stat().st_mtime_ns for path in stored.folder.rglob("*")} == before


def test_a_comment_links_to_no_figure_and_fits_on_github(stored):
    text = stored.cli("render", "out", "--stdout", "--set", "report.sections=summary").out
    assert "Verdict: FAIL" in text
    assert "![" not in text
    stored.write("long.md", ("word " * 200 + "\n\n") * 100)
    text = stored.cli("render", "out", "--stdout", "--set", "report.sections=[{title: A, file: long.md}]").out
    assert 60_000 < len(text) <= 65_536
    assert "Verdict: FAIL" in text
    assert "shortened" in text.splitlines()[-1]


@pytest.mark.integration
def test_figures_are_saved_for_a_paper(project):
    try:
        fallbacks_for("模型")
    except ReportgenError:
        require(False, "a Chinese font")
    project.configure(CLEAN, models={"模型": "s"}, report={"sections": "calibration"})
    assert project.run("--format", "markdown,figures").status == 0
    (svg,) = project.out.glob("figures/*.svg")
    assert (project.out / "figures/captions.txt").read_text().startswith(f"{svg.stem}\t")
    picture = Image.open(svg.with_suffix(".png")).convert("RGB")
    assert picture.width > 1200
    assert (0x00, 0x72, 0xB2) in {colour for _, colour in picture.getcolors(2**24)}
    (page,) = PdfReader(svg.with_suffix(".pdf")).pages
    assert any("CJKsc" in font.get_object()["/BaseFont"] for font in page["/Resources"]["/Font"].values())
    assert project.cli("verify", project.out).status == 0
    svg.with_suffix(".png").write_bytes(b"")
    assert f"{svg.stem}.png: differs" in project.cli("verify", project.out).out


def test_a_figure_is_not_saved_with_boxes_for_letters(project):
    report = {"sections": "calibration", "formats": "figures"}
    assert "no installed font has" in project.refusal(CLEAN, models={"\u0378": "s"}, report=report)

"""What the figures show, as matplotlib's objects and as SVG."""

import io
import pickle
import re
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from PIL import Image
from pypdf import PdfReader
from scipy.special import expit
from sklearn.metrics import auc, confusion_matrix, roc_auc_score
from support import CLEAN, ROOT, config_with, multiclass_sample, sample

import reportgen
from reportgen import ReportgenError
from reportgen.report.names import FIGURES, TABLES
from reportgen.report.plots import style, svg
from reportgen.report.plots.charts import PlottedValue, Series, abbreviated, trend
from reportgen.report.plots.labels import shortened, widest_line
from reportgen.report.sections.slices import places_in_time

TEXT = "{http://www.w3.org/2000/svg}text"
ONE_FIGURE = {"sections": "calibration"}
CALIBRATION = "figures/calibration--test"


def results_of(frame, **settings):
    return reportgen.evaluate(config_with(**settings), data={"test": frame})


def new_axes():
    return Figure().subplots()


def texts(artists):
    return [artist.get_text() for artist in artists]


def captions(results, folder):
    reportgen.render(results, folder, formats=["html"])
    return re.findall("<figcaption.*?>(.*?)</figcaption>", (folder / "report.html").read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def two_models():
    return results_of(sample(), models={"old": "s", "new": "t"}, slices="g", thresholds=[0.3, 0.5])


@pytest.fixture(scope="module")
def rare():
    rng = np.random.default_rng(0)
    y = (np.arange(20_000) < 20).astype(int)
    return results_of(pd.DataFrame({"y": y, "s": expit(3 * y - 8 + rng.normal(size=len(y)))}), thresholds=[0.01])


def test_a_plot_is_drawn_on_the_callers_axes(two_models):
    ax, frame = new_axes(), sample()
    ax.set_title("$x^2$")
    assert two_models.plot("roc", ax) is ax
    (curve,) = (line for line in ax.lines if line.get_label().startswith("new"))
    assert auc(*curve.get_data()) == pytest.approx(roc_auc_score(frame.y, frame.t), abs=0.002)
    assert ax.title.get_parse_math()


def test_stored_results_give_a_figure_that_their_report_lacks(tmp_path, blank_figures):
    frame = multiclass_sample()
    frame["guess"] = np.where(frame.index % 3, frame.y, 0)
    config = config_with(classes="auto", models={"m": {"prediction": "guess"}}, report={"sections": "data"})
    reportgen.run(config, tmp_path, data={"test": frame})
    ax = reportgen.load_results(tmp_path).plot("confusion")
    shown = np.zeros((4, 4), int)
    for text in ax.texts:
        column, row = text.get_position()
        shown[row, column] = int(text.get_text())
    assert shown.tolist() == confusion_matrix(frame.y, frame.guess).tolist()


def test_keywords_single_out_a_figure(two_models):
    frame = sample()
    ax = two_models.plot("slices", slicing="g", metric="auc", dataset="test")
    (dots,) = (line for line in ax.lines if line.get_label() == "new")
    assert texts(ax.get_yticklabels()) == ["a", "b", "c"]
    assert dots.get_xdata() == pytest.approx([roc_auc_score(rows.y, rows.t) for _, rows in frame.groupby("g")])
    counts = texts(two_models.plot("confusion", model="new", at=np.float64(0.3)).texts)
    assert sorted(map(int, counts)) == sorted(confusion_matrix(frame.y, frame.t >= 0.3).ravel())
    assert pickle.loads(pickle.dumps(two_models)).plot("roc").lines


@pytest.mark.parametrize(
    ("name", "keywords", "choices"),
    [
        ("rock", {}, ["'roc'", "calibration", "trade-off"]),
        ("scores", {}, ["model: 'old', 'new'"]),
        ("scores", {"model": "other"}, ["old", "new"]),
        ("confusion", {"model": "new"}, ["at: '0.3', '0.5'"]),
        ("roc", {"metric": "recall"}, ["takes no `metric`", "dataset"]),
    ],
)
def test_a_wrong_or_ambiguous_name_lists_the_choices(two_models, name, keywords, choices):
    with pytest.raises(ReportgenError) as error:
        two_models.plot(name, **keywords)
    assert all(choice in str(error.value) for choice in choices)


def test_the_manual_names_every_figure():
    source = "".join(path.read_text() for path in (ROOT / "reportgen/report/sections").glob("*.py"))
    documented = set(re.findall(r"`([a-z-]+)`", (ROOT / "docs/documents.md").read_text().split("## Figures")[1]))
    assert documented == set(FIGURES)
    assert documented >= set(re.findall(r'(?:topic=|Figure\()"([a-z-]+)"', source)) - set(TABLES)
    assert all(f'"{name}"' in source for name in documented)


def test_a_name_stays_text(project):
    name = '_</text><a b="c">&amp; $x^{$'
    project.configure(CLEAN, models={name: "s"}, report=ONE_FIGURE)
    assert project.run().status == 0
    assert name in [text.text for text in ElementTree.parse(project.out / f"{CALIBRATION}.svg").iter(TEXT)]
    ax = reportgen.load_results(project.out).plot("calibration", new_axes())
    ax.figure.savefig(io.BytesIO())  # mathtext would refuse the name
    assert name in texts(ax.get_legend().get_texts())


def test_the_callers_settings_neither_change_nor_matter(project, real_figures):
    figures = {"formats": ["png", "pdf", "tiff"], "dpi": 100}
    project.configure(CLEAN, report=ONE_FIGURE | {"formats": "markdown", "figures": figures})
    project.run()
    first = {path: path.read_bytes() for path in project.out.glob("figures/*")}
    with matplotlib.rc_context({"font.size": 20, "text.usetex": True, "savefig.bbox": "tight"}):
        before = dict(matplotlib.rcParams.copy()), list(font_manager.fontManager.ttflist)
        assert project.run().status == 0
        assert (dict(matplotlib.rcParams.copy()), font_manager.fontManager.ttflist) == before
    assert len(first) == 5
    assert {path: path.read_bytes() for path in project.out.glob("figures/*")} == first


def test_a_figure_fits_a_journals_column(project):
    project.write(
        "journal.mplstyle", 'font.size: 7  # points\nfont.family: serif\naxes.prop_cycle: cycler(color=["#aa0000"])'
    )
    figures = {"width": "85mm", "dpi": 150, "formats": ["pdf", "tiff"], "style": "journal.mplstyle"}
    project.configure(CLEAN, report=ONE_FIGURE | {"figures": figures})
    assert project.run().status == 0
    assert {path.suffix for path in project.out.glob(f"{CALIBRATION}.*")} == {".svg", ".pdf", ".tiff"}
    with Image.open(project.out / f"{CALIBRATION}.tiff") as picture:
        assert (picture.width, picture.mode, picture.info["dpi"]) == (int(85 / 25.4 * 150), "RGB", (150, 150))
    (page,) = PdfReader(project.out / f"{CALIBRATION}.pdf").pages
    assert float(page.mediabox.width) == pytest.approx(85 / 25.4 * 72)
    drawing = (project.out / f"{CALIBRATION}.svg").read_text()
    assert all(part in drawing for part in ('font-size="7"', "DejaVu Serif", "stroke:#aa0000"))
    assert "--s0: #aa0000" in (project.out / "report.html").read_text()

    assert project.cli("verify", project.out).status == 0
    project.write("journal.mplstyle", "font.size: 9")
    assert "input journal.mplstyle" in project.cli("verify", project.out).out
    assert reportgen.load_results(project.out).plot("roc").xaxis.label.get_size() == 7


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("text.usetex: True", "my.mplstyle:2: text.usetex: a style sheet may not run TeX"),
        ("font.sise: 7", "Did you mean 'font.size'"),
        ("font.size 7", "my.mplstyle:2: 'font.size 7' is not a setting"),
        ("font.size: 700", "between 4 and 24"),
        ("text.color: #333333", "A # starts a comment"),
        ("axes.prop_cycle: print('hello')", "my.mplstyle:2: axes.prop_cycle"),
        ("legend.numpoints: 0", "my.mplstyle: matplotlib cannot draw with it"),
        ("font.family: No Such Face", "the font No Such Face is not installed"),
    ],
)
def test_a_faulty_style_sheet_is_refused(project, line, problem):
    project.write("my.mplstyle", f"# ours\n{line}\n")
    report = ONE_FIGURE | {"figures": {"style": "my.mplstyle", "formats": "png"}}
    assert problem in project.refusal(CLEAN, report=report)


def test_a_style_sheet_sets_only_the_look():
    sheet = "backend: pgf\nfigure.hooks: os:getcwd\nps.usedistiller: xpdf\nsvg.fonttype: path\nlines.linewidth: 2"
    assert style.read_style_sheet(sheet, "my.mplstyle") == {"lines.linewidth": 2}


@pytest.mark.parametrize(
    ("figures", "problem"),
    [
        ({"width": 85}, "with its unit"),
        ({"width": "85in"}, "between 50mm and 500mm"),
        ({"width": "50cm", "dpi": 1200, "formats": "png"}, "pixels"),
    ],
)
def test_an_impossible_size_is_refused(project, figures, problem):
    assert problem in project.refusal(CLEAN, report=ONE_FIGURE | {"figures": figures})


def test_the_accent_is_the_first_models_colour_and_no_others():
    results = results_of(sample(), models={"a": "s", "b": "t"}, report={"accent": "#D9600A"})
    first, second = (to_hex(line.get_color()) for line in results.plot("gains").lines[:2])
    assert (first, second) == ("#d9600a", style.COLOURS[0])  # the second model's own is all but the accent


def test_no_two_colours_are_alike_and_the_page_has_the_same():
    for one, other in combinations(style.COLOURS, 2):
        hues = [matplotlib.colors.rgb_to_hsv(matplotlib.colors.to_rgb(code))[0] for code in (one, other)]
        assert abs(hues[0] - hues[1]) > 0.03
    sheet = (ROOT / "templates/html/style.css").read_text()
    assert tuple(re.findall(r"--s\d: (#\w+)", sheet)[:8]) == style.COLOURS


def test_a_pages_figures_take_every_colour_from_the_page(two_models, tmp_path):
    reportgen.render(two_models, tmp_path, formats=["html"])
    drawings = "".join(re.findall("<svg.*?</svg>", (tmp_path / "report.html").read_text()))
    assert "stroke:var(--s1)" in drawings
    assert not re.search("(fill|stroke):#", drawings)
    ids = re.findall(' id="(.*?)"', drawings)
    assert len(set(ids)) == len(ids)
    assert set(re.findall(r'(?:href="|url\()#(\w+)', drawings)) <= set(ids)


def test_a_reliability_plot_shows_the_cases_in_each_bin():
    frame = multiclass_sample()
    results = results_of(frame, classes=[0, 1, 2, 3], models={"m": {"scores": "p{class}"}})
    _, strip = results.plot("calibration").figure.axes
    expected, _ = np.histogram(frame[["p0", "p1", "p2", "p3"]].max(axis=1), 10, (0, 1))
    assert strip.patches[0].get_data().values.tolist() == expected.tolist()
    assert texts(strip.get_yticklabels())[-1] == str(expected.max())


def test_a_roc_plot_is_square(two_models):
    box = two_models.plot("roc").get_window_extent()
    assert box.width == pytest.approx(box.height)


def test_long_tick_labels_keep_their_minus_sign(rare):
    ax = rare.plot("decision")
    FigureCanvasAgg(ax.figure).draw()
    low, high = ax.get_ylim()
    shown = [label for label in ax.get_yticklabels() if low <= label.get_position()[1] <= high]
    assert shown[0].get_text().startswith("−0.000")
    assert min(label.get_window_extent().x0 for label in shown) > ax.yaxis.label.get_window_extent().x1 > 0


def test_a_decision_curve_is_about_the_thresholds_in_use(rare):
    ax = rare.plot("decision")
    (dot,) = (line for line in ax.lines if line.get_marker() == "o")
    assert dot.get_xydata().tolist() == [[0.01, pytest.approx(rare.value("net_benefit"))]]
    assert 0.02 <= ax.get_xlim()[1] < 0.06


def test_a_figure_names_the_models_that_it_leaves_out(tmp_path, blank_figures):
    frame = sample().assign(guess=lambda rows: (rows.s > 0.5).astype(int))
    models = {"scored": "s", "raw": {"score": "t", "scale": "raw"}, "rule": {"prediction": "guess"}}
    found = captions(results_of(frame, models=models, report={"sections": "usefulness"}), tmp_path)
    assert [caption.partition("Not drawn: ")[2] for caption in found] == ["raw, rule.", "rule.", "rule."]


def test_a_large_matrix_has_its_largest_counts_and_a_key_to_its_names(tmp_path, blank_figures):
    names = np.array([f"{number}_{'balance_not_updated_after_' * (1 + number % 2)}transfer" for number in range(40)])
    frame = pd.DataFrame({"y": np.tile(names, 2), "guess": [*names, *names[::-1]], "n": [123_456] * 40 + [1] * 40})
    settings = {"models": {"m": {"prediction": "guess"}}, "report": {"sections": "confusion"}}
    results = results_of(frame, classes=names.tolist(), count="n", **settings)
    ax = results.plot("confusion")
    assert texts(ax.texts) == ["123k"] * 40 + ["1"] * 40
    (caption,) = captions(results, tmp_path)
    for name, row, column in zip(names, texts(ax.get_yticklabels()), texts(ax.get_xticklabels()), strict=True):
        assert row == f"{name} ({column})" or (row.endswith(f"({column})") and f"{column}: {name}" in caption)


def test_counts_are_abbreviated():
    counts = [0.25, 7, 999, 999.6, 1234, 9960, 999_600, 2.5e9]
    assert list(map(abbreviated, counts)) == ["0.25", "7", "999", "1.0k", "1.2k", "10k", "1.0M", "2.5G"]


@pytest.mark.parametrize("most_lines", [1, 3])
@pytest.mark.parametrize(
    "names",
    [
        [f"{'north_east_' * 9}{ending}" for ending in ("a", "b", "ab", "")],
        [f"{'华东' * 30}{first}{'地区' * 30}{second}" for first in "甲乙" for second in "丙丁"],
        [f"{'x' * 500}{number}" for number in range(12)],
        ["a b", "a b ", "a\tb"],
    ],
)
def test_different_names_are_shortened_to_different_labels_that_fit(names, most_lines):
    labels = shortened(names, 120, most_lines)
    assert len(set(labels)) == len(names)
    assert all(label.count("\n") < most_lines for label in labels)
    assert widest_line(labels) <= 120.1


def test_the_names_of_a_sweep_keep_what_they_do_not_share():
    name = "xgboost_classifier_features_all_standard_scaler_depth_{}_eta={}_subsample=0.8_early_stopping_50_seed_6"
    labels = shortened([name.format(depth, eta) for depth in (3, 6) for eta in (0.1, 0.3)], 200, most_lines=1)
    assert labels == [f"xgboost…depth_{depth}_eta={eta}…" for depth in (3, 6) for eta in (0.1, 0.3)]


@pytest.mark.parametrize(
    ("every", "periods", "places"),
    [
        ("day", ["2024-02-28", "2024-03-01", "2024-03-02"], [0, 2, 3]),
        ("week", ["2020-W52", "2021-W01", "2021-W02"], [0, 2, 3]),  # 2020 had 53
        ("month", ["2025-12", "2026-01", "2026-04"], [0, 1, 4]),
        ("quarter", ["2025-Q4", "2026-Q1", "2026-Q3"], [0, 1, 3]),
        ("year", ["0001", "2024", "2026"], [0, 32, 34]),
        ("month", ["June", "July"], [0, 1]),
    ],
)
def test_an_axis_of_time_has_room_for_missing_periods(every, periods, places):
    assert places_in_time(periods, every) == places


def test_no_line_runs_across_a_month_without_rows():
    days = pd.to_datetime(["2025-01-09", "2025-02-09", "2025-04-09"]).repeat(4)
    frame = pd.DataFrame({"day": days, "y": [0, 1, 1, 1] * 3, "s": [0.1, 0.2, 0.8, 0.9] * 3})
    ax = results_of(frame, slices={"column": "day", "every": "month"}).plot("slices", metric="recall")
    assert dict(zip(texts(ax.get_xticklabels()), ax.get_xticks(), strict=True)) == {
        "2025-01": 0,
        "2025-02": 1,
        "2025-04": 3,
    }
    assert np.isnan(ax.lines[0].get_ydata()).tolist() == [False, False, True, False]


@pytest.mark.parametrize("count", [1, 2, 7, 13, 52, 400])
def test_a_time_axis_names_its_first_and_its_newest_period(count):
    days, ax = list(pd.date_range("2025-01-01", periods=count).strftime("%Y-%m-%d")), new_axes()
    trend(days, [Series("m", 0, [PlottedValue(0.5)] * count)], "", "")(ax)
    labels = ax.get_xticklabels()
    assert (labels[0].get_text(), labels[-1].get_text()) == (days[0], days[-1])
    assert not any(
        one.get_window_extent().overlaps(other.get_window_extent()) for one, other in combinations(labels, 2)
    )


def test_among_many_periods_a_value_without_neighbours_is_still_drawn():
    known, ax = PlottedValue(0.5, 0.4, 0.7), new_axes()
    trend([str(day) for day in range(100)], [Series("m", 0, [known, PlottedValue()] * 40 + [known] * 20)], "", "")(ax)
    dots, bars = ax.lines[1].get_ydata(), ax.collections[1].get_segments()
    assert np.isfinite(dots).sum() == sum(len(bar) == 2 for bar in bars) == 40


def test_a_compacted_path_does_not_drift():
    points = np.random.default_rng(0).uniform(0, 300, (200, 2))
    path = "M " + " L ".join(f"{x:f} {y:f}" for x, y in points)
    written = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 300 300"><path d="{path}"/></svg>'
    (outline,) = re.findall(' d="(.*?)"', svg.compact(written, [], 8.5))
    place, reached = np.zeros(2), []
    for command, numbers in re.findall(r"([Mlhv])([^Mlhv]+)", outline):
        step = [float(number) for number in re.findall(r"-?[\d.]+", numbers)]
        place = place + {"h": [step[0], 0], "v": [0, step[0]]}.get(command, step)
        reached.append(place)
    assert reached[-1] == pytest.approx(points[-1], abs=0.051)
    assert max(np.abs(points - one).max(axis=1).min() for one in reached) < 0.051

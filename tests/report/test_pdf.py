"""The PDF, as a reader of PDF sees it."""

import base64
import builtins
import io
import json
import os
import subprocess
import sys
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml
from PIL import EpsImagePlugin, Image
from pypdf import PdfReader
from pypdf.generic import ContentStream
from support import CLEAN, COMMAND, ROOT, require, sample

import reportgen
from reportgen.errors import ReportgenError
from reportgen.report.formats.pdf import require_glyphs, typeset
from reportgen.results.folder import MANIFEST, sha256

pytestmark = pytest.mark.integration

TITLE = 'Audit "一" </style>'
# Long enough to fill a page of its own.
OPINION = "# Finding\n\n**Fit** for use. <b>x</b> {{ 6 * 7 }}\n\n" + "A line.\n\n" * 90
SMALLEST = {"formats": "pdf", "sections": "data"}


@pytest.fixture(scope="module", autouse=True)
def typesetter():
    try:
        require_glyphs("一")
    except ReportgenError as error:
        require(False, str(error))


@pytest.fixture(scope="module")
def requests():
    """The address of a server of our own, and the paths that it was asked for."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", paths
        server.shutdown()


@pytest.fixture(scope="module")
def out(tmp_path_factory, requests):
    root, (address, _) = tmp_path_factory.mktemp("pdf"), requests
    sample(80).to_csv(root / "data.csv", index=False)
    (root / "house/html").mkdir(parents=True)
    (root / "house/html/report.html.j2").write_text(
        '{% extends "builtin/html/report.html.j2" %}'
        f'{{% block head %}}<link rel="stylesheet" href="{address}/a.css">{{% endblock %}}'
        "{% block footer %}<p>House footer</p>"
        f'{{% if on_paper is undefined %}}<img src="{address}/a.png">{{% endif %}}{{% endblock %}}'
    )
    sections = ["summary", {"title": "Opinion", "text": f"![plot]({address}/b.png)\n\n{OPINION}"}, "confusion"]
    config = {
        "title": TITLE,
        "label": "y",
        "positive": 1,
        "thresholds": 0.4,
        "datasets": {"旧": {"path": "data.csv", "positive": 0}, "new": "data.csv"},
        "models": {"模型": "s", "other": "t"},
        "report": {"formats": "pdf", "sections": sections, "templates": "house", "print": "all"},
    }
    (root / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    reportgen.run(root / "config.yaml", root / "out")
    return root / "out"


@pytest.fixture(scope="module")
def pdf(out):
    return PdfReader(out / "report.pdf")


def margins(page):
    """The text above and below the body, without spaces."""
    found = []

    def note(text, outer, inner, *_):
        height = inner[5] * outer[3] + outer[5]
        if not 40 < height < page.mediabox.height - 50:
            found.append(text)

    page.extract_text(visitor_text=note)
    return "".join("".join(found).split())


def test_each_page_has_its_number_and_the_title(pdf):
    assert len(pdf.pages) >= 3
    for number, page in enumerate(pdf.pages, 1):
        assert f"{number}/{len(pdf.pages)}" in margins(page)
        assert TITLE.replace(" ", "") in margins(page)
    assert pdf.metadata.title == TITLE


def test_a_page_names_the_datasets_that_it_shows(pdf):
    new, old = "newdata,positiveclass'1',atscore≥0.4", "旧data,positiveclass'0',atscore≥0.4"
    shown = [(new in margins(page), old in margins(page)) for page in pdf.pages]
    assert shown[0] == (True, False)
    assert shown[1] == (False, False)  # the user's text alone
    assert shown[-1][1]


def test_bookmarks_follow_the_sections(pdf):
    def titles(outline):
        return [titles(item) if isinstance(item, list) else item.title for item in outline]

    title, sections = titles(pdf.outline)
    assert title == TITLE
    assert [entry for entry in sections if isinstance(entry, str)] == ["Summary", "Opinion", "Confusion matrix"]
    assert sections[sections.index("Opinion") + 1] == ["Finding"]


def test_every_font_is_embedded(pdf):
    fonts = [font.get_object() for font in pdf.pages[0]["/Resources"]["/Font"].values()]
    descriptors = [font["/DescendantFonts"][0].get_object()["/FontDescriptor"] for font in fonts]
    assert len(descriptors) > 1
    assert all({"/FontFile2", "/FontFile3"} & set(descriptor) for descriptor in descriptors)
    assert "模型" in pdf.pages[0].extract_text()


def test_lines_have_their_models_colours(pdf):
    operations = ContentStream(pdf.pages[0].get_contents(), pdf).operations
    strokes = {bytes(round(255 * part) for part in values).hex() for values, name in operations if name == b"RG"}
    assert {"0072b2", "d55e00"} <= strokes


def test_it_has_the_users_text_and_template_but_fetches_nothing(pdf, requests):
    text = " ".join(" ".join(page.extract_text() for page in pdf.pages).split())
    assert "for use. <b>x</b> {{ 6 * 7 }}" in text
    assert "House footer" in text
    assert requests[1] == []


def test_another_process_makes_the_same_bytes(out):
    done = subprocess.run([*COMMAND, "verify", out], capture_output=True, text=True, env=os.environ | {"TZ": "JST-9"})
    # Beside the digest and the outcome, a line would name a file that was not made again.
    assert (done.returncode, done.stdout.count("\n")) == (0, 2), done.stdout + done.stderr
    assert done.stdout.startswith("results.json: SHA-256 ")


def test_fonts_that_fonttools_cuts_do_not_depend_on_the_clock(monkeypatch):
    monkeypatch.setattr("weasyprint.pdf.fonts.harfbuzz_subset", None)
    made = set()
    for moment in (1.7e9, 1.8e9):
        monkeypatch.setattr("time.time", lambda moment=moment: moment)
        made.add(typeset("<p>abc</p>", "", "", {}, datetime(2026, 1, 1, tzinfo=UTC)))
    assert len(made) == 1


def test_verify_finds_an_edit_and_accepts_a_file_from_another_machine(project):
    project.configure(CLEAN, report=SMALLEST)
    assert project.run().status == 0
    edited = (project.out / "report.pdf").read_bytes() + b"\n"
    project.write("out/report.pdf", edited)
    manifest = json.loads((project.out / MANIFEST).read_text())
    manifest["files"]["report.pdf"] = sha256(edited)
    project.write(f"out/{MANIFEST}", json.dumps(manifest))
    assert "report file report.pdf: differs" in project.cli("verify", project.out).out

    manifest["renderings"]["report.pdf"]["made_with"] = "other fonts"
    project.write(f"out/{MANIFEST}", json.dumps(manifest))
    outcome = project.cli("verify", project.out)
    assert (outcome.status, f"compared only with {MANIFEST}" in outcome.out) == (0, True)


@pytest.mark.parametrize(("failure", "command"), [(ImportError, "pip install '.[pdf]'"), (OSError, "libpango-1.0-0")])
def test_what_is_missing_is_named_before_the_data_is_read(project, monkeypatch, failure, command):
    real_import = builtins.__import__

    def failing_import(name, *arguments, **keywords):
        if name.startswith("weasyprint"):
            raise failure(name)
        return real_import(name, *arguments, **keywords)

    monkeypatch.setattr(builtins, "__import__", failing_import)
    assert command in project.refusal(name="absent.csv", report=SMALLEST)


def test_a_character_without_a_font_is_refused(project):
    unassigned = "\u0378"
    early = project.refusal(name="absent.csv", title=unassigned, report=SMALLEST)
    late = project.refusal(CLEAN, description=unassigned, report=SMALLEST)
    assert all("no installed font has" in message and "U+0378" in message for message in (early, late))


@pytest.mark.parametrize(("name", "most"), [("screening", 2), ("digits-nine", 6), ("digits-all", 6)])
def test_the_examples_are_short(tmp_path, name, most):
    reportgen.run(ROOT / f"configs/{name}.yaml", tmp_path, formats=["pdf"])
    assert len(PdfReader(tmp_path / "report.pdf").pages) <= most


@pytest.mark.parametrize("printed", ["short", "all"])
def test_a_long_table_has_its_caption_on_each_page_and_folds_print_only_if_asked(project, printed):
    report = {"formats": ["pdf"], "sections": ["metrics", "glossary", "data"], "print": printed}
    project.configure(CLEAN, report=report)
    assert project.run().status == 0
    texts = [page.extract_text() for page in PdfReader(project.out / "report.pdf").pages]
    assert ("Glossary" in "".join(texts)) == (printed == "all")
    of_glossary = [text for text in texts if "Formula" in text]
    assert (len(of_glossary) > 1) == (printed == "all")
    assert all("TP, FP, FN and TN are" in text for text in of_glossary)


def test_other_formats_load_no_typesetter(project):
    config = project.configure(CLEAN, report={"sections": "data"})
    script = "import sys, reportgen; reportgen.run(sys.argv[1], 'out'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script, config], capture_output=True, text=True).stdout.split()
    assert "jinja2" in loaded
    assert not {"weasyprint", "xlsxwriter", "markdown_it"} & set(loaded)


@pytest.mark.parametrize(
    ("settings", "section", "last_column"),
    [
        ({"models": dict.fromkeys("abcdef", "s")}, "calibration", "Calibration error"),
        ({"datasets": {f"hospital{n}": "data.csv" for n in range(20)}}, "comparison", "hospital19"),
    ],
    ids=["beside a figure", "many datasets"],
)
def test_no_column_runs_off_the_page(project, settings, section, last_column):
    project.configure(sample(80), report={"formats": "pdf", "sections": section}, **settings)
    assert project.run().status == 0
    on_the_page = []

    def note(text, outer, inner, *_):
        if inner[4] * outer[0] + outer[4] < 560:  # A4 less its margin, in points
            on_the_page.extend(text.split())

    for page in PdfReader(project.out / "report.pdf").pages:
        page.extract_text(visitor_text=note)
    assert last_column in " ".join(on_the_page)


def bitmap(kind):
    saved = io.BytesIO()
    Image.radial_gradient("L").save(saved, kind)
    return saved.getvalue()


def svg(content):
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40">{content}</svg>'


def embedded(content):
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"


UNREADABLE_LOGOS = {
    "empty.png": b"",
    "pointer.png": b"version https://git-lfs.github.com/spec/v1\n",
    "cut.png": bitmap("PNG")[:-200],
    "cut.jpg": bitmap("JPEG")[:-200],
    "tiff.png": bitmap("TIFF"),
    "cut.svg": svg("<g>"),
    "page.svg": "<html></html>",
    "nameless.svg": '<svg width="4" height="4"/>',
    "linking.svg": svg('<image href="other.png"/>'),
}


@pytest.mark.parametrize("name", UNREADABLE_LOGOS)
def test_an_unreadable_logo_is_refused_before_the_data_is_read(project, name):
    project.write(name, UNREADABLE_LOGOS[name])
    assert project.refusal(name="absent.csv", report=SMALLEST | {"logo": name}).count(f"{name}: report.logo") == 1


@pytest.mark.parametrize(
    ("name", "content", "media_type"),
    [
        ("logo.png", bitmap("PNG"), "image/png"),
        ("logo.png", bitmap("JPEG"), "image/jpeg"),
        ("logo.svg", bitmap("PNG"), "image/png"),
        ("logo.svg", svg(f'<image href="{embedded(bitmap("PNG"))}"/>').encode("utf-16"), "image/svg+xml"),
    ],
    ids=["png", "jpeg named png", "png named svg", "svg in utf-16"],
)
def test_a_logo_is_drawn_whatever_its_ending(project, name, content, media_type):
    project.write(name, content)
    project.configure(CLEAN, report=SMALLEST | {"logo": name})
    assert project.run().status == 0
    assert json.loads((project.out / "results.json").read_text())["logo"].startswith(f"data:{media_type};")
    assert len(PdfReader(project.out / "report.pdf").pages[0].images) == 1


def typeset_alone(page):
    return typeset(page, "", "", {}, datetime(2026, 1, 1, tzinfo=UTC))


@pytest.mark.parametrize(
    "part",
    [
        '<img src="{server}/a.png">',
        '<img src="{file}">',
        '<img src="picture.png">',
        '<img src="data:image/png;base64,AAAA">',
        '<object data="{file}"></object>',
        '<p style="background: url({file})">a</p>',
        '<link rel="attachment" href="{file}">',
        '<a rel="attachment" href="{file}">a</a>',
        svg('<image href="{file}"/>'),
        svg('<style>@import "{server}/a.css";</style>'),
        '<table style="table-layout: fixed; width: 9cm"><tr><td>a<tr><td>b<td>c</table>',
    ],
)
def test_a_part_that_would_be_left_out_is_refused(project, requests, part):
    server, asked_for = requests
    file = project.write("picture.png", bitmap("PNG")).as_uri()
    with pytest.raises(ReportgenError):
        typeset_alone(part.format(server=server, file=file))
    assert asked_for == []


@pytest.mark.parametrize("sheet", ['<link rel="stylesheet" href="{}">', '<style>@import "{}";</style>'])
def test_a_style_sheet_is_not_read_from_a_file(project, sheet):
    file = project.write("secret.css", 'p::after { content: "marker" }').as_uri()
    page = PdfReader(io.BytesIO(typeset_alone(sheet.format(file) + "<p>text</p>"))).pages[0]
    assert page.extract_text() == "text"


def test_a_picture_starts_no_program(monkeypatch):
    started = []
    monkeypatch.setattr(EpsImagePlugin, "gs_binary", "gs")
    monkeypatch.setattr(subprocess, "check_call", lambda command, **_: started.append(command))
    with pytest.raises(ReportgenError):
        typeset_alone(f'<img src="{embedded(bitmap("EPS"))}">')
    assert (started, EpsImagePlugin.gs_binary) == ([], "gs")

import gc
import hashlib
import shutil

import cloudpickle
import jinja2
import pytest
from hypothesis import HealthCheck, Phase, settings
from support import DASK, Project, require

from reportgen.engine.backends import _local_cluster
from reportgen.report.plots.painter import Painter

# The examples are small already, and shrinking one through whole runs takes minutes.
settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=30,
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A test that asks for one of these fixtures belongs to `make test-integration`.
SERVICES = {"browser", "cluster", "postgres", "bucket"}


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if SERVICES & (set(item.fixturenames) - set(parameters)):
            item.add_marker(pytest.mark.integration)


def pytest_sessionstart():
    # Looking for cycles among the objects that imports and records make would take a tenth of the time.
    gc.set_threshold(100_000, 20, 100)


def pytest_collection_finish():
    gc.freeze()  # the libraries and the tests themselves stay to the end


@pytest.fixture(scope="session", autouse=True)
def compiled_templates():
    """Each report has a Jinja environment of its own, and would compile the same templates again."""
    compile_template, known = jinja2.Environment.compile, {}

    def compile_once(environment, source, *arguments, **options):
        if not isinstance(source, str):
            return compile_template(environment, source, *arguments, **options)
        key = (type(environment), environment.autoescape, environment.finalize, source, arguments, *options.items())
        if key not in known:
            known[key] = compile_template(environment, source, *arguments, **options)
        return known[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jinja2.Environment, "compile", compile_once)
        yield


# A figure takes a tenth of a second, and the tests of other things write thousands of reports.
DRAWS_FIGURES = {"report", "commands", "cli", "project", "i18n"}
DRAW_SVG, DRAWN = Painter._svg, {}


def pytest_addoption(parser):
    parser.addoption("--draw-all", action="store_true", help="draw every figure of every report anew")


def blank_svg(*_):
    """Empty axes, with what the page reads of a real figure."""
    root = 'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 9" font-family="serif" font-size="1"'
    return f'<svg {root}><clipPath><rect x="1" y="1" width="7" height="7"/></clipPath></svg>'


def remembered_svg(painter, figure, width):
    """Draws each distinct figure once in a session: `render`, `verify` and many tests ask for the same ones again."""
    report = painter._report
    if report.figures.style:
        return DRAW_SVG(painter, figure, width)
    inputs = (figure.draw, figure.name, figure.wide, width, report.language, report.accent)
    key = hashlib.sha256(cloudpickle.dumps(inputs)).digest()
    if key not in DRAWN:
        DRAWN[key] = DRAW_SVG(painter, figure, width)
    return DRAWN[key]


@pytest.fixture(scope="module", autouse=True)
def cheap_figures(request):
    with pytest.MonkeyPatch.context() as patch:
        if not request.config.getoption("--draw-all"):
            patch.setattr(Painter, "_svg", remembered_svg if request.path.parent.name in DRAWS_FIGURES else blank_svg)
        yield


@pytest.fixture
def real_figures(monkeypatch):
    """For a test that reads a figure in a folder whose figures are blank, or that compares two drawings of one."""
    monkeypatch.setattr(Painter, "_svg", DRAW_SVG)


@pytest.fixture
def blank_figures(request, monkeypatch):
    """For a test that looks at no figure, in a folder whose figures are drawn."""
    if not request.config.getoption("--draw-all"):
        monkeypatch.setattr(Painter, "_svg", blank_svg)


@pytest.fixture
def project(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, capsys)


@pytest.fixture(scope="session")
def cluster():
    with _local_cluster(2) as running:
        yield running


@pytest.fixture(params=["memory", "streaming", DASK])
def engine(request):
    address = {"address": request.getfixturevalue("cluster").scheduler_address} if request.param == "dask" else {}
    return {"name": request.param, "batch_rows": 40, **address}


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])

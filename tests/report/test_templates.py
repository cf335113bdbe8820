"""What a user's template can and cannot reach."""

import copy
import dataclasses
import json
import types

import jinja2
import numpy as np
import pytest
from jinja2.sandbox import SecurityError
from markupsafe import Markup
from support import CLEAN, ROOT, sample

from reportgen.commands import pipeline as steps
from reportgen.errors import ReportgenError
from reportgen.i18n import use_language
from reportgen.i18n.translation import gettext
from reportgen.report import formats
from reportgen.report.assembly import RenderContext
from reportgen.report.blocks import Cell
from reportgen.report.names import Advice, MetricValue, Number, variables
from reportgen.report.templating import Sandbox, Templates
from reportgen.results.records import TextFile

MARKER = "marker-4711"
PAGE = "markdown/report.md.j2"
TEXT_FORMATS = ["html", "markdown", "junit", "model-card"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("templates")
    sample(120).to_csv(folder / "data.csv", index=False)
    config = {
        "label": "y",
        "positive": 1,
        "datasets": {"test": str(folder / "data.csv")},
        "models": {"a": "s", "b": "t"},
        "checks": [{"metric": "roc_auc", "min": 0.99}],
    }
    return steps.evaluate(steps.load(config))


@pytest.fixture(scope="module")
def rendering(results):
    return RenderContext(results, Templates())


@pytest.fixture
def fill(project, rendering, monkeypatch):
    monkeypatch.setenv("MARKER", MARKER)

    def fill(template, **context):
        project.write(f"mine/{PAGE}", template)
        templates = Templates(project.folder / "mine")
        return (
            templates.fill(PAGE, rendering.filters, report=rendering.report, results=rendering.plain, **context)
            .decode()
            .strip()
        )

    return fill


@pytest.mark.parametrize("language", ["en", "zh-CN"])
@pytest.mark.parametrize(
    "template",
    [
        '{{ say("{f.__globals__[text].re.enum.sys.modules[os].environ[MARKER]}", f=say) }}',
        '{{ say("{a:{f.__name__}}", a="", f=say) }}',
        '{{ say("{f[config]}", f=results) }}',
        '{{ "{0.__globals__}".format(say) }}',
        '{{ ("{f.__globals__}" | safe).format_map({"f": say}) }}',
        '{{ ("{0.__globals__}" | attr("format"))(say) }}',
        '{{ report.figures[0].caption.replace(" ", "{0.__globals__}").format(say) }}',
        '{{ [say] | map(attribute="__globals__") | first }}',
        "{{ report.figures[0].draw }}",
        "{{ report.figures[0].draw(results) }}",
        "{{ results.config.model_dump() }}",
        "{{ self._TemplateReference__context }}",
        '{% set blocks = [] %}{% import "builtin/markdown/blocks.md.j2" as b with rendering %}{{ b.shown._func }}',
        "{{ lipsum }}",
    ],
)
def test_no_road_leads_to_pythons_objects(fill, template, language):
    with use_language(language), pytest.raises(ReportgenError) as refusal:
        fill(template)
    assert MARKER not in str(refusal.value)


@pytest.mark.parametrize(
    "template",
    [
        "{{ results.clear() }}",
        "{{ dict.clear(results) }}",
        "{{ results.metrics.pop() }}",
        "{{ report.sections.reverse() }}",
        '{% set results.verdict = "pass" %}',
        "{% set results.verdict %}pass{% endset %}",
        "{% for r in [results] %}{% if 0 %}{% elif 1 %}{% set r.verdict %}pass{% endset %}{% endif %}{% endfor %}",
        "{% set report.title %}Other{% endset %}",
        '{{ cell.order.tofile("written") }}',
        '{{ cell.order[...].dump("written") }}',
    ],
)
def test_nothing_can_be_changed_or_written(project, rendering, fill, template):
    before = copy.deepcopy(rendering.plain)
    with pytest.raises(ReportgenError):
        fill(template, cell=Cell("1", order=np.float64(1)))
    assert rendering.plain == before
    assert not (project.folder / "written").exists()


def test_all_that_can_be_reached_is_data_or_a_known_function(results, monkeypatch, blank_figures):
    """Tries every attribute of everything that the formats hand over, and of Jinja's own objects."""
    pending = [np.float64(1), np.int64(1), Markup("a")]
    monkeypatch.setattr(Templates, "fill", lambda _, name, filters, **context: pending.extend(context.values()) or b"")
    formats.write(RenderContext(results, Templates(ROOT / "templates")), TEXT_FORMATS)
    monkeypatch.setattr(Templates, "fill_document", lambda *given: pending.extend(given[-1].values()) or "")
    document = RenderContext(dataclasses.replace(results, texts=[TextFile(file="a.j2", text="")]), Templates())
    document.fill_document("a.j2", None, str)
    pending += [variables(document.view)["metric"]("recall", model="a"), *document.tables]
    sandbox = Sandbox()
    sandbox.globals["say"] = gettext
    pending += sandbox.globals.values()
    sandbox.from_string(
        "{% macro m() %}{{ keep(caller) }}{% endmacro %}{% call m() %}{% endcall %}{% for _ in [1] %}"
        '{{ keep(m, self, self.b, loop, cycler(1), joiner(), namespace(), range(1), {}.items(), [1] | map("abs"),'
        "[[1]] | groupby(0)) }}{% endfor %}{% block b %}{% endblock %}"
    ).render(keep=lambda *objects: pending.extend(objects))

    seen, methods = {}, set()
    while pending:
        found = pending.pop()
        is_leaf = isinstance(found, str | int | float | None)
        key = type(found) if is_leaf else id(found)  # one of each type will do
        if key in seen:
            continue
        seen[key] = found
        if isinstance(found, dict | list | tuple):
            pending += found.values() if isinstance(found, dict) else found
        for name in dir(found):
            value = getattr(found, name, None)
            if not sandbox.is_safe_attribute(found, name, value) or isinstance(value, jinja2.Undefined):
                continue
            if callable(value):
                methods.add(name)
                assert all(not sandbox.is_safe_attribute(value, inner, None) for inner in dir(value))
            else:
                is_plain = isinstance(value, str | int | float | list | tuple | dict | None)
                assert is_plain or dataclasses.is_dataclass(value)
                pending.append(value)

    records = {type(found) for found in seen.values() if dataclasses.is_dataclass(found)}
    assert {record.__module__ for record in records} == {"reportgen.report.blocks", "reportgen.report.names"}
    assert {Number, MetricValue, Advice} <= records
    assert len(records) > 10
    assert not any(isinstance(found, types.ModuleType | jinja2.Environment) for found in seen.values())
    assert methods - set(dir(str)) == {
        *("get", "items", "keys", "values", "copy", "is_integer", "striptags", "unescape"),
        *("cycle", "changed", "next", "reset"),
    }


def test_ordinary_jinja_works(project, fill):
    template = """
        {% set ns = namespace(total=0) %}
        {% for name, model in results.config.models.items() %}{% set ns.total = ns.total + loop.index %}{% endfor %}
        {% set ns.word | upper %}n{% endset %}
        {% from "parts.j2" import twice %}{% import "parts.j2" as parts %}
        {{ ns.word }} {{ ns.total }} {{ "{:.1f}".format(0.25 + 1) }} {{ twice("a") }} {{ parts.twice("b") }}
        {{ (results.metrics | groupby("model"))[1].grouper }} {{ say("{n:count}", n=1234) }} {{ results.get("x", 7) }}
    """
    project.write("mine/parts.j2", "{% macro twice(x) %}{{ x * 2 }}{% endmacro %}")
    assert fill(template).split() == ["N", "3", "1.2", "aa", "bb", "b", "1,234", "7"]


@pytest.mark.parametrize("name", ["link", "linked/secret.txt", "../secret.txt", "builtin/../../secret.txt", "{}"])
def test_no_file_outside_the_folder_is_read(project, fill, name):
    secret = project.write("secret.txt", MARKER)
    project.write("mine/inside.txt", "inside")
    (project.folder / "mine/near").symlink_to("inside.txt")
    (project.folder / "mine/link").symlink_to(secret)
    (project.folder / "mine/linked").symlink_to(project.folder)
    assert fill('{% include "near" %}') == "inside"
    with pytest.raises(ReportgenError):
        fill("{% include file %}", file=name.format(secret))


def test_a_link_in_place_of_a_template_is_refused_before_the_data_is_read(project):
    (project.folder / "mine/html").mkdir(parents=True)
    (project.folder / "mine/html/style.css").symlink_to(project.write("secret.txt", MARKER))
    assert "mine/html/style.css" in project.refusal(name="absent.csv", report={"templates": "mine"})


def test_the_folder_itself_may_be_a_link(project, blank_figures):
    project.write(f"elsewhere/{PAGE}", "{{ results | tojson }}")
    (project.folder / "mine").symlink_to("elsewhere")
    project.configure(CLEAN, report={"templates": "mine", "formats": "markdown"})
    assert project.run().status == 0
    assert json.loads((project.out / "report.md").read_text()) == json.loads((project.out / "results.json").read_text())


@pytest.mark.parametrize("example", ["screening", "digit-tags", "choice"])
def test_our_own_templates_give_the_same_in_the_sandbox(example, blank_figures):
    results = steps.evaluate(steps.load(ROOT / f"configs/{example}.yaml"))
    as_a_users = Templates(ROOT / "templates")
    ours = formats.write(RenderContext(results, Templates()), TEXT_FORMATS)
    assert formats.write(RenderContext(results, as_a_users), TEXT_FORMATS) == ours


def test_a_refused_attribute_is_named():
    with pytest.raises(SecurityError, match="tofile"):
        Sandbox().from_string("{{ x.tofile() }}").render(x=np.float64(1))

"""Every sentence of a report has a translation, and no sentence gets round the catalogue."""

import json
import re
import shutil
import string
from html.parser import HTMLParser

import catalogues
import numpy as np
import pandas as pd
import pytest
from support import ROOT, multiclass_sample, sample, tagged

import reportgen
from reportgen.i18n import LOCALES, use_language
from reportgen.i18n.translation import format_sentence
from reportgen.report.blocks import marked

# What stays in Latin letters: names of people, programs and files, and the keys of the config.
KEPT = re.compile(
    r"^[A-Z][\w ,-]+ \(\d{4}\)\. .+ \d+, \d+–\d+\.$|"  # a reference
    r"`[^`]*`|results\.json|engine\.max_cuts|float64|logit|Top-|(Brier|Kappa|Cohen|Kolmogorov|Smirnov|Wilson|Holm"
    r"|DeLong|Bonferroni|Nadeau|Bengio|Kitagawa|Hand|Till|Jeffreys|Fisher"
    r"|Bell|McCaffrey|McNemar|Bonett|Price|Wald|Van Calster|Vickers|Elkin)"
)


def fields(sentence):
    return {(name, style) for _, name, style, _ in string.Formatter().parse(sentence) if name}


@pytest.mark.parametrize("path", sorted(LOCALES.glob("*.po")), ids=lambda path: path.stem)
def test_the_catalogue_translates_what_the_source_says_and_nothing_else(path):
    messages = {message.id: message for message in catalogues.read(path) if message.id}
    assert set(messages) == set(catalogues.said()), "run scripts/catalogues.py"
    for english, message in messages.items():
        for translation in message.string if message.pluralizable else [message.string]:
            assert translation and not message.fuzzy, english
            assert fields(translation) == fields(english[1] if message.pluralizable else english), english


class Reader(HTMLParser):
    """What a person sees or hears, but for the provenance and the glossary's names, which are the config's words."""

    def __init__(self, page):
        super().__init__()
        self.texts, self._silent = [], False
        self.feed(re.sub(r'<section id="provenance".*?</section>|<code>.*?</code>', "", page, flags=re.S))

    def handle_starttag(self, tag, attributes):
        self._silent = tag in ("script", "style")
        self.texts += [value for name, value in attributes if name in ("aria-label", "alt", "title")]

    def handle_data(self, data):
        if not self._silent:
            self.texts.append(data)


def english_in(folder):
    page = (folder / "report.html").read_text(encoding="utf-8").replace("<wbr>", "")
    assert '<html lang="zh-CN">' in page
    names = {definition["name"] for definition in json.loads((folder / "results.json").read_bytes())["definitions"]}
    return "\n".join(
        {text for text in Reader(page).texts if text not in names and re.search("[a-z]{3}", KEPT.sub("", text))}
    )


def rich_binary(seed):
    frame = sample(900, seed).assign(k=np.arange(900) // 3, x=np.arange(900) % 50, p=lambda rows: rows.t.round())
    frame["s"] = frame.s.where(frame.g != "a", frame.s / (1 + 3 * seed))
    return frame.assign(y=frame.y.where(frame.index > 0), p=frame.p.astype(int).where(frame.index > 9))


@pytest.mark.integration
def test_an_audit_with_all_options_holds_no_english(project):
    project.write("a.csv", rich_binary(0))
    settings = {
        "title": "审计",
        "datasets": {"甲": "a.csv", "乙": "data.csv"},
        "reference": "甲",
        "models": {"一": "s", "二": "t", "三": {"prediction": "p", "abstain": "rest"}},
        "thresholds": [0.5, {"name": "规则", "maximize": "f1", "chosen_on": "甲"}, {"name": "队列", "top": 50}],
        "slices": [{"column": "g", "calibration": True}, {"column": "x", "bins": [10]}],
        "checks": [
            {"metric": "recall", "min": 0.9, "per": "g", "at": 0.5, "model": "一"},
            {"metric": "recall", "across": "g", "min_ratio": 0.99, "max_difference": 0, "confident": True},
            {"metric": "auc", "versus": "previous", "min": 0},
            {"metric": "auc", "versus": "baseline", "min": 0.5, "model": "二", "severity": "warn"},
        ],
        "model_card": {"intended_use": "示例", "limitations": "无", "owner": "团队"},
        "report": {"language": "zh-CN", "formats": ["html"], "sign_off": True},
    }
    settings |= {"missing": "drop", "cluster": "k", "weight": "w", "history": "past", "find_slices": ["g", "x"]}
    settings |= {"costs": {"fp": 1, "fn": "x"}, "max_fpr": 0.1, "prevalences": 0.02, "worst_errors": 2, "betas": 2}
    project.configure(rich_binary(0), **settings)
    assert project.run("--format", "json").status == 1  # the earlier run in the history
    project.configure(rich_binary(1), **settings)
    assert project.run().status == 1
    assert not english_in(project.out)
    assert "cases" in json.dumps(project.results()["findings"])  # results.json stays English


TAGS = ["猫", "狗", "鱼"]
OTHERS = {
    "one model": (sample(60), {}),
    "classes": (multiclass_sample(), {"classes": [0, 1, 2, 3], "models": {"m": {"scores": "p{class}"}}, "slices": "g"}),
    "tags": (
        tagged(tags=TAGS),
        {"label": None, "positive": None, "multilabel": TAGS, "models": {"m": {"scores": "p_{class}"}}},
    ),
    "folds": (
        pd.concat([sample().assign(r=r, f=np.arange(400) % 4) for r in (1, 2)]),
        {"folds": {"fold": "f", "repeat": "r"}, "models": {"m": "s", "u": {"score": "t", "scale": "logit"}}},
    ),
}


@pytest.mark.parametrize(("frame", "settings"), OTHERS.values(), ids=OTHERS)
def test_other_jobs_hold_no_english(project, frame, settings):
    report = {"language": "zh_cn", "formats": ["html"]}
    project.configure(frame, title="报告", datasets={"甲": "data.csv"}, report=report, **settings)
    assert project.run().status == 0
    assert not english_in(project.out)


def test_stored_results_are_worded_again(project):
    project.configure(sample(40), datasets={"甲": "data.csv"}, thresholds=1, report={"formats": []})
    project.run()
    outcome = project.cli("render", project.out, "--set", "report.language=zh-CN", "--format", "html")
    assert outcome.status == 0
    assert not english_in(project.out)
    assert "没有样本被判为正类" in (project.out / "report.html").read_text(encoding="utf-8")


def test_results_of_the_first_release_render_in_chinese(project):
    shutil.copytree(ROOT / "tests/stored/reports-1.0/binary", project.folder / "old")
    project.cli("render", "old/out", "-o", project.out, "--set", "report.language=zh-CN", "--format", "markdown")
    page = (project.out / "report.md").read_text(encoding="utf-8")
    assert all(term in page for term in ("混淆矩阵", "精确率", "召回率")) and "Precision" not in page


def chinese_markdown(project, frame, **settings):
    project.configure(frame, report={"language": "zh-CN", "formats": ["markdown"]}, **settings)
    assert project.run().status < 2
    return (project.out / "report.md").read_text(encoding="utf-8")


def test_a_change_of_task_names_the_tasks_in_chinese(project, blank_figures):
    frame = sample()
    settings = {"models": {"m": {"prediction": "y"}}, "history": "past"}
    chinese_markdown(project, frame, **settings)
    assert "在二分类与多分类之间" in chinese_markdown(project, frame, classes="auto", **settings)


def test_the_table_of_checks_has_its_statuses_in_chinese(project, blank_figures):
    page = chinese_markdown(project, sample(), checks=[{"metric": "roc_auc", "min": 0.1}])
    assert "| 通过 |" in page and "| pass |" not in page


# Word-for-word English, and second names for what has one: 分组, 假阳性, 正样本, ID.
BANNED = re.compile("切片|[真假][正负]例|正例|编号|这么大的差距|在那里|它在|阈值[为取] ?[≥≤]|[\u4e00-\u9fff][,;:?!]")


def test_the_chinese_catalogue_has_no_banned_wording():
    messages = [message for message in catalogues.read(LOCALES / "zh-CN.po") if message.id]
    texts = [message.string[0] if message.pluralizable else message.string for message in messages]
    assert [text for text in texts if BANNED.search(text)] == []


def test_the_first_page_has_no_banned_wording_once_assembled(project, blank_figures):
    checks = [{"metric": "recall", "min": 0.99, "per": "g"}]
    page = chinese_markdown(project, sample(), slices="g", checks=checks)
    first_page = page.split("\n## ")[1]
    assert "阈值取 0.5 时" in first_page and "“g = a”分组" in first_page
    assert not BANNED.findall(first_page)


@pytest.mark.parametrize("call", ["metric(name)", "table(name)", "section(name)", "table('confusion', at=name)"])
def test_an_error_in_a_template_has_english_punctuation(project, call):
    project.write("a.txt.j2", "{% set name = 'nothing' %}{{ " + call + " }}")
    project.configure(sample(60), report={"language": "zh-CN", "formats": "json", "documents": ["a.txt.j2"]})
    outcome = project.run()
    assert outcome.status == 2
    assert "'nothing'" in outcome.err and not re.search("[“、\u4e00-\u9fff]", outcome.err)


def test_errors_stay_english_and_an_unknown_language_is_refused(project, blank_figures):
    reportgen.run(
        project.configure(sample(), report={"language": "zh-CN", "formats": ["markdown"]}), project.folder / "a"
    )
    assert "there is no language 'fr'. Choose from: en, zh-CN" in project.refusal(report={"language": "fr"})


@pytest.mark.parametrize(
    ("sentence", "value", "expected"),
    [
        ("就{x}而言", "ROC AUC", "就 ROC AUC 而言"),
        ("就{x}而言", "召回率", "就召回率而言"),
        ("就{x}而言", "F1（宏平均）", "就 F1（宏平均）而言"),  # noqa: RUF001
        ("就{x}而言", "召回率 [甲]", "就召回率 [甲] 而言"),
        ("变化{x}", "−0.1", "变化 −0.1"),
        ("按 {x} 划分", "纹理", "按纹理划分"),
        ("按 {x} 划分", "g", "按 g 划分"),
        ("按 {x} 划分", "甲 乙b", "按甲 乙b 划分"),
        ("与 {x} 相比", marked("旧模型"), f"与{marked('旧模型')}相比"),
    ],
)
def test_chinese_has_spaces_around_latin_values_only(sentence, value, expected):
    with use_language("zh-CN"):
        assert format_sentence(sentence, {"x": value}) == expected

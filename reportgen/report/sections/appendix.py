"""The closing sections: every metric, the model card's text, methods, glossary, provenance and sign-off."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from reportgen.i18n.text import number_text, point_label
from reportgen.i18n.translation import gettext, gettext_noop, labelled, listing_with_and, ngettext, phrases, sentences
from reportgen.report.blocks import Block, Cell, Collapsible, Grid, Heading, Item, Items, Table, Text, of_dataset
from reportgen.report.view import MODELS_SIDE_BY_SIDE, View, in_dataset, in_tables, omission_note
from reportgen.results.matching import precedes
from reportgen.results.records import Input

_MOST_MODELS_IN_GRID = 2  # with more, two tables do not fit side by side
_BETTER = {"higher": gettext_noop("Higher is better."), "lower": gettext_noop("Lower is better.")}
_MOST_ROWS = 300
_INPUTS_IN_VIEW = 6
_WHY_SKIPPED = {
    "hidden": gettext_noop("It is hidden, or in a hidden folder."),
    "ending": gettext_noop("Its ending is not that of a data file."),
    "link": gettext_noop("It is a link to a file that was read."),
}

# By how the `method` of a record starts.
_INTERVALS = {
    "wilson": gettext_noop("Wilson's for proportions"),
    "delong": gettext_noop("DeLong's for AUC"),
    "bin-simulation": gettext_noop("simulated for calibration error"),
    "influence": gettext_noop("from influence functions for the rest"),
}
_TESTS = {
    "delong": gettext_noop("DeLong's for AUC"),
    "mcnemar": gettext_noop("McNemar's exact one for proportions (with Bonett and Price's interval)"),
    "paired-influence": gettext_noop("Wald's on influence functions for the rest"),
}
_OF_DEPENDENT_ROWS = {  # by sampling
    "clustered": gettext_noop(
        "Intervals are at {level}. They and all tests take whole clusters as independent, with Bell and McCaffrey's"
        " HC2 correction and Student's t."
    ),
    "cross-validated": gettext_noop(
        "Intervals are at {level}. They and all tests use Nadeau and Bengio's correction for cross-validation, with a"
        " floor from the variance of the pooled cases. An interval holds both the mean of the folds and the pooled"
        " value."
    ),
}
_OF_FOLDS_BEFORE_1_3 = gettext_noop(
    "Intervals are at {level}. They and all tests use Nadeau and Bengio's correction for cross-validation. For a"
    " model that changes much with its training cases, such as nearest neighbours, they are still too narrow."
)

# By a name that the text uses. It stays in Latin letters in every language.
_REFERENCES = {
    "McCaffrey": "Bell RM, McCaffrey DF (2002). Bias reduction in standard errors for linear regression with"
    " multi-stage samples. Survey Methodology 28, 169–181.",
    "Bonett": "Bonett DG, Price RM (2012). Adjusted Wald confidence interval for a difference of binomial proportions"
    " based on paired data. Journal of Educational and Behavioral Statistics 37, 479–488.",
    "DeLong": "DeLong ER, DeLong DM, Clarke-Pearson DL (1988). Comparing the areas under two or more correlated"
    " receiver operating characteristic curves: a nonparametric approach. Biometrics 44, 837–845.",
    "Holm": "Holm S (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of"
    " Statistics 6, 65–70.",
    "Kitagawa": "Kitagawa EM (1955). Components of a difference between two rates. Journal of the American"
    " Statistical Association 50, 1168–1194.",
    "McNemar": "McNemar Q (1947). Note on the sampling error of the difference between correlated proportions or"
    " percentages. Psychometrika 12, 153–157.",
    "Nadeau": "Nadeau C, Bengio Y (2003). Inference for the generalization error. Machine Learning 52, 239–281.",
    "Van Calster": "Van Calster B, Nieboer D, Vergouwe Y, De Cock B, Pencina MJ, Steyerberg EW (2016). A calibration"
    " hierarchy for risk models was defined: from utopia to empirical data. Journal of Clinical Epidemiology 74,"
    " 167–176.",
    "Vickers": "Vickers AJ, Elkin EB (2006). Decision curve analysis: a novel method for evaluating prediction models."
    " Medical Decision Making 26, 565–574.",
    "Wilson": "Wilson EB (1927). Probable inference, the law of succession, and statistical inference. Journal of the"
    " American Statistical Association 22, 209–212.",
}


def metrics_section(view: View) -> Iterator[Block]:
    for dataset in view.summaries:
        tables = of_dataset(dataset, list(whole_tables(view, dataset, MODELS_SIDE_BY_SIDE)))
        blocks = [Grid(tables)] if len(view.models) <= _MOST_MODELS_IN_GRID else tables
        yield Collapsible(gettext("Every metric on {dataset}", dataset=dataset), blocks, dataset=dataset)


def whole_tables(view: View, dataset: str, most_models: int | None = None) -> Iterator[Table]:
    """For each operating point, a row for each metric and average, and a column for each model."""
    by_point = defaultdict(list)
    for record in in_dataset(view.results.metrics, dataset):
        is_shown = record.average in (None, "macro") or not view.definitions[record.metric].at_point
        if is_shown and not record.slice and record.class_ is None:
            by_point[record.operating_point].append(record)
    for point, records in by_point.items():
        record_of = {(record.metric, record.average, record.model): record for record in records}
        models = sorted({record.model for record in records}, key=view.series)
        where = gettext("At {point}", point=point_label(point)) if point else gettext("Without a threshold")
        for shown in in_tables(models, most_models or len(models)):
            rows = []
            for metric, average in dict.fromkeys((record.metric, record.average) for record in records):
                values = [view.cell(record_of.get((metric, average, model))) for model in shown]
                rows.append([Cell(view.title(metric, average)), *values])
            caption, header = view.caption(where, dataset), [gettext("Metric"), *shown]
            yield Table(caption, header, rows, note=view.interval_note, topic="metrics", about={"at": point or ""})


def about_section(view: View) -> Iterator[Block]:
    card = view.config.model_card
    yield from _paragraphs(card.intended_use)
    if card.limitations:
        yield Heading(gettext("Limitations"))
        yield from _paragraphs(card.limitations)
    owner = gettext("Owner: {name}.", name=card.owner) if card.owner else ""
    reviewers = gettext("Reviewers: {names:names}.", names=card.reviewers) if card.reviewers else ""
    if owner or reviewers:
        yield Text(sentences(owner, reviewers))


def _paragraphs(text: str | None) -> list[Text]:
    return [Text(paragraph.strip()) for paragraph in (text or "").split("\n\n") if paragraph.strip()]


def methods_section(view: View) -> Iterator[Block]:
    paragraphs = [sentences(*_conventions(view)), sentences(*_of_probabilities(view))]
    if view.config.intervals.enabled:
        paragraphs += [*_intervals(view), sentences(*_tests(view))]
    yield Items([Item(paragraph) for paragraph in paragraphs if paragraph])
    cited = [reference for name, reference in _REFERENCES.items() if any(name in text for text in paragraphs)]
    yield Collapsible(gettext("References"), [Items([Item(reference) for reference in cited])])


def _of_probabilities(view: View) -> Iterator[str]:
    results = view.results
    measured = {record.metric for record in results.metrics if record.value is not None}
    if measured & {"calibration_slope", "calibration_intercept"}:
        yield gettext(
            "The calibration slope is from a logistic regression on the logit of the probability, and the intercept"
            " from one with the slope held at 1 (Van Calster et al.)."
        )
    if any(record.curve for record in results.calibration):
        yield gettext("The calibration curve is a restricted cubic spline, or with few cases a line, in that logit.")
    if "ece" in measured:
        yield gettext("Calibration error uses ten equal bins.")
    if "net_benefit" in measured:
        yield gettext("Net benefit at a threshold t is (TP − FP × t / (1 − t)) / N (Vickers and Elkin).")


def _used(descriptions: dict[str, str], methods: set[str | None]) -> list[str]:
    starts = [start for start in descriptions if any(method and method.startswith(start) for method in methods)]
    return [gettext(descriptions[start]) for start in starts]


def _conventions(view: View) -> Iterator[str]:
    results = view.results
    if results.sweeps or (view.has_tags and results.curves):
        yield gettext("A case is flagged when its score reaches the threshold. Average precision is the step sum.")
    yield gettext("A value that cannot be computed is shown as undefined, never as 0.")
    if any(dataset.weighted for dataset in results.datasets):
        yield gettext("Rates use the sampling weights, and intervals allow for how unequal they are.")
    if results.abstentions:
        yield gettext(
            "An abstention is a wrong answer that names no class: it lowers {accuracy} and {recall}, and not"
            " {precision}.",
            **{name: view.word(name) for name in ("accuracy", "recall", "precision")},
        )
    if results.abstentions and view.config.binary:
        yield gettext(
            "FN includes the positive cases without an answer. Negative ones are neither TN nor FP, but count in N."
        )
    if any(dataset.folds for dataset in results.datasets):
        yield gettext(
            "Curves and counts pool the folds, so a rate worked out from them can differ from the mean over the folds."
        )


def _intervals(view: View) -> Iterator[str]:
    datasets, release = view.results.datasets, view.results.provenance.versions.get("reportgen", "")
    for sampling in dict.fromkeys(dataset.sampling for dataset in datasets):
        names = [dataset.name for dataset in datasets if dataset.sampling == sampling]
        if sampling == "independent":
            text = _of_independent_rows(view, names)
        elif sampling == "cross-validated" and precedes(release, "1.3.0"):
            text = gettext(_OF_FOLDS_BEFORE_1_3, level=view.level)
        else:
            text = gettext(_OF_DEPENDENT_ROWS[sampling], level=view.level)
        if len(names) == len(datasets):
            yield text
        elif text:
            yield labelled(gettext("On {datasets:listed}", datasets=names), text)


def _of_independent_rows(view: View, datasets: list[str]) -> str:
    methods = {record.method for record in view.results.metrics if record.dataset in datasets}
    if not (used := _used(_INTERVALS, methods)):
        return ""
    return sentences(
        gettext("Intervals are at {level}: {methods}.", level=view.level, methods=listing_with_and(used)),
        gettext("Some are score intervals, which allow for small samples.") if "influence-score" in methods else "",
        gettext("They assume independent rows, and are too narrow if one person or device gives several."),
    )


def _tests(view: View) -> Iterator[str]:
    results = view.results
    if results.comparisons:
        yield gettext(
            "Models are compared by paired tests on the same cases, with Holm's adjustment over the challengers."
        )
    if used := _used(_TESTS, {record.method for record in results.comparisons}):
        yield gettext("The tests are {methods}.", methods=listing_with_and(used))
    if any(entry.tested and entry.rank != 1 for entry in results.ranking):
        yield gettext(
            "A model is ruled out as the best if another beats it, after a Bonferroni adjustment over its rivals."
        )
    if any(change.p_adjusted is not None for change in results.changes):
        yield gettext("Changes are tested as between independent samples, with Holm's adjustment.")
    if results.explanations:
        yield gettext("The change of a rate is split into mix and within-slice parts by Kitagawa's method.")
    if results.slices or results.slice_searches:
        yield gettext("A slice is called worse than the rest only after a Bonferroni adjustment over the whole report.")
    if results.comparisons or results.changes:
        yield gettext("Intervals are not adjusted.")


def glossary_section(view: View) -> Iterator[Block]:
    rows = []
    for name in dict.fromkeys(record.metric for record in view.results.metrics if record.value is not None):
        metric = view.definitions[name]
        meaning = sentences(metric.meaning, gettext(_BETTER[metric.better]) if metric.better else "")
        rows.append([Cell(metric.title, metric.name), Cell(meaning), Cell(metric.formula)])
    caption = gettext("TP, FP, FN and TN are the true and false positives and negatives, and N is their sum")
    header = [gettext("Metric"), gettext("Meaning"), gettext("Formula")]
    table = Table(caption, header, rows, labels=3, style="prose", topic="glossary")
    yield Collapsible(gettext("What each metric means"), [table])


def provenance_section(view: View) -> Iterator[Block]:
    source = view.results.provenance
    versions = ", ".join(f"{name} {version}" for name, version in source.versions.items())
    made = {"time": source.created, "engine": source.engine, "versions": versions}
    yield Text(gettext("Made at {time} by the {engine} engine, with {versions}.", **made), "aside")
    yield Text(gettext("The SHA-256 of its results.json is {digest}.", digest=view.digest), "aside")
    rows = [_input_row(item) for item in source.inputs]
    inputs = _capped_table("inputs", gettext("Inputs"), [gettext("Input"), "SHA-256"], rows)
    yield inputs if len(source.inputs) <= _INPUTS_IN_VIEW else Collapsible(gettext("Inputs"), [inputs])
    rows = [[Cell(name), Cell(digest)] for name, digest in source.parents.items()]
    yield _capped_table("parents", gettext("Files that the config extends"), [gettext("File"), "SHA-256"], rows)
    rows = [[Cell(file.name, file.dataset), Cell(gettext(_WHY_SKIPPED[file.reason]))] for file in source.skipped]
    yield _capped_table("passed-over", gettext("Files passed over"), [gettext("File"), gettext("Why")], rows)
    rows = [[Cell(key), Cell(_as_written(value))] for key, value in _settings(view)]
    caption = gettext("The settings that differ from the defaults")
    yield Collapsible(gettext("Config"), [_capped_table("config", caption, [gettext("Key"), gettext("Value")], rows)])


def _capped_table(topic: str, caption: str, header: list[str], rows: list[list[Cell]]) -> Table:
    note = omission_note(len(rows), _MOST_ROWS)
    return Table(caption, header, rows[:_MOST_ROWS], labels=2, note=note, style="prose", topic=topic)


def _input_row(item: Input) -> list[Cell]:
    details = [item.dataset, "" if item.bytes is None else gettext("{count:count} bytes", count=item.bytes)]
    for sheet in item.sheets:
        details.append(gettext("sheet “{name}”", name=sheet.name))
        if empty := sheet.empty_rows:
            passed = ngettext("{count:count} empty row passed over", "{count:count} empty rows passed over", empty)
            details.append(passed)
    digest = item.sha256 or gettext("checksum of rows {checksum}", checksum=item.checksum)
    return [Cell(item.name, phrases(*details)), Cell(digest)]


def _as_written(value: Any) -> str:
    """A config value on one line, as in a YAML file."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_as_written(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        items = ", ".join(_as_written(item) for item in value)
        return items if len(value) == 1 else f"[{items}]"
    if isinstance(value, float):
        return number_text(value)
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)


def _settings(view: View) -> Iterator[tuple[str, Any]]:
    """The dotted keys that the user set, at most two levels deep, each with its value."""
    shown_elsewhere = {"model_card", "description"}
    settings = view.config.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude=shown_elsewhere)
    for section in settings.get("report", {}).get("sections", ()):
        if isinstance(section, dict):
            section.pop("text", None)  # the report shows it already
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{name}", item) for name, item in value.items())
        elif isinstance(value, list) and any(isinstance(item, (dict, list)) for item in value):
            yield from ((f"{key}.{index}", item) for index, item in enumerate(value))
        else:
            yield key, value


def sign_off_section(view: View) -> Iterator[Block]:
    if view.config.report.sign_off:
        card = view.config.model_card
        people = [(gettext("Owner"), card.owner), *((gettext("Reviewer"), name) for name in card.reviewers or [""])]
        rows = [[Cell(role), Cell(name or ""), Cell(""), Cell("")] for role, name in people]
        caption = gettext("Signed after reading this report")
        header = [gettext("Role"), gettext("Name"), gettext("Date"), gettext("Signature")]
        yield Table(caption, header, rows, labels=4, style="form", topic="sign-off")

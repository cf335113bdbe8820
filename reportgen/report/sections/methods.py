"""The section Methods: what this run used, and where each method is published."""

from collections.abc import Iterator

from reportgen.i18n.translation import gettext, gettext_noop, labelled, listing_with_and, sentences
from reportgen.report.blocks import Block, Collapsible, Item, Items
from reportgen.report.view import View
from reportgen.results.matching import precedes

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
_OF_CLUSTERS = gettext_noop(
    "Intervals are at {level}. They and all tests take whole clusters as independent, with Bell and McCaffrey's"
    " HC2 correction and Student's t."
)
_OF_FOLDS = gettext_noop(
    "Intervals are at {level}. They and all tests use Nadeau and Bengio's correction for cross-validation, with a"
    " floor from the variance of the pooled cases. An interval holds both the mean of the folds and the pooled value."
)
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
    datasets = view.results.datasets
    of_rows = [dataset.name for dataset in datasets if not (dataset.clusters or dataset.folds)]
    methods = {record.method for record in view.results.metrics if record.dataset in of_rows}
    independent = ""
    if used := _used(_INTERVALS, methods):
        independent = sentences(
            gettext("Intervals are at {level}: {methods}.", level=view.level, methods=listing_with_and(used)),
            gettext("Some are score intervals, which allow for small samples.") if "influence-score" in methods else "",
            gettext("They assume independent rows, and are too narrow if one person or device gives several."),
        )
    release = view.results.provenance.versions.get("reportgen", "")
    of_folds = _OF_FOLDS_BEFORE_1_3 if precedes(release, "1.3.0") else _OF_FOLDS
    by_sampling = [
        (independent, of_rows),
        (gettext(_OF_CLUSTERS, level=view.level), [dataset.name for dataset in datasets if dataset.clusters]),
        (gettext(of_folds, level=view.level), [dataset.name for dataset in datasets if dataset.folds]),
    ]
    for text, names in by_sampling:
        if len(names) == len(datasets):
            yield text
        elif names and text:
            yield labelled(gettext("On {datasets:listed}", datasets=names), text)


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

"""The ranking of the models on each dataset, and the model to take. No baseline has a say in a ranking."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial

from reportgen.analysis.findings import overfitted
from reportgen.analysis.operating_points import ChosenThresholds
from reportgen.config import scope
from reportgen.config.fields import ARGMAX, PREDICTION
from reportgen.engine.sampling import ModelEstimates
from reportgen.i18n.translation import Message
from reportgen.metrics.metric import Key
from reportgen.results.lookup import gain_by_abstaining, title_at_point, title_in_sentence
from reportgen.results.records import Comparison, Decision, Evaluation, Finding, MetricRecord, ModelRank, Recommendation
from reportgen.stats.arrays import ROUNDING
from reportgen.stats.intervals import Interval, z_score
from reportgen.stats.significance import TestResult

_POWER = 0.8

_Test = Callable[[frozenset[str]], TestResult]  # of two models, two-sided


class _Leaderboard:
    """The models of one dataset on one metric, each at its deciding point in `points`."""

    def __init__(self, results: Evaluation, dataset: str, key: Key, points: Mapping[str, str], test: _Test) -> None:
        self._results, self._key, self._metric, self._test = results, key, results.config.metric(key.metric), test
        self._records: dict[str, MetricRecord] = {}
        self._spared: dict[str, float] = {}  # by model, what the cases on which it abstains could cost it
        for record in results.metrics:
            is_overall = record.dataset == dataset and not record.slice and record.class_ is None
            if not is_overall or (self._metric.at_point and record.operating_point != points.get(record.model)):
                continue
            if (record.metric, record.average) == (key.metric, key.average):
                self._records[record.model] = record
            elif record.metric == "coverage":
                self._spared[record.model] = gain_by_abstaining(results, key.metric, record)
        self._values = {model: record.value for model, record in self._records.items() if record.value is not None}
        self.entries = {}
        for model in results.config.models_of(dataset):
            self.entries[model] = ModelRank(
                dataset=dataset,
                model=model,
                metric=key.metric,
                average=key.average,
                operating_point=self._records[model].operating_point if model in self._records else None,
                value=self._values.get(model),
            )

    def ranking(self, cases: int, *, by_fold: bool = False) -> list[ModelRank]:
        """The models from the best down, and last those without a rank."""
        for model, entry in self.entries.items():
            entry.note = self._why_unranked(model)
        ranked = [model for model in self.entries if model in self._values and not self.entries[model].note]
        ranks = {model: 1 + sum(self._lead(other, model) > 0 for other in ranked) for model in ranked}
        ranked.sort(key=lambda model: ranks[model])
        # Bonferroni over the other models. Of two models, the test is the usual two-sided one.
        alpha = (1 - self._results.config.intervals.level) / max(len(ranked) - 1, 2)
        two_sided_alpha = (1 - self._results.config.intervals.level) / max(len(ranked) - 1, 1) / 2
        for model in ranked:
            entry = self.entries[model]
            entry.rank, entry.tested = ranks[model], True
            for other in (other for other in ranked if other != model and ranks[other] <= ranks[model]):
                p_value = self._p_of_lead(other, model)
                if p_value is None:
                    entry.tested = False
                elif p_value < two_sided_alpha:
                    entry.beaten_by, entry.narrowly = other, False
                    break
                elif p_value < alpha and entry.beaten_by is None:
                    entry.beaten_by, entry.narrowly = other, True
            entry.could_be_best = entry.beaten_by is None
            if entry.could_be_best and entry.rank > 1:
                entry.cases_needed = self._cases_needed(ranked[0], model, alpha, cases, by_fold=by_fold)
        return sorted(self.entries.values(), key=lambda entry: entry.rank or math.inf)

    def loss(self, model: str, ranked: list[str], alpha: float) -> Message | None:
        """The model's loss on this metric to the best-ranked of the models that clearly beat it, if any does."""
        for other in ranked if model in self._values else ():
            if other not in self._values or self._lead(other, model) <= 0:
                continue
            own, theirs = self._records[model], self._records[other]
            p_value = self._p_of_lead(other, model) if theirs.left_out == own.left_out else None
            if p_value is not None and p_value < alpha:
                metric = title_in_sentence(self._results, self._key.metric, self._key.average)
                values = {"metric": metric, "rival": other, "value": own.value, "theirs": theirs.value}
                if own.operating_point in (None, PREDICTION, ARGMAX):
                    return Message("loss", **values)
                return Message("loss_at", point=own.operating_point, **values)
        return None

    def _why_unranked(self, model: str) -> str | None:
        config, record = self._results.config, self._records.get(model)
        if record is None:
            if missing := scope.missing_for(self._metric, config, model):
                return scope.MODEL_WITHOUT[missing]
            return Message("model_without_point", point=str(config.decide.at))
        if record.value is None:
            return record.undefined
        # An average that leaves out a hard class would be flattered.
        others = [set(self._records[other].left_out) for other in self._values]
        covered = [name for name in record.left_out if any(name not in left_out for left_out in others)]
        return Message("covers_fewer_classes", classes=covered) if covered else None

    def _lead(self, model: str, other: str) -> float:
        """How much better `model` is. It is 0 within rounding, so that every engine finds the same ties."""
        ours, theirs = self._values[model], self._values[other]
        if math.isclose(ours, theirs, rel_tol=ROUNDING, abs_tol=1e-15):
            return 0.0
        return theirs - ours if self._metric.better == "lower" else ours - theirs

    def _p_of_lead(self, model: str, other: str) -> float | None:
        """The one-sided p-value for a `model` that is ahead.

        A lead proves nothing within the error of an approximate value, or if answering fewer cases could explain it.
        """
        p_value = self._test(frozenset((model, other))).p_value
        if p_value is None:
            return None
        error = sum(self._records[one].error_bound or 0 for one in (model, other))
        error += max(self._spared.get(model, 0) - self._spared.get(other, 0), 0)
        return p_value / 2 if self._lead(model, other) > error else 1.0

    def _cases_needed(self, first: str, model: str, alpha: float, cases: int, *, by_fold: bool) -> int | None:
        """The cases that would show a difference as large as it looks. A standard error falls with their root."""
        interval = self._test(frozenset((first, model))).interval
        if not interval.se:
            return None
        degrees = interval.df if by_fold else None  # more cases come in more clusters, but in the same number of folds
        critical, margin = z_score(1 - 2 * alpha, degrees), z_score(2 * _POWER - 1, degrees)
        seen = min(self._lead(first, model) / interval.se, critical)  # an exact test may need more than this says
        return round(float(f"{cases * ((critical + margin) / seen) ** 2:.2g}"))


def add_ranking(results: Evaluation, models: Sequence[ModelEstimates]) -> None:
    """Adds the ranking of a dataset's models, and where the first is worse. Their metrics must be in `results`."""
    dataset_stats = models[0].dataset_stats
    dataset, dataset_plan = dataset_stats.dataset, dataset_stats.dataset_plan
    points = {model: point.name for model, point in dataset_plan.deciding_points.items()}

    @cache
    def test(key: Key, pair: frozenset[str]) -> TestResult:
        """The same test as against the baseline. The sums of a pair are kept with its earlier model."""
        ours, theirs = (estimates for estimates in models if estimates.model.name in pair)
        pairing = dataset_plan.ranking_pairing(ours.model.name, theirs.model.name, key)
        return ours.sampling.compare(ours, theirs, pairing, key)

    keys = dataset_stats.plan.ranking_keys[dataset]
    boards = [_Leaderboard(results, dataset, key, points, partial(test, key)) for key in (keys.deciding, *keys.others)]
    ranking = boards[0].ranking(models[0].size, by_fold=dataset_stats.cross_validation is not None)
    results.ranking += ranking
    if losses := _mark_losses(results, ranking, boards[1:]):
        first = ranking[0]
        metric = title_at_point(results, first.metric, first.average, first.operating_point)
        message = Message("winner_worse_elsewhere", model=first.model, metric=metric, losses=losses)
        results.findings.insert(0, Finding(code=message.code, dataset=dataset, model=first.model, message=message))


def _mark_losses(results: Evaluation, ranking: list[ModelRank], boards: list[_Leaderboard]) -> list[Message]:
    """Marks the possibly best models that a rival clearly beats on one of `boards`. Gives the losses of the first."""
    ranked = [entry.model for entry in ranking if entry.rank]
    if len(ranked) < 2 or not boards:
        return []
    # Two-sided, with Bonferroni over the other models and the metrics.
    alpha = (1 - results.config.intervals.level) / (2 * (len(ranked) - 1) * len(boards))
    for entry in ranking:
        if entry.could_be_best:
            entry.worse_elsewhere = any(board.loss(entry.model, ranked, alpha) for board in boards)
    return [loss for board in boards if (loss := board.loss(ranked[0], ranked, alpha))]


def decide(results: Evaluation) -> None:
    """Judges which model is better, which dataset decides, and which model to take.

    It reads the records alone, so it also serves results that were stored without these judgements.
    """
    config, better = results.config, {definition.name: definition.better for definition in results.definitions}
    for c in results.comparisons:
        if better[c.metric] is None or c.difference is None or c.p_adjusted is None:
            c.outcome = "untested"
        elif c.p_adjusted >= 1 - config.intervals.level:
            c.outcome = "unclear"
        else:
            c.outcome = "better" if (c.difference > 0) == (better[c.metric] == "higher") else "worse"
    # A model's main point is the one that `decide` names or else the first, a defined one if any is.
    asked_for = scope.points_asked_for(config)
    for model in config.models:
        if points := [point for point in results.operating_points if point.model == model]:
            min(points, key=lambda point: (bool(point.undefined), point.name != asked_for.get(point.model))).main = True

    primary, chosen_thresholds = scope.deciding_dataset(config), ChosenThresholds(results)
    for dataset in results.labelled_datasets:
        ranking = [entry for entry in results.ranking if entry.dataset == dataset.name]
        ranks = _ranks(results, dataset.name)
        for comparison in _deciding_comparisons(results, ranking):
            comparison.decides = True
            if _is_borderline(comparison, ranks):
                comparison.outcome = "borderline"
        contenders = [model for model, entry in ranks.items() if entry.could_be_best]
        decision = Decision(
            dataset=dataset.name,
            metric=ranking[0].metric,
            order=[entry.model for entry in ranking],
            leader=contenders[0] if len(contenders) == 1 and len(ranks) > 1 else None,
            primary=dataset.name == primary,
            disagrees=_reversal(results, primary, dataset.name) is not None,
            thresholds_chosen_here=any(
                chosen_thresholds.why_too_narrow(s.dataset, s.model, s.operating_point) for s in ranks.values()
            ),
        )
        results.decisions.append(decision)
    if len(config.models) > 1 and results.decisions:
        results.recommendations.append(_recommendation(results, primary))


def add_dataset_findings(results: Evaluation) -> None:
    """Adds the warnings that come of setting one dataset against another, and allows for the datasets' roles."""
    deciding, training = scope.deciding_dataset(results.config), results.config.datasets_with_role("train")
    found = list(_disagreements(results, deciding))
    for dataset in training:
        found += overfitted(results, dataset)
    results.findings = found + results.findings
    for finding in results.findings:
        if finding.code == "perfect_model" and finding.dataset in training and finding.dataset != deciding:
            finding.level = "note"  # there it is no sign of a leak


def decide_stored(results: Evaluation) -> None:
    """Judges results that an earlier release stored without a recommendation, as far as their tests allow.

    Their comparisons test each model only against the baseline. Release 1.0 stored no ranking either.
    """
    config, primary = results.config, scope.deciding_dataset(results.config)

    def board(dataset: str, key: Key) -> _Leaderboard:
        defined = {}
        for model in config.models_of(dataset):
            defined[model] = {one.name: not one.undefined for one in results.operating_points if one.model == model}
        points = scope.deciding_points(scope.points_asked_for(config), defined)
        tests: dict[frozenset[str], TestResult] = defaultdict(TestResult)  # most pairs were not tested
        board = _Leaderboard(results, dataset, key, points, tests.__getitem__)
        for c in _deciding_comparisons(results, list(board.entries.values())):
            tests[frozenset((c.model, c.baseline))] = TestResult(Interval(c.se), c.p_value)
        return board

    if not results.decisions:
        for dataset in results.labelled_datasets:
            results.ranking += board(dataset.name, scope.deciding_key(config, dataset.name)).ranking(dataset.size)
    ranks = _ranks(results, primary)
    _mark_losses(results, list(ranks.values()), [board(primary, key) for key in scope.headline_keys(config, primary)])
    for finding in results.findings:  # it rests on tests that were not stored
        if finding.code == "winner_worse_elsewhere" and finding.dataset == primary and finding.model in ranks:
            ranks[finding.model].worse_elsewhere = True
    results.decisions, results.recommendations = [], []
    decide(results)
    if config.datasets_with_role("train"):  # those releases took it for any other dataset
        results.findings = [finding for finding in results.findings if finding.code != "datasets_disagree"]
        add_dataset_findings(results)


def _recommendation(results: Evaluation, dataset: str) -> Recommendation:
    config, decisions = results.config, {decision.dataset: decision for decision in results.decisions}
    peers = [name for name in decisions if config.role_of(name) == config.role_of(dataset)]
    if not config.decide.dataset and any(decisions[name].disagrees for name in peers):
        return Recommendation(dataset=dataset, model=None, reason="datasets_disagree")
    model = _choice(results, dataset)
    if model is None or len(config.models_of(dataset)) < 2:
        return Recommendation(dataset=dataset, model=None, reason="not_comparable")
    if decisions[dataset].leader:
        return Recommendation(dataset=dataset, model=model, reason="clearly_best")
    is_baseline = model == config.baseline
    return Recommendation(dataset=dataset, model=model, reason="baseline_holds" if is_baseline else "leads")


def _choice(results: Evaluation, dataset: str) -> str | None:
    """Of the models that could be the best: the baseline, or else the first that is not worse in another metric."""
    contenders = [entry for entry in _ranks(results, dataset).values() if entry.could_be_best]
    contenders.sort(key=lambda entry: (entry.model != results.config.baseline, entry.worse_elsewhere))
    return contenders[0].model if contenders else None


def _disagreements(results: Evaluation, deciding: str) -> Iterator[Finding]:
    """Warnings about the datasets that rank the models otherwise than the deciding one."""
    ours = _ranks(results, deciding)
    for dataset in results.labelled_datasets:
        if reversal := _reversal(results, deciding, dataset.name):
            (first, second), theirs = reversal, _ranks(results, dataset.name)
            message = Message(
                "datasets_disagree",
                metric=title_at_point(results, ours[first].metric, ours[first].average, ours[first].operating_point),
                first=first,
                second=second,
                deciding=deciding,
                other=dataset.name,
                first_value=ours[first].value,
                second_value=ours[second].value,
                first_elsewhere=theirs[first].value,
                second_elsewhere=theirs[second].value,
            )
            yield Finding(code=message.code, message=message)


def _ranks(results: Evaluation, dataset: str) -> dict[str, ModelRank]:
    """The ranked models of a dataset, from the best down."""
    return {entry.model: entry for entry in results.ranking if entry.dataset == dataset and entry.rank}


def _deciding_comparisons(results: Evaluation, ranking: Sequence[ModelRank]) -> Iterator[Comparison]:
    """The comparisons of the very numbers by which the two models are ranked."""
    first, points = ranking[0], {entry.model: entry.operating_point for entry in ranking}
    for c in results.comparisons:
        is_overall = c.dataset == first.dataset and not c.slice and c.class_ is None
        is_on_it = is_overall and (c.metric, c.average) == (first.metric, first.average)
        if is_on_it and (c.operating_point, c.baseline_operating_point) == (points[c.model], points[c.baseline]):
            yield c


def _is_borderline(comparison: Comparison, ranks: Mapping[str, ModelRank]) -> bool:
    """Whether only one of the comparison and the ranking tells the two models apart."""
    if comparison.model not in ranks or comparison.baseline not in ranks:
        return False
    ahead, behind = sorted((ranks[comparison.model], ranks[comparison.baseline]), key=lambda one: one.rank or 0)
    if comparison.outcome == "unclear":
        return behind.beaten_by == ahead.model
    return comparison.outcome != "untested" and bool(behind.could_be_best)


def _reversal(results: Evaluation, deciding: str, other: str) -> tuple[str, str] | None:
    """The first model of each dataset, among those that both rank, if they swap places beyond noise.

    Training data has no say. A holdout contradicts the choice only if it rules the first model out itself,
    and not in favour of the one that was chosen.
    """
    role, ours, theirs = results.config.role_of(other), _ranks(results, deciding), _ranks(results, other)
    shared = [model for model in ours if model in theirs and ours[model].metric == theirs[model].metric]
    if not shared or "train" in (results.config.role_of(deciding), role):
        return None
    first = shared[0]
    for second in (model for model in theirs if model in shared):
        if not (_is_ahead(ours[first], ours[second]) and _is_ahead(theirs[second], theirs[first])):
            continue
        if role == "holdout" and second == _choice(results, deciding):
            return None
        leads_there = not any(_is_ahead(theirs[model], theirs[second]) for model in shared)
        runners_up = [theirs[first]] if role == "holdout" else [ours[second], theirs[first]]
        is_beyond_noise = any(entry.beaten_by in shared for entry in runners_up)
        is_untested = not any(entry.tested for entry in runners_up)
        if leads_there and (is_beyond_noise or is_untested):
            return first, second
    return None


def _is_ahead(one: ModelRank, other: ModelRank) -> bool:
    return (one.rank or 0) < (other.rank or 0)

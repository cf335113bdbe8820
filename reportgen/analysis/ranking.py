"""The ranking of the models on each dataset, and the model to take. No baseline has a say in a ranking."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from reportgen.analysis.findings import excuse_perfect_fits, role_findings
from reportgen.analysis.operating_points import ChosenThresholds
from reportgen.config.fields import ARGMAX, PREDICTION
from reportgen.config.scope import (
    MODEL_WITHOUT,
    deciding_dataset,
    deciding_key,
    deciding_points,
    headline_keys,
    missing_for,
    points_asked_for,
)
from reportgen.engine.sampling import ModelEstimates
from reportgen.i18n.translation import Message
from reportgen.metrics.metric import Key
from reportgen.results.lookup import gain_by_abstaining, title_at_point, title_in_sentence
from reportgen.results.records import (
    Comparison,
    Decision,
    Definition,
    Evaluation,
    Finding,
    MetricRecord,
    ModelRank,
    Outcome,
    Recommendation,
)
from reportgen.stats.arrays import ROUNDING
from reportgen.stats.intervals import Interval, z_score
from reportgen.stats.significance import TestResult

_POWER = 0.8

_Ranks = dict[str, ModelRank]  # the ranked models of a dataset, from the best down


@dataclass(frozen=True)
class _Leaderboard:
    """The models of one dataset on one metric."""

    dataset: str
    key: Key
    sign: int  # −1 where lower is better
    records: dict[str, MetricRecord | None]  # by model
    test: Callable[[str, str], TestResult]  # of two models, two-sided
    spared: dict[str, float]  # by model, what the cases on which it abstains could cost it

    def value(self, model: str) -> float | None:
        record = self.records[model]
        return record.value if record else None

    def lead(self, model: str, other: str) -> float:
        """How much better `model` is. It is 0 within rounding, so that every engine finds the same ties."""
        ours, theirs = self.value(model) or 0.0, self.value(other) or 0.0
        return 0.0 if math.isclose(ours, theirs, rel_tol=ROUNDING, abs_tol=1e-15) else self.sign * (ours - theirs)

    def p_of_lead(self, model: str, other: str) -> float | None:
        """The one-sided p-value for a `model` that is ahead.

        A lead proves nothing within the error of an approximate value, or if answering fewer cases could explain it.
        """
        p_value = self.test(model, other).p_value
        if p_value is None:
            return None
        error = sum(record.error_bound or 0 for record in (self.records[model], self.records[other]) if record)
        error += max(self.spared.get(model, 0) - self.spared.get(other, 0), 0)
        return p_value / 2 if self.lead(model, other) > error else 1.0

    def comparable(self) -> list[str]:
        """The models that have a value. An average that leaves out a hard class would be flattered."""
        left_out = {model: set(r.left_out) for model, r in self.records.items() if r and r.value is not None}
        return [model for model, own in left_out.items() if all(own <= other for other in left_out.values())]


def add_ranking(results: Evaluation, models: Sequence[ModelEstimates], metrics: Sequence[MetricRecord]) -> None:
    """Adds the ranking of a dataset's models, and where the first is worse. The arguments are of the whole dataset."""
    dataset_stats = models[0].dataset_stats
    points = {model: point.name for model, point in dataset_stats.dataset_plan.deciding_points.items()}

    def board(key: Key) -> _Leaderboard:
        return _leaderboard(results, dataset_stats.dataset, key, points, metrics, _pair_tests(models, key))

    keys = dataset_stats.plan.ranking_keys[dataset_stats.dataset]
    ranking = _rank_models(
        results, board(keys.deciding), models[0].size, by_fold=dataset_stats.cross_validation is not None
    )
    results.ranking += ranking
    if losses := _mark_losses(results, ranking, [board(key) for key in keys.others]):
        first = ranking[0]
        metric = title_at_point(results, first.metric, first.average, first.operating_point)
        message = Message("winner_worse_elsewhere", model=first.model, metric=metric, losses=losses)
        results.findings.insert(
            0, Finding(code=message.code, dataset=first.dataset, model=first.model, message=message)
        )


def decide(results: Evaluation) -> None:
    """Judges which model is better, which dataset decides, and which model to take.

    It reads the records alone, so it also serves results that were stored without these judgements.
    """
    definitions = {definition.name: definition for definition in results.definitions}
    alpha = 1 - results.config.intervals.level
    for comparison in results.comparisons:
        comparison.outcome = _outcome(comparison, definitions[comparison.metric], alpha)
    _mark_main_points(results)

    primary, chosen_thresholds = deciding_dataset(results.config), ChosenThresholds(results)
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
    if len(results.config.models) > 1 and results.decisions:
        results.recommendations.append(_recommendation(results, primary))


def add_dataset_findings(results: Evaluation) -> None:
    """Adds the warnings that come of setting one dataset against another, and allows for the datasets' roles."""
    results.findings = [*_disagreements(results), *role_findings(results), *results.findings]
    excuse_perfect_fits(results)


def decide_stored(results: Evaluation) -> None:
    """Judges results that an earlier release stored without a recommendation, as far as their tests allow.

    Their comparisons test each model only against the baseline. Release 1.0 stored no ranking either.
    """
    if not results.decisions:
        for dataset in results.labelled_datasets:
            board = _stored_leaderboard(results, dataset.name, deciding_key(results.config, dataset.name))
            results.ranking += _rank_models(results, board, dataset.size)
    primary = deciding_dataset(results.config)
    ranks = _ranks(results, primary)
    boards = [_stored_leaderboard(results, primary, key) for key in headline_keys(results.config, primary)]
    _mark_losses(results, list(ranks.values()), boards)
    for finding in results.findings:  # it rests on tests that were not stored
        if finding.code == "winner_worse_elsewhere" and finding.dataset == primary and finding.model in ranks:
            ranks[finding.model].worse_elsewhere = True
    results.decisions, results.recommendations = [], []
    decide(results)
    if results.config.datasets_with_role("train"):  # those releases took it for any other dataset
        results.findings = [finding for finding in results.findings if finding.code != "datasets_disagree"]
        add_dataset_findings(results)


def _recommendation(results: Evaluation, dataset: str) -> Recommendation:
    config = results.config
    decisions = {decision.dataset: decision for decision in results.decisions}
    peers = [name for name in decisions if config.role_of(name) == config.role_of(dataset)]
    if not config.decide.dataset and any(decisions[name].disagrees for name in peers):
        return Recommendation(dataset=dataset, model=None, reason="datasets_disagree")
    contenders = [entry for entry in _ranks(results, dataset).values() if entry.could_be_best]
    if not contenders or len(config.models_of(dataset)) < 2:
        return Recommendation(dataset=dataset, model=None, reason="not_comparable")
    if leader := decisions[dataset].leader:
        return Recommendation(dataset=dataset, model=leader, reason="clearly_best")
    model = _choice(results, dataset)
    return Recommendation(
        dataset=dataset, model=model, reason="baseline_holds" if model == config.baseline else "leads"
    )


def _choice(results: Evaluation, dataset: str) -> str:
    """Of the models that could be the best: the baseline, or else the first that is not worse in another metric."""
    contenders = [entry for entry in _ranks(results, dataset).values() if entry.could_be_best]
    return min(contenders, key=lambda entry: (entry.model != results.config.baseline, entry.worse_elsewhere)).model


def _disagreements(results: Evaluation) -> Iterator[Finding]:
    """Warnings about the datasets that rank the models otherwise than the deciding one."""
    primary = deciding_dataset(results.config)
    ours = _ranks(results, primary)
    for dataset in results.labelled_datasets:
        theirs = _ranks(results, dataset.name)
        if reversal := _reversal(results, primary, dataset.name):
            first, second = reversal
            message = Message(
                "datasets_disagree",
                metric=title_at_point(results, ours[first].metric, ours[first].average, ours[first].operating_point),
                first=first,
                second=second,
                deciding=primary,
                other=dataset.name,
                first_value=ours[first].value,
                second_value=ours[second].value,
                first_elsewhere=theirs[first].value,
                second_elsewhere=theirs[second].value,
            )
            yield Finding(code=message.code, message=message)


def _stored_leaderboard(results: Evaluation, dataset: str, key: Key) -> _Leaderboard:
    """The models on one metric, with the tests of the stored comparisons."""
    defined = {}
    for model in results.config.models_of(dataset):
        defined[model] = {point.name: not point.undefined for point in results.operating_points if point.model == model}
    points = deciding_points(points_asked_for(results.config), defined)
    tests: dict[tuple[str, str], TestResult] = {}
    board = _leaderboard(
        results, dataset, key, points, results.metrics, lambda first, second: tests.get((first, second), TestResult())
    )
    for c in _deciding_comparisons(results, [_unranked(board, model) for model in board.records]):
        tests[c.model, c.baseline] = tests[c.baseline, c.model] = TestResult(Interval(c.se), c.p_value)
    return board


def _leaderboard(
    results: Evaluation,
    dataset: str,
    key: Key,
    points: Mapping[str, str],
    metrics: Iterable[MetricRecord],
    test: Callable[[str, str], TestResult],
) -> _Leaderboard:
    """Picks each model's record of one metric, at its deciding point in `points`."""
    metric = results.config.metric(key.metric)
    records: dict[str, MetricRecord | None] = dict.fromkeys(results.config.models_of(dataset))
    spared = {}
    for record in metrics:
        is_overall = record.dataset == dataset and not record.slice and record.class_ is None
        if not is_overall or (metric.at_point and record.operating_point != points.get(record.model)):
            continue
        if (record.metric, record.average) == (key.metric, key.average):
            records[record.model] = record
        elif record.metric == "coverage":
            spared[record.model] = gain_by_abstaining(results, key.metric, record)
    return _Leaderboard(dataset, key, -1 if metric.better == "lower" else 1, records, test, spared)


def _pair_tests(models: Sequence[ModelEstimates], key: Key) -> Callable[[str, str], TestResult]:
    """The test of any two models on one metric, which is the same as that of one against the baseline."""
    by_name = {estimates.model.name: estimates for estimates in models}

    @cache
    def test(model: str, other: str) -> TestResult:
        ours, theirs = by_name[model], by_name[other]
        return ours.sampling.compare(
            ours, theirs, ours.dataset_stats.dataset_plan.ranking_pairing(model, other, key), key
        )

    # The sums of a pair are kept with its earlier model.
    return lambda first, second: test(*(name for name in by_name if name in (first, second)))


def _rank_models(results: Evaluation, board: _Leaderboard, cases: int, *, by_fold: bool = False) -> list[ModelRank]:
    """The models from the best down, and last those without a rank."""
    ranked = board.comparable()
    ranks = {model: 1 + sum(board.lead(other, model) > 0 for other in ranked) for model in ranked}
    ranked.sort(key=lambda model: ranks[model])
    # Bonferroni over the other models. Of two models, the test is the usual two-sided one.
    alpha = (1 - results.config.intervals.level) / max(len(ranked) - 1, 2)
    strict_alpha = (1 - results.config.intervals.level) / max(len(ranked) - 1, 1) / 2
    found = []
    for model in ranked:
        entry = _unranked(board, model)
        entry.rank = ranks[model]
        ahead = [other for other in ranked if other != model and ranks[other] <= ranks[model]]
        _test_against_leaders(entry, ahead, board, alpha, strict_alpha)
        if entry.could_be_best and entry.rank > 1:
            entry.cases_needed = _cases_needed(board, ranked[0], model, alpha, cases, by_fold=by_fold)
        found.append(entry)
    for model in board.records:
        if model not in ranks:
            entry = _unranked(board, model)
            entry.note = _why_unranked(results, board, model)
            found.append(entry)
    return found


def _unranked(board: _Leaderboard, model: str) -> ModelRank:
    record = board.records[model]
    return ModelRank(
        dataset=board.dataset,
        model=model,
        metric=board.key.metric,
        average=board.key.average,
        operating_point=record.operating_point if record else None,
        value=board.value(model),
    )


def _test_against_leaders(
    entry: ModelRank, ahead: list[str], board: _Leaderboard, alpha: float, strict_alpha: float
) -> None:
    """Tests a model against those that are level with it or ahead.

    A one-sided p-value under `alpha` rules the model out, and one under `strict_alpha` does so on two sides too.
    """
    entry.tested = True
    for other in ahead:
        p_value = board.p_of_lead(other, entry.model)
        if p_value is None:
            entry.tested = False
        elif p_value < strict_alpha:
            entry.beaten_by, entry.narrowly = other, False
            break
        elif p_value < alpha and entry.beaten_by is None:
            entry.beaten_by, entry.narrowly = other, True
    entry.could_be_best = entry.beaten_by is None


def _cases_needed(
    board: _Leaderboard, first: str, model: str, alpha: float, cases: int, *, by_fold: bool
) -> int | None:
    """The cases that would show a difference as large as it looks. A standard error falls with their root."""
    interval = board.test(first, model).interval
    if not interval.se:
        return None
    # More cases come in more clusters, but in the same number of folds.
    degrees = interval.df if by_fold else None
    critical, margin = z_score(1 - 2 * alpha, degrees), z_score(2 * _POWER - 1, degrees)
    seen = min(board.lead(first, model) / interval.se, critical)  # an exact test may need more than this says
    needed = cases * ((critical + margin) / seen) ** 2
    return round(float(f"{needed:.2g}"))


def _why_unranked(results: Evaluation, board: _Leaderboard, model: str) -> str | None:
    record = board.records[model]
    if record is None:
        if missing := missing_for(results.config.metric(board.key.metric), results.config, model):
            return MODEL_WITHOUT[missing]
        return Message("model_without_point", point=str(results.config.decide.at))
    if record.value is None:
        return record.undefined
    others = [set(other.left_out) for other in board.records.values() if other and other.value is not None]
    covered = [name for name in record.left_out if any(name not in left_out for left_out in others)]
    return Message("covers_fewer_classes", classes=covered)


def _mark_losses(results: Evaluation, ranking: list[ModelRank], boards: list[_Leaderboard]) -> list[Message]:
    """Marks the possibly best models that a rival clearly beats on one of `boards`. Gives the losses of the first."""
    ranked = [entry.model for entry in ranking if entry.rank]
    if len(ranked) < 2 or not boards:
        return []
    # Two-sided, with Bonferroni over the other models and the metrics.
    alpha = (1 - results.config.intervals.level) / (2 * (len(ranked) - 1) * len(boards))
    for entry in ranking:
        if entry.could_be_best:
            entry.worse_elsewhere = any(_loss(results, board, entry.model, ranked, alpha) for board in boards)
    return [loss for board in boards if (loss := _loss(results, board, ranked[0], ranked, alpha))]


def _loss(results: Evaluation, board: _Leaderboard, model: str, ranked: list[str], alpha: float) -> Message | None:
    """The model's loss on this metric to the best-ranked of the models that clearly beat it, if any does."""
    own = board.records[model]
    if own is None or own.value is None:
        return None
    for other in ranked:
        theirs = board.records[other]
        if theirs is None or theirs.value is None or theirs.left_out != own.left_out or board.lead(other, model) <= 0:
            continue
        p_value = board.p_of_lead(other, model)
        if p_value is not None and p_value < alpha:
            metric = title_in_sentence(results, board.key.metric, board.key.average)
            values = {"metric": metric, "rival": other, "value": own.value, "theirs": theirs.value}
            if own.operating_point in (None, PREDICTION, ARGMAX):
                return Message("loss", **values)
            return Message("loss_at", point=own.operating_point, **values)
    return None


def _outcome(comparison: Comparison, metric: Definition, alpha: float) -> Outcome:
    if comparison.difference is None or comparison.p_adjusted is None or metric.better is None:
        return "untested"
    if comparison.p_adjusted >= alpha:
        return "unclear"
    is_higher = comparison.difference > 0
    return "better" if is_higher == (metric.better == "higher") else "worse"


def _mark_main_points(results: Evaluation) -> None:
    """Marks each model's main point: the one that `decide` names or else the first, a defined one if any is."""
    asked_for = points_asked_for(results.config)
    for model in results.config.models:
        points = [point for point in results.operating_points if point.model == model]
        candidates = [point for point in points if not point.undefined] or points
        named = [point for point in candidates if point.name == asked_for.get(model)]
        if candidates:
            (named or candidates)[0].main = True


def _ranks(results: Evaluation, dataset: str) -> _Ranks:
    return {entry.model: entry for entry in results.ranking if entry.dataset == dataset and entry.rank}


def _deciding_comparisons(results: Evaluation, ranking: Sequence[ModelRank]) -> list[Comparison]:
    """The comparisons of the very numbers by which the two models are ranked."""
    first = ranking[0]
    points = {entry.model: entry.operating_point for entry in ranking}
    found = []
    for c in results.comparisons:
        is_on_it = (c.dataset, c.metric, c.average) == (first.dataset, first.metric, first.average)
        if not is_on_it or c.slice or c.class_ is not None:
            continue
        if (c.operating_point, c.baseline_operating_point) == (points[c.model], points[c.baseline]):
            found.append(c)
    return found


def _is_borderline(comparison: Comparison, ranks: _Ranks) -> bool:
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
    role = results.config.role_of(other)
    if "train" in (results.config.role_of(deciding), role):
        return None
    ours, theirs = _ranks(results, deciding), _ranks(results, other)
    shared = [model for model in ours if model in theirs and ours[model].metric == theirs[model].metric]
    if not shared:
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

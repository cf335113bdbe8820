"""The ranking of the models on each dataset, and which dataset decides."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from reportgen.analysis.operating_points import Tuning
from reportgen.config.fields import ARGMAX, PREDICTION
from reportgen.config.scope import deciding_dataset, deciding_key, deciding_points, missing_for, points_asked_for
from reportgen.engine.sampling import ModelEstimates
from reportgen.i18n.message import Message
from reportgen.metrics.metric import Key
from reportgen.results.lookup import title_in_sentence
from reportgen.results.records import (
    Comparison,
    DatasetSummary,
    Decision,
    Definition,
    Evaluation,
    Finding,
    MetricRecord,
    ModelRank,
    Outcome,
)
from reportgen.stats.arrays import ROUNDING
from reportgen.stats.intervals import Interval, z_score
from reportgen.stats.significance import TestResult

# The rank of each model, and whether it can still be the best. No baseline has a say in it.


_POWER = 0.8


@dataclass(frozen=True)
class Field:
    """The models of one dataset on one metric."""

    dataset: str
    key: Key
    sign: int  # −1 where lower is better
    records: dict[str, MetricRecord | None]  # by model
    test: Callable[[str, str], TestResult]  # of two models, two-sided

    def value(self, model: str) -> float | None:
        record = self.records[model]
        return record.value if record else None

    def lead(self, model: str, rival: str) -> float:
        """By how much `model` is better. It is 0 within rounding, so that every engine finds the same ties."""
        ours, theirs = self.value(model) or 0.0, self.value(rival) or 0.0
        return 0.0 if math.isclose(ours, theirs, rel_tol=ROUNDING, abs_tol=1e-15) else self.sign * (ours - theirs)

    def p_of_lead(self, model: str, rival: str) -> float | None:
        """One-sided, for a `model` that is ahead. An approximate value proves nothing within its error."""
        p_value = self.test(model, rival).p_value
        if p_value is None:
            return None
        error = sum(record.error_bound or 0 for record in (self.records[model], self.records[rival]) if record)
        return p_value / 2 if self.lead(model, rival) > error else 1.0

    def comparable(self) -> list[str]:
        """The models that have a value. An average that leaves out a hard class would be flattered."""
        left_out = {model: set(r.left_out) for model, r in self.records.items() if r and r.value is not None}
        return [model for model, own in left_out.items() if all(own <= other for other in left_out.values())]


def field_of(
    results: Evaluation,
    dataset: str,
    key: Key,
    points: Mapping[str, str],
    metrics: Iterable[MetricRecord],
    test: Callable[[str, str], TestResult],
) -> Field:
    """`points` are the models' deciding points."""
    metric = results.config.metric(key.metric)
    records: dict[str, MetricRecord | None] = dict.fromkeys(results.config.models_of(dataset))
    for record in metrics:
        is_overall = record.metric == key.metric and not record.slice and record.class_ is None
        is_at_its_point = not metric.at_point or record.operating_point == points.get(record.model)
        if is_overall and is_at_its_point and (record.dataset, record.average) == (dataset, key.average):
            records[record.model] = record
    return Field(dataset, key, -1 if metric.better == "lower" else 1, records, test)


def standings(results: Evaluation, field: Field, cases: int, *, by_fold: bool = False) -> list[ModelRank]:
    """From the best down, and last the models without a rank."""
    rivals = field.comparable()
    ranks = {model: 1 + sum(field.lead(rival, model) > 0 for rival in rivals) for model in rivals}
    rivals.sort(key=lambda model: ranks[model])
    # Bonferroni over a model's rivals. Of two models, the test is the usual two-sided one.
    alpha = (1 - results.config.intervals.level) / max(len(rivals) - 1, 2)
    strict_alpha = (1 - results.config.intervals.level) / max(len(rivals) - 1, 1) / 2
    found = []
    for model in rivals:
        standing = _bare_standing(field, model)
        standing.rank = ranks[model]
        ahead = [rival for rival in rivals if rival != model and ranks[rival] <= ranks[model]]
        _test_against(standing, ahead, field, alpha, strict_alpha)
        if standing.could_be_best and standing.rank > 1:
            standing.cases_needed = _cases_needed(field, rivals[0], model, alpha, cases, by_fold=by_fold)
        found.append(standing)
    for model in field.records:
        if model not in ranks:
            standing = _bare_standing(field, model)
            standing.note = _why_unranked(results, field, model)
            found.append(standing)
    return found


def _bare_standing(field: Field, model: str) -> ModelRank:
    record = field.records[model]
    return ModelRank(
        dataset=field.dataset,
        model=model,
        metric=field.key.metric,
        average=field.key.average,
        operating_point=record.operating_point if record else None,
        value=field.value(model),
    )


def _test_against(standing: ModelRank, ahead: list[str], field: Field, alpha: float, strict_alpha: float) -> None:
    """A one-sided p-value under `alpha` rules the model out, and one under `strict_alpha` does so on two sides too."""
    standing.tested = True
    for rival in ahead:
        p_value = field.p_of_lead(rival, standing.model)
        if p_value is None:
            standing.tested = False
        elif p_value < strict_alpha:
            standing.beaten_by, standing.narrowly = rival, False
            break
        elif p_value < alpha and standing.beaten_by is None:
            standing.beaten_by, standing.narrowly = rival, True
    standing.could_be_best = standing.beaten_by is None


def _cases_needed(field: Field, first: str, model: str, alpha: float, cases: int, *, by_fold: bool) -> int | None:
    """If the difference is as large as it looks. A standard error falls with the root of the cases."""
    interval = field.test(first, model).interval
    if not interval.se:
        return None
    # More cases come in more clusters, but in the same number of folds.
    degrees = interval.df if by_fold else None
    critical, margin = z_score(1 - 2 * alpha, degrees), z_score(2 * _POWER - 1, degrees)
    seen = min(field.lead(first, model) / interval.se, critical)  # an exact test may need more than this says
    needed = cases * ((critical + margin) / seen) ** 2
    return round(float(f"{needed:.2g}"))


def _why_unranked(results: Evaluation, field: Field, model: str) -> str | None:
    record = field.records[model]
    if record is None:
        if missing := missing_for(results.config.metric(field.key.metric), results.config, model):
            return Message(f"model_without_{missing}")
        return Message("model_without_point", point=str(results.config.decide.at))
    if record.value is None:
        return record.undefined
    others = [set(other.left_out) for other in field.records.values() if other and other.value is not None]
    covered = [name for name in record.left_out if any(name not in left_out for left_out in others)]
    return Message("covers_fewer_classes", classes=covered)


# The models of a dataset against each other: their ranking, and what the first of them gives up.


def add_ranking(results: Evaluation, cards: Sequence[ModelEstimates], metrics: Sequence[MetricRecord]) -> None:
    """`cards` and `metrics` are of the whole dataset."""
    dataset_stats = cards[0].dataset_stats
    points = {model: point.name for model, point in dataset_stats.dataset_plan.deciding_points.items()}

    def field(key: Key) -> Field:
        return field_of(results, dataset_stats.dataset, key, points, metrics, _pair_tests(cards, key))

    contest = dataset_stats.plan.ranking_keys[dataset_stats.dataset]
    ranking = standings(
        results, field(contest.deciding), cards[0].size, by_fold=dataset_stats.cross_validation is not None
    )
    results.ranking += ranking
    trade_offs = _trade_offs(results, ranking, [field(key) for key in contest.others])
    results.findings = [*trade_offs, *results.findings]


def _pair_tests(cards: Sequence[ModelEstimates], key: Key) -> Callable[[str, str], TestResult]:
    """The test of any two models on one metric, which is the same as that of one against the baseline."""
    by_name = {card.model.name: card for card in cards}

    @cache
    def test(model: str, other: str) -> TestResult:
        ours, theirs = by_name[model], by_name[other]
        return ours.sampling.compare(
            ours, theirs, ours.dataset_stats.dataset_plan.ranking_pairing(model, other, key), key
        )

    # The sums of a pair are kept with its earlier model.
    return lambda first, second: test(*(name for name in by_name if name in (first, second)))


def _trade_offs(results: Evaluation, ranking: list[ModelRank], fields: list[Field]) -> Iterator[Finding]:
    ranked = [standing.model for standing in ranking if standing.rank]
    if len(ranked) < 2 or not fields:
        return
    # Two-sided, with Bonferroni over the rivals and the metrics.
    alpha = (1 - results.config.intervals.level) / (2 * (len(ranked) - 1) * len(fields))
    first = ranking[0]
    found = [_loss(results, field, first.model, ranked, alpha) for field in fields]
    if losses := [loss for loss in found if loss]:
        metric = title_in_sentence(results, first.metric, first.average)
        message = Message("winner_worse_elsewhere", model=first.model, metric=metric, losses=losses)
        yield Finding(code=message.code, dataset=first.dataset, model=first.model, message=message)


def _loss(results: Evaluation, field: Field, model: str, rivals: list[str], alpha: float) -> Message | None:
    """To the best-ranked of the rivals that clearly beat the model on this metric."""
    own = field.records[model]
    if own is None or own.value is None:
        return None
    for rival in rivals:
        theirs = field.records[rival]
        if theirs is None or theirs.value is None or theirs.left_out != own.left_out or field.lead(rival, model) <= 0:
            continue
        p_value = field.p_of_lead(rival, model)
        if p_value is not None and p_value < alpha:
            metric = title_in_sentence(results, field.key.metric, field.key.average)
            values = {"metric": metric, "rival": rival, "value": own.value, "theirs": theirs.value}
            if own.operating_point in (None, PREDICTION, ARGMAX):
                return Message("loss", **values)
            return Message("loss_at", point=own.operating_point, **values)
    return None


# Judgements: which model is better, which is best, and which dataset decides. A report only words them.
#
# They follow from the records alone, so results that were stored without them get them when they are opened.


Ranks = dict[str, ModelRank]  # the ranked models of a dataset, from the best down


def decide(results: Evaluation) -> None:
    definitions = {definition.name: definition for definition in results.definitions}
    alpha = 1 - results.config.intervals.level
    for comparison in results.comparisons:
        comparison.outcome = _outcome(comparison, definitions[comparison.metric], alpha)
    _mark_main_points(results)

    primary, tuning = deciding_dataset(results.config), Tuning(results)
    for dataset in results.labelled_datasets:
        ranking = [standing for standing in results.ranking if standing.dataset == dataset.name]
        ranks = _ranks(results, dataset.name)
        for comparison in _deciding_comparisons(results, ranking):
            comparison.decides = True
            if _is_borderline(comparison, ranks):
                comparison.outcome = "borderline"
        contenders = [model for model, standing in ranks.items() if standing.could_be_best]
        decision = Decision(
            dataset=dataset.name,
            metric=ranking[0].metric,
            order=[standing.model for standing in ranking],
            leader=contenders[0] if len(contenders) == 1 and len(ranks) > 1 else None,
            primary=dataset.name == primary,
            disagrees=_reversal(_ranks(results, primary), ranks) is not None,
            thresholds_chosen_here=any(tuning.doubt(s.dataset, s.model, s.operating_point) for s in ranks.values()),
        )
        results.decisions.append(decision)


def disagreements(results: Evaluation) -> Iterator[Finding]:
    primary = deciding_dataset(results.config)
    ours = _ranks(results, primary)
    for dataset in results.labelled_datasets:
        theirs = _ranks(results, dataset.name)
        if reversal := _reversal(ours, theirs):
            first, second = reversal
            message = Message(
                "datasets_disagree",
                metric=title_in_sentence(results, ours[first].metric, ours[first].average),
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


def _ranks(results: Evaluation, dataset: str) -> Ranks:
    return {standing.model: standing for standing in results.ranking if standing.dataset == dataset and standing.rank}


def _reversal(ours: Ranks, theirs: Ranks) -> tuple[str, str] | None:
    """Of the models that both datasets rank, the first of each, if they swap places by more than noise explains."""
    shared = [model for model in ours if model in theirs and ours[model].metric == theirs[model].metric]
    if not shared:
        return None
    first = shared[0]
    for second in (model for model in theirs if model in shared):
        if not (_is_ahead(ours[first], ours[second]) and _is_ahead(theirs[second], theirs[first])):
            continue
        leads_there = not any(_is_ahead(theirs[model], theirs[second]) for model in shared)
        runners_up = ours[second], theirs[first]
        is_beyond_noise = any(standing.beaten_by in shared for standing in runners_up)
        is_untested = not any(standing.tested for standing in runners_up)
        if leads_there and (is_beyond_noise or is_untested):
            return first, second
    return None


def _is_ahead(one: ModelRank, other: ModelRank) -> bool:
    return (one.rank or 0) < (other.rank or 0)


def _outcome(comparison: Comparison, metric: Definition, alpha: float) -> Outcome:
    if comparison.difference is None or comparison.p_adjusted is None or metric.better is None:
        return "untested"
    if comparison.p_adjusted >= alpha:
        return "unclear"
    is_higher = comparison.difference > 0
    return "better" if is_higher == (metric.better == "higher") else "worse"


def _is_borderline(comparison: Comparison, ranks: Ranks) -> bool:
    """Whether only one of the comparison and the ranking tells the two models apart."""
    if comparison.model not in ranks or comparison.baseline not in ranks:
        return False
    ahead, behind = sorted((ranks[comparison.model], ranks[comparison.baseline]), key=lambda one: one.rank or 0)
    if comparison.outcome == "unclear":
        return behind.beaten_by == ahead.model
    return comparison.outcome != "untested" and bool(behind.could_be_best)


def _mark_main_points(results: Evaluation) -> None:
    """Of each model, the one that `decide` names or else the first, among those that are defined if any is."""
    asked_for = points_asked_for(results.config)
    for model in results.config.models:
        points = [point for point in results.operating_points if point.model == model]
        candidates = [point for point in points if not point.undefined] or points
        named = [point for point in candidates if point.name == asked_for.get(model)]
        if candidates:
            (named or candidates)[0].main = True


def _deciding_comparisons(results: Evaluation, ranking: Sequence[ModelRank]) -> list[Comparison]:
    """Those of the very numbers by which the two models are ranked."""
    first = ranking[0]
    points = {standing.model: standing.operating_point for standing in ranking}
    found = []
    for c in results.comparisons:
        is_on_it = (c.dataset, c.metric, c.average) == (first.dataset, first.metric, first.average)
        if not is_on_it or c.slice or c.class_ is not None:
            continue
        if (c.operating_point, c.baseline_operating_point) == (points[c.model], points[c.baseline]):
            found.append(c)
    return found


def ranking_from_comparisons(results: Evaluation, dataset: DatasetSummary) -> list[ModelRank]:
    """Ranks the models from the stored comparisons alone, which test each model only against the baseline."""
    defined = {}
    for model in dataset.models:
        defined[model] = {point.name: not point.undefined for point in results.operating_points if point.model == model}
    points = deciding_points(points_asked_for(results.config), defined)
    key = deciding_key(results.config, dataset.name)
    # A ranking without tests shows which of the stored comparisons are on the numbers that it ranks.
    untested = field_of(results, dataset.name, key, points, results.metrics, test=lambda _first, _second: TestResult())
    tests = {}
    for c in _deciding_comparisons(results, standings(results, untested, dataset.size)):
        tests[c.model, c.baseline] = tests[c.baseline, c.model] = TestResult(Interval(c.se), c.p_value)
    tested = replace(untested, test=lambda first, second: tests.get((first, second), TestResult()))
    return standings(results, tested, dataset.size)

"""The rank of each model, and whether it can still be the best. No baseline has a say in it."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from reportgen.config import checks
from reportgen.metrics.metric import Key
from reportgen.results.records import Evaluation, MetricRecord, Standing
from reportgen.stats.arrays import ROUNDING
from reportgen.stats.inference.intervals import z_score
from reportgen.stats.inference.paired import Tested
from reportgen.words.message import Message

_POWER = 0.8


@dataclass(frozen=True)
class Field:
    """The models of one dataset on one metric."""

    dataset: str
    key: Key
    sign: int  # −1 where lower is better
    records: dict[str, MetricRecord | None]  # by model
    test: Callable[[str, str], Tested]  # of two models, two-sided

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
    test: Callable[[str, str], Tested],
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


def standings(results: Evaluation, field: Field, cases: int, *, by_fold: bool = False) -> list[Standing]:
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


def _bare_standing(field: Field, model: str) -> Standing:
    record = field.records[model]
    return Standing(
        dataset=field.dataset,
        model=model,
        metric=field.key.metric,
        average=field.key.average,
        operating_point=record.operating_point if record else None,
        value=field.value(model),
    )


def _test_against(standing: Standing, ahead: list[str], field: Field, alpha: float, strict_alpha: float) -> None:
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
        if missing := checks.missing_for(results.config.metric(field.key.metric), results.config, model):
            return Message(f"model_without_{missing}")
        return Message("model_without_point", point=str(results.config.decide.at))
    if record.value is None:
        return record.undefined
    others = [set(other.left_out) for other in field.records.values() if other and other.value is not None]
    covered = [name for name in record.left_out if any(name not in left_out for left_out in others)]
    return Message("covers_fewer_classes", classes=covered)

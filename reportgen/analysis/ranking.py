"""The models of a dataset against each other: their ranking, and what the first of them gives up."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from reportgen.analysis.card import Card
from reportgen.analysis.comparisons import paired_test
from reportgen.analysis.standings import Field, field_of, standings
from reportgen.config.fields import ARGMAX, PREDICTION
from reportgen.measure.evidence import Rivalry
from reportgen.metrics.metric import Key
from reportgen.results.definitions import title_in_sentence
from reportgen.results.records import Evaluation, Finding, MetricRecord, Standing
from reportgen.stats.inference.estimate import Estimate
from reportgen.stats.inference.paired import Tested
from reportgen.words.message import Message


def add_ranking(results: Evaluation, cards: Sequence[Card], metrics: Sequence[MetricRecord]) -> None:
    """`cards` and `metrics` are of the whole dataset."""
    measured = cards[0].measured
    points = {model: point.name for model, point in measured.lineup.deciding_points.items()}

    def field(key: Key) -> Field:
        return field_of(results, measured.dataset, key, points, metrics, _PairTests(cards, key).test)

    contest = measured.plan.contests[measured.dataset]
    ranking = standings(results, field(contest.deciding), cards[0].size, by_fold=measured.folding is not None)
    results.ranking += ranking
    trade_offs = _trade_offs(results, ranking, [field(key) for key in contest.others])
    results.findings = [*trade_offs, *results.findings]


class _PairTests:
    """On one metric, the same test of any two models as one has against the baseline."""

    def __init__(self, cards: Sequence[Card], key: Key) -> None:
        self._cards, self._key, self._lineup = cards, key, cards[0].measured.lineup
        self._metric = self._lineup.plan.metrics[key.metric]
        self._estimates: dict[str, Estimate] = {}

    def test(self, first: str, second: str) -> Tested:
        # The evidence of a pair is kept with its earlier model.
        ours, theirs = [card for card in self._cards if card.model.name in (first, second)]
        differences = ours.evidence.differences_from.get(Rivalry(theirs.model.name, self._key))
        joint = ours.evidence.joint_with.get(theirs.model.name) if self._metric.at_point else None
        return paired_test(ours, self._key, self._estimate(ours), self._estimate(theirs), differences, joint)

    def _estimate(self, card: Card) -> Estimate:
        """Its sums by cluster are made once, not once for each rival."""
        model = card.model.name
        if model not in self._estimates:
            point = self._lineup.deciding_points[model] if self._metric.at_point else None
            estimate = card.estimates(point)[self._key]
            if estimate.by_cluster:
                estimate = replace(estimate, by_cluster=cache(estimate.by_cluster))
            self._estimates[model] = estimate
        return self._estimates[model]


def _trade_offs(results: Evaluation, ranking: list[Standing], fields: list[Field]) -> Iterator[Finding]:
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

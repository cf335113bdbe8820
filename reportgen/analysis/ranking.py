"""The models of a dataset against each other: their ranking, and what the first of them gives up."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from reportgen.analysis.standings import Field, field_of, standings
from reportgen.config.fields import ARGMAX, PREDICTION
from reportgen.measure.sampling import ModelEstimates
from reportgen.metrics.metric import Key
from reportgen.results.definitions import title_in_sentence
from reportgen.results.records import Evaluation, Finding, MetricRecord, Standing
from reportgen.stats.inference.paired import Tested
from reportgen.words.message import Message


def add_ranking(results: Evaluation, cards: Sequence[ModelEstimates], metrics: Sequence[MetricRecord]) -> None:
    """`cards` and `metrics` are of the whole dataset."""
    measured = cards[0].measured
    points = {model: point.name for model, point in measured.lineup.deciding_points.items()}

    def field(key: Key) -> Field:
        return field_of(results, measured.dataset, key, points, metrics, _pair_tests(cards, key))

    contest = measured.plan.contests[measured.dataset]
    ranking = standings(results, field(contest.deciding), cards[0].size, by_fold=measured.folding is not None)
    results.ranking += ranking
    trade_offs = _trade_offs(results, ranking, [field(key) for key in contest.others])
    results.findings = [*trade_offs, *results.findings]


def _pair_tests(cards: Sequence[ModelEstimates], key: Key) -> Callable[[str, str], Tested]:
    """The test of any two models on one metric, which is the same as that of one against the baseline."""
    by_name = {card.model.name: card for card in cards}

    @cache
    def test(model: str, other: str) -> Tested:
        ours, theirs = by_name[model], by_name[other]
        return ours.sampling.compare(ours, theirs, ours.measured.lineup.ranking_pairing(model, other, key), key)

    # The sums of a pair are kept with its earlier model.
    return lambda first, second: test(*(name for name in by_name if name in (first, second)))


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

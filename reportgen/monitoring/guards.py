"""Signs that the data is unfit to judge by, which show only beside another dataset, model or run."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median

import numpy as np

from reportgen.analysis.data_quality import why_dropped
from reportgen.analysis.findings import finding
from reportgen.analysis.operating_points import ChosenThresholds, look_like_same_rows
from reportgen.config.periods import Period
from reportgen.config.schema import Config
from reportgen.config.scope import deciding_dataset
from reportgen.i18n.translation import Message
from reportgen.io.ids import IdCounter
from reportgen.monitoring.changes import RunComparison, cases_in
from reportgen.monitoring.history import Past
from reportgen.results.lookup import title_at_point
from reportgen.results.records import Evaluation, Finding, MetricRecord, Sketch

_MANY_DROPPED = 0.1  # share of the rows

_ALL_BUT_PERFECT, _FAR_FROM_PERFECT = 0.995, 0.95
_ALL_BUT_PERFECT_OVERNIGHT = 0.99  # a new model may be far better than its baseline, but seldom than itself
_LESS_ERROR = 10  # times
_FEWEST_OF_A_CLASS = 15  # with fewer, a good model is all but perfect by luck

_OTHER_LABELS = 0.1  # of as many as chance would give. Some labels are corrected between two exports
_FEWEST_BY_CHANCE = 5

_BY_CHANCE = 1e-3  # that a healthy period has the scores of any earlier one
_NEARLY_ALL = 0.75  # Jaccard's index, which two periods of one size reach if they share six cases in seven
_NEARLY_A_PART = 0.85  # of the index that a part of an earlier period has, which is the ratio of their sizes
_FEW_TIES = 0.03
_FEWEST_CHANGES = 10  # that fresh scores would show, for equal ones to mean anything
_FEWEST_ROWS = 30  # a smaller file, such as a table of counts, may come out the same twice
_STANDARD_ERRORS = 4
_TIME_TO_RETRY = timedelta(hours=20)  # under a day, since a daily job may start early


def many_rows_dropped(results: Evaluation) -> Iterator[Finding]:
    """The datasets that lost many rows. Those of a model's file that another dataset evaluates are not lost."""
    for dataset in results.datasets:
        lost = 0
        for reason, rows in dataset.rows_dropped.items():
            if isinstance(reason, Message) and reason.code == "stray_id":
                sharing = [other for other in results.datasets if other is not dataset and reason in other.rows_dropped]
                rows -= sum(other.rows_used for other in sharing)
            lost += max(rows, 0)
        if lost > _MANY_DROPPED * (lost + dataset.rows_used):
            share = lost / (lost + dataset.rows_used)
            yield finding(Message("many_rows_dropped", share=share, reasons=why_dropped(dataset)), dataset=dataset.name)


def train_overlaps(results: Evaluation, samples: Mapping[str, IdCounter]) -> Iterator[Finding]:
    """The datasets that share cases with a training set. Those with folds are meant to."""
    config = results.config
    training = config.datasets_with_role("train")
    for name in config.datasets:
        if name in training or config.dataset(name).folds:
            continue
        for train in training:
            if share := _share_also_in(config, samples, name, train):
                yield finding(Message("train_overlap", share=share, train=train), dataset=name)
            elif share is None and look_like_same_rows(results, name, train):  # without ids, only a whole copy shows
                yield finding(Message("train_copied", train=train), code="train_overlap", dataset=name)


def reused_holdouts(results: Evaluation, samples: Mapping[str, IdCounter]) -> Iterator[Finding]:
    """The holdouts that share cases with the data on which the choice was made."""
    config = results.config
    for holdout in config.datasets_with_role("holdout"):
        for other in config.datasets_with_role("selection") or [deciding_dataset(config)]:
            if other == holdout:
                continue
            sharing = ChosenThresholds(results).sharing(holdout, other)
            if not sharing and (share := _share_also_in(config, samples, holdout, other)):
                sharing = Message("same_ids", share=share)
            if sharing:
                yield finding(Message("holdout_reused", other=other, sharing=sharing), dataset=holdout)


def perfect_beside_baseline(results: Evaluation) -> Iterator[Finding]:
    """The models that are all but perfect where the baseline is far from it."""
    baseline = results.config.baseline_model
    for now in _all_but_perfect(results, _ALL_BUT_PERFECT):
        if was := _quality(results, now.dataset, baseline, now.metric):
            yield from _too_good(results, now, was, "far_above_baseline", baseline=baseline)


def against_history(results: Evaluation, past: Past, comparisons: Sequence[RunComparison]) -> Iterator[Finding]:
    """The guards that rest on earlier runs. There is a comparison for each of those, oldest first."""
    yield from _stale_data(results, past)
    yield from _overdue_data(results, past)
    yield from _fallen_volumes(results, past.runs)
    for now in _all_but_perfect(results, _ALL_BUT_PERFECT_OVERNIGHT):
        # A leak that lasts must not become its own yardstick.
        sound = [one for one in comparisons if not _is_called_perfect(one.old, now.dataset, now.model)]
        if sound and (was := sound[-1].comparable_earlier(now)):
            yield from _too_good(results, now, was, "far_above_earlier")


def _share_also_in(config: Config, samples: Mapping[str, IdCounter], dataset: str, other: str) -> float | None:
    """The share of a dataset's ids that another has with the same label. 0 if ids only happen to be equal."""
    if not all(name in samples and config.dataset(name).id for name in (dataset, other)):
        return None
    ids, labels = samples[dataset].one_for_each(samples[other])
    other_ids, other_labels = samples[other].one_for_each(samples[dataset])
    _, here, there = np.intersect1d(ids, other_ids, assume_unique=True, return_indices=True)
    if not len(here):
        return 0
    differing = int(np.count_nonzero(labels[here] != other_labels[there]))
    # How many labels would differ if the two lists were paired at random.
    values, codes = np.unique(np.concatenate([labels[here], other_labels[there]]), return_inverse=True)
    ours, theirs = (np.bincount(half, minlength=len(values)) for half in np.split(codes, 2))
    by_chance = len(here) - float(ours @ theirs) / len(here)
    # Row numbers that start again share most of the smaller set. Then only enough equal labels tell them from ids.
    may_be_row_numbers = 2 * len(here) > min(len(ids), len(other_ids))
    if differing > _OTHER_LABELS * by_chance or (may_be_row_numbers and by_chance < _FEWEST_BY_CHANCE):
        return 0
    return (len(here) - differing) / len(ids)


def _all_but_perfect(results: Evaluation, least: float) -> Iterator[MetricRecord]:
    """The deciding numbers of the models that are, unless a finding says so already. A training set may be."""
    config = results.config
    for dataset in results.labelled_datasets:
        if config.role_of(dataset.name) == "train" or dataset.size - max(dataset.cases) < _FEWEST_OF_A_CLASS:
            continue
        for model in dataset.models:
            # Among many classes an ordinary model's AUC is near 1.
            metric = "roc_auc" if config.binary and config.is_scored(model) else "f1"
            now = _quality(results, dataset.name, model, metric)
            if now and (now.value or 0) >= least and not _is_called_perfect(results, dataset.name, model):
                yield now


def _quality(results: Evaluation, dataset: str, model: str, metric: str) -> MetricRecord | None:
    """The model's best value of a metric on a whole dataset, at any operating point."""
    named = (r for r in results.metrics if r.metric == metric and (r.dataset, r.model) == (dataset, model))
    records = [r for r in named if not r.slice and r.class_ is None and r.average in (None, "macro")]
    return max(records, key=lambda record: record.value or 0, default=None)


def _is_called_perfect(run: Evaluation, dataset: str, model: str) -> bool:
    return any((f.code, f.dataset, f.model) == ("perfect_model", dataset, model) for f in run.separate_findings)


def _too_good(results: Evaluation, now: MetricRecord, was: MetricRecord, code: str, **more: str) -> Iterator[Finding]:
    if was.value is not None and was.value <= min(_FAR_FROM_PERFECT, 1 - _LESS_ERROR * (1 - (now.value or 0))):
        metric = title_at_point(results, now.metric, now.average, now.operating_point)
        message = Message(code, model=now.model, metric=metric, value=now.value, other=was.value, **more)
        yield finding(message, code="perfect_model", dataset=now.dataset, model=now.model)


def _fallen_volumes(results: Evaluation, runs: Sequence[Evaluation]) -> Iterator[Finding]:
    for dataset in results.datasets:
        earlier = [run for run in runs if dataset.name in run.config.datasets]
        if not earlier:
            continue
        usual = median(cases_in(run, dataset.name) for run in earlier)
        weekday = _weekday(results.config)
        if weekday is not None and (alike := [run for run in earlier if _weekday(run.config) == weekday]):
            usual = min(usual, median(cases_in(run, dataset.name) for run in alike))  # a Sunday may always be quiet
        is_beyond_noise = usual - dataset.size > 3 * math.sqrt(usual)  # of a Poisson count
        if dataset.size < usual / 2 and is_beyond_noise:
            yield finding(Message("volume_fell", cases=dataset.size, usual=usual), dataset=dataset.name)


def _weekday(config: Config) -> int | None:
    day = Period.named(config.period or "", "day")
    return day.start.weekday() if day else None


def _stale_data(results: Evaluation, past: Past) -> Iterator[Finding]:
    """A finding for each dataset that repeats an earlier period."""
    periods = [run for run in past.runs if run.config.period]
    if not (results.config.period and periods):
        return
    # Some data stands still beside the period's own: a reference, a set to train or to choose on, and a benchmark.
    config = results.config
    fixed = {config.reference, *config.datasets_with_role("train"), *config.datasets_with_role("selection")}
    sketches = [sketch for sketch in results.sketches if sketch.dataset not in fixed] or results.sketches
    found = set()
    for sketch in [sketch for sketch in sketches if not _is_benchmark(sketch, [*periods, results])] or sketches:
        if sketch.dataset not in found and (message := _repetition(results, sketch, periods)):
            found.add(sketch.dataset)
            yield finding(message, code="stale_data", dataset=sketch.dataset)
    # Without ids, few distinct scores prove nothing. With the labels they may. Entries of 1.2 have no sketch at all.
    # Scores that seldom tie have other hashes if they were saved with fewer digits, but the same numbers.
    hashes_settle_it = any(sketch.pairs and sketch.ties > _FEW_TIES for sketch in results.sketches)
    needs_numbers = not periods[-1].sketches or (results.labelled_datasets and not hashes_settle_it)
    if not found and needs_numbers and past.repeats_previous:
        message = Message("period_repeats", period=results.config.period, previous=periods[-1].config.period)
        yield finding(message, code="stale_data")


def _overdue_data(results: Evaluation, past: Past) -> Iterator[Finding]:
    """Without a period, only the time tells a retry from the next scheduled run on the same export."""
    if past.unchanged_since is None:
        return
    since = datetime.fromisoformat(past.unchanged_since)
    times = [*(datetime.fromisoformat(run.provenance.created) for run in past.runs), since]
    usual = median([(later - earlier).total_seconds() for earlier, later in pairwise(times)] or [0])
    if datetime.fromisoformat(results.provenance.created) - since >= max(_TIME_TO_RETRY, timedelta(seconds=usual / 2)):
        yield finding(Message("run_repeats", day=since.date().isoformat()), code="stale_data")


def _is_benchmark(sketch: Sketch, runs: Sequence[Evaluation]) -> bool:
    """Whether a dataset has always had the same class sizes, and mostly the same scores: a model may be retrained."""
    runs = [run for run in runs if sketch.dataset in run.config.datasets]
    if len({tuple(one.cases) for run in runs for one in run.datasets if one.name == sketch.dataset}) > 1:
        return False
    steps = [_stood_still(earlier, later, sketch) for earlier, later in pairwise(runs)]
    return 2 * sum(steps) > len(steps)


def _stood_still(earlier: Evaluation, later: Evaluation, sketch: Sketch) -> bool:
    """Whether two runs had the same scores from the same place. Without a sketch of them, the files must tell."""
    was, now = _sketch_in(earlier, sketch), _sketch_in(later, sketch)
    if was is None or now is None:
        return _hashes(earlier, sketch) == _hashes(later, sketch)
    places = []
    for config in (earlier.config, later.config):
        dataset, model = config.datasets[sketch.dataset], config.models[sketch.model]
        places.append((dataset.path, dataset.sheet, dataset.where, model.files.get(sketch.dataset)))
    return (was.scores, was.pairs) == (now.scores, now.pairs) and places[0] == places[1]


def _hashes(run: Evaluation, sketch: Sketch) -> list[str | None]:
    return [source.sha256 or source.checksum for source in run.provenance.inputs if source.dataset == sketch.dataset]


def _sketch_in(run: Evaluation, like: Sketch) -> Sketch | None:
    return next((one for one in run.sketches if (one.dataset, one.model) == (like.dataset, like.model)), None)


def _repetition(results: Evaluation, now: Sketch, periods: Sequence[Evaluation]) -> Message | None:
    """How a model's scores repeat those of an earlier period, the latest first."""
    earlier = [(run, was) for run in periods if (was := _sketch_in(run, now))]
    # How alike one period and the next are as a rule. A fixed population with few distinct scores changes little.
    # Before two periods can show it, it is known only for scores that seldom tie.
    steps = [_similarity(first, second) for (_, first), (_, second) in pairwise(earlier) if first.pairs != second.pairs]
    known = [jaccard for jaccard, buckets in steps if buckets]
    usual = median(known) if known else now.ties
    cases = cases_in(results, now.dataset)
    would_change = cases * (1 - now.ties) >= _FEWEST_CHANGES
    for run, was in reversed(earlier):
        has_same_pairs = now.pairs is not None and now.pairs == was.pairs and would_change
        is_telling = now.chance * len(earlier) <= _BY_CHANCE or _is_same_file(results, run, now)
        if has_same_pairs or (now.scores == was.scores and is_telling):
            return Message("scores_repeat", model=now.model, previous=run.config.period)
        least = _NEARLY_ALL
        if usual <= _FEW_TIES:  # where periods share next to no cases, an export that was cut short shows too
            least = min(least, _NEARLY_A_PART * cases / cases_in(run, now.dataset))
        if (known or now.ties <= _FEW_TIES) and _is_far_above(*_similarity(now, was), usual, least):
            return Message("cases_repeat", model=now.model, previous=run.config.period)
    for run in reversed(periods):
        is_alike = run.config.models.get(now.model) == results.config.models[now.model]
        if not run.sketches and is_alike and now.dataset in run.config.datasets and _is_same_file(results, run, now):
            return Message("scores_repeat", model=now.model, previous=run.config.period)
    return None


def _is_same_file(results: Evaluation, run: Evaluation, sketch: Sketch) -> bool:
    """Whether both runs read the same rows of the same bytes."""
    config, name = results.config, sketch.dataset
    rows = next(dataset.rows_used for dataset in results.datasets if dataset.name == name)
    if rows < _FEWEST_ROWS or (config.history and config.history.column):
        return False
    selections = [(one.datasets[name].where, one.datasets[name].sheet) for one in (config, run.config)]
    return selections[0] == selections[1] and _hashes(run, sketch) == _hashes(results, sketch)


def _similarity(first: Sketch, second: Sketch) -> tuple[float, int]:
    """An estimate of Jaccard's index for two sets of cases, and the number of buckets that it rests on."""
    if not (first.minhash and second.minhash):
        return 0, 0
    both = zip(bytes.fromhex(first.minhash), bytes.fromhex(second.minhash), strict=True)
    agreements = [ours == theirs for ours, theirs in both if ours or theirs]
    return sum(agreements) / max(len(agreements), 1), len(agreements)


def _is_far_above(jaccard: float, buckets: int, usual: float, least: float) -> bool:
    """Whether the index reaches `least`, and is above the usual one beyond the sketch's noise."""
    # Where periods have many cases in common, a stale one has under a third of the usual change.
    if jaccard < least or (usual > _FEW_TIES and 3 * (1 - jaccard) >= 1 - usual):
        return False
    pooled = (jaccard + usual) / 2
    return jaccard - usual > _STANDARD_ERRORS * math.sqrt(2 * pooled * (1 - pooled) / buckets)

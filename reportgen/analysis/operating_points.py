"""The records of thresholds and queues, and whether a threshold is judged on the rows that chose it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache
from itertools import product
from pathlib import PurePath

import numpy as np

from reportgen.config.schema import exclude_each_other
from reportgen.engine.passes import THE_CURVE
from reportgen.engine.plan import QUEUE_UNMET, RULE_UNMET, Chosen, Plan, RuleOn, shared_threshold
from reportgen.engine.statistics import DatasetStats
from reportgen.engine.thresholds import Filling
from reportgen.i18n.text import percent_text
from reportgen.i18n.translation import Message
from reportgen.metrics.threshold_rules import Rule
from reportgen.results.records import Evaluation, Finding, OperatingPoint, QueueRecord

_NOTABLY_SHORT = 0.1  # of a queue's size


def point_records(plan: Plan, chosen: Chosen) -> Iterator[OperatingPoint]:
    for model, specs in plan.points.items():
        for spec in specs:
            record = OperatingPoint(model=model, name=spec.name, threshold=spec.threshold)
            points = {key: point for key, point in chosen.items() if (key.model, key.rule) == (model, spec.name)}
            if spec.queue:  # it has a threshold only if that is the same in every dataset
                size, is_share = spec.queue
                top = record.top = percent_text(size) if is_share else int(size)
                record.rule = Message("top_share", share=top) if is_share else Message("top_cases", count=top)
                record.threshold = shared_threshold(list(points.values()))
            elif spec.rule:
                record.rule, record.chosen_on = _rule_in_words(spec.rule), spec.rule.chosen_on
                record.threshold = None if plan.of_a_tag else shared_threshold(list(points.values()))
                record.by_tag = {key.tag.name: point.threshold for key, point in points.items() if key.tag}
            if record.rule and not any(point.defined for point in points.values()):
                record.undefined = QUEUE_UNMET if spec.queue else RULE_UNMET
            yield record


def queue_records(chosen: Chosen, fillings: Mapping[RuleOn, Filling]) -> Iterator[QueueRecord]:
    """Where each queue ended in each dataset."""
    for key, filling in fillings.items():
        yield QueueRecord(
            dataset=str(key.dataset),
            model=key.model,
            class_=key.tag.name if key.tag else None,
            operating_point=key.rule,
            threshold=chosen[key].threshold,
            flagged=filling.flagged,
            undefined=chosen[key].unmet,
        )


def round_thresholds(results: Evaluation, dataset_stats: DatasetStats) -> None:
    """Rounds each chosen threshold as far as flags the same cases, on this dataset and on those before it."""
    points = {(point.model, point.name): point for point in results.operating_points if point.rule}
    queues = {(queue.dataset, queue.model, queue.operating_point, queue.class_): queue for queue in results.queues}
    for part in dataset_stats.tags or [dataset_stats]:
        tag = part.dataset_plan.tag.name if part.dataset_plan.tag else None
        for model in part.dataset_plan.scored:
            for point in model.points:
                record = points.get((model.name, point.name))
                if not (record and model.scale) or point.threshold is None or point.cut is None:
                    continue
                tally = part.sums.on(None, model.name).tallies[THE_CURVE]
                rounded = model.scale.rounded(point.threshold, tally.highest_below(point.cut))
                stricter = min if model.scale.lower else max
                if queue := queues.get((part.dataset, model.name, point.name, tag)):
                    queue.rounded = rounded
                if tag is not None and record.by_tag:
                    record.rounded_by_tag[tag] = stricter(rounded, record.rounded_by_tag.get(tag, rounded))
                if record.threshold is not None:
                    record.rounded = rounded if record.rounded is None else stricter(rounded, record.rounded)


def short_queues(plan: Plan, fillings: Mapping[RuleOn, Filling]) -> Iterator[Finding]:
    """Warnings about the queues that tied scores left short."""
    short: dict[RuleOn, dict[str | None, float]] = defaultdict(dict)  # how full it is, by tag. None without tags
    for key, filling in fillings.items():
        if filling.left_empty >= _NOTABLY_SHORT * filling.size:
            short[key._replace(tag=None)][key.tag.name if key.tag else None] = filling.flagged / filling.size
    for key, fullness in short.items():
        if plan.of_a_tag:
            message = Message("short_queues_of_tags", model=key.model, point=key.rule, tags=list(fullness))
        elif fullness[None]:
            message = Message("short_queue", model=key.model, point=key.rule, share=fullness[None])
        else:
            message = Message("empty_queue", model=key.model, point=key.rule)
        yield Finding(code="short_queue", dataset=key.dataset, model=key.model, message=message)


class ChosenThresholds:
    """Knows where a threshold is judged on the rows that it was chosen on, under whatever name a dataset has them."""

    def __init__(self, results: Evaluation) -> None:
        self._results = results
        self._chosen_on = {
            (point.model, point.name): point.chosen_on
            for point in results.operating_points
            if point.chosen_on and not point.undefined
        }
        self.sharing = cache(self._find_sharing)  # how two datasets share rows, if they do

    def why_too_narrow(self, dataset: str, model: str, point: str | None) -> Message | None:
        """Why the intervals at an operating point are too narrow on a dataset, if they are."""
        chosen_on = self._chosen_on.get((model, point or ""))
        if chosen_on is None:
            return None
        if chosen_on == dataset:
            return Message("chosen_on_these_rows")
        sharing = self.sharing(dataset, chosen_on)
        return Message("chosen_on_shared_rows", other=chosen_on, sharing=sharing) if sharing else None

    def findings(self) -> Iterator[Finding]:
        """Warnings for the datasets that only share rows. The one that a rule names has a finding of its own."""
        rules = defaultdict(list)
        for (model, point), chosen_on in self._chosen_on.items():
            rules[model, chosen_on].append(point)
        for dataset, (model, other) in product(self._results.datasets, rules):
            if model in dataset.models and other != dataset.name and (sharing := self.sharing(dataset.name, other)):
                values = {"model": model, "rules": rules[model, other], "other": other, "sharing": sharing}
                message = Message("threshold_chosen_on_shared_rows", **values)
                yield Finding(code="threshold_chosen_here", dataset=dataset.name, model=model, message=message)

    def _find_sharing(self, first: str, second: str) -> Message | None:
        config = self._results.config
        ours, theirs = config.dataset(first), config.dataset(second)
        for column in ours.where.keys() & theirs.where.keys():  # filters that no row can pass in both
            is_one_column = ours.columns.get(column) == theirs.columns.get(column)
            if is_one_column and exclude_each_other(ours.where[column], theirs.where[column]):
                return None
        if look_like_same_rows(self._results, first, second):
            return Message("same_rows")
        own, others = self._contents(first), self._contents(second)
        # Equal bytes under other names count only if they are all of a dataset, because empty parts are equal too.
        fewer, more = sorted((set(own.values()), set(others.values())), key=len)
        return Message("same_source") if own.items() & others.items() or (fewer and fewer <= more) else None

    def _contents(self, dataset: str) -> dict[str, tuple[str | None, ...]]:
        """The digest and sheet of each input, but for the models' own files, which may serve different cases."""
        config, contents = self._results.config, {}
        joined = {model.files[dataset].path for model in config.models.values() if dataset in model.files}
        paths = [path for path in joined if path and path != config.datasets[dataset].path]
        for source in self._results.provenance.inputs:
            if source.dataset == dataset and not any(_is_in(source.name, path) for path in paths):
                contents[source.name] = (source.sha256 or source.checksum, *(one.name for one in source.sheets[:1]))
        return contents


def look_like_same_rows(results: Evaluation, first: str, second: str) -> bool:
    """Whether two datasets look like the same rows: every class is as large, and a model's scores are equal."""
    cases = {dataset.name: dataset.cases for dataset in results.datasets}
    if cases[first] != cases[second]:
        return False
    scores = {(one.dataset, one.model): [*one.rungs, *one.positives, *one.negatives] for one in results.distributions}
    pairs = [(ours, scores.get((second, model), [])) for (dataset, model), ours in scores.items() if dataset == first]
    # Loosely enough for scores that were exported as float32.
    return any(len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=1e-6, atol=0) for ours, theirs in pairs)


def _rule_in_words(rule: Rule) -> Message:
    bounds = []
    for metric, low, high in rule.constraints:
        if high is None:
            bounds.append(Message("at_least", metric=metric.name, low=low))
        elif low is None:
            bounds.append(Message("at_most", metric=metric.name, high=high))
        else:
            bounds.append(Message("between", metric=metric.name, low=low, high=high))
    if not bounds:
        return Message("highest" if rule.maximize else "lowest", metric=rule.objective.name)
    return Message("highest_within" if rule.maximize else "lowest_within", metric=rule.objective.name, bounds=bounds)


def _is_in(name: str, path: str) -> bool:
    if "://" not in path:
        path = PurePath(path).as_posix()  # as files are named, where a config may say ./a.csv, or a\b.csv on Windows
    return name == path or name.startswith(path.rstrip("/") + "/") or fnmatchcase(name, path)

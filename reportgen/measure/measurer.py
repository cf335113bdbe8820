"""The order of the passes over each dataset: gather the cuts, count, and spread."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from reportgen import limits
from reportgen.config.loading import Loaded
from reportgen.data.census import Census
from reportgen.data.order_fit import SumScores, refuse_other_orders
from reportgen.data.slice_limits import LimitSlices
from reportgen.data.slice_order import OrderCheck
from reportgen.data.summary import class_names, name_slices, refuse_id_slicings
from reportgen.errors import ReportgenError
from reportgen.measure.clusters import CountClusters, GatherClusters, SpreadClusters
from reportgen.measure.costs import CostInfluence
from reportgen.measure.engines.base import Job
from reportgen.measure.evidence import Dossier, Subject
from reportgen.measure.folding import refuse_leave_one_out, settle_folds
from reportgen.measure.influences import Combined, Influences, RowInfluence
from reportgen.measure.measurements import Ladder, Measurements, TagMeasurements
from reportgen.measure.opening import Inputs
from reportgen.measure.passes import Count, CurveKey, Gather, Gathered, Spread
from reportgen.measure.plan import Tag
from reportgen.measure.points import Chosen, Lineup, contestant
from reportgen.measure.runner import Runner
from reportgen.measure.search.searcher import Searcher
from reportgen.measure.search.survey import Survey
from reportgen.measure.stops import cuts_of_stops, tried_stops
from reportgen.measure.strands import Assignment, Together, of_all_tags
from reportgen.measure.tag_averages import TagAverages, TagEvidence
from reportgen.measure.tag_cases import CountCases
from reportgen.measure.volume import check_records, cluster_sums, metric_records
from reportgen.metrics.metric import Key
from reportgen.metrics.mixtures import OneVsRest
from reportgen.results.records import Slice
from reportgen.stats.arrays import Floats
from reportgen.stats.batch import Segment
from reportgen.stats.clusters.keys import ClusterKeys
from reportgen.tasks.binary import POSITIVE
from reportgen.words.text import quote


class Measurer:
    def __init__(self, loaded: Loaded, inputs: Inputs, chosen: Chosen) -> None:
        self._loaded, self._inputs, self._plan = loaded, inputs, inputs.plan
        self._chosen, self._runner = chosen, Runner(loaded, inputs)
        self._numbers = 0
        self._orders = OrderCheck(loaded)
        self._searchers: dict[str, Searcher] = {}  # by dataset, from its first pass to its last

    def measure(self, dataset: str) -> Measurements:
        reader = self._inputs.readers[dataset]
        lineups = [self._lineup(dataset, tag) for tag in self._plan.tags]
        if self._plan.of_tags_pooled:
            measured: Measurements = self._measure_tags(lineups)
        else:
            (measured,), keys = self._gather_and_count(lineups)
            self._spread([measured], [_row_influences(measured)], keys)
        if searcher := self._searchers.pop(dataset, None):
            measured.searched = searcher.search()
        self._inputs.passes.engine.release(reader)
        return measured

    def _measure_tags(self, lineups: list[Lineup]) -> TagMeasurements:
        first = lineups[0]
        plan = self._plan.on(first.dataset)
        assert plan.of_tags_pooled and plan.classes
        scored = tuple(replace(model, points=()) for model in first.scored)
        of_pairs = replace(first, plan=plan.of_tags_pooled, models=scored, tag=None, pools_tags=True)
        of_cases = replace(first, plan=plan, models=of_all_tags(first, lineups), tag=None)
        (*tags, pooled, cases), keys = self._gather_and_count([*lineups, of_pairs], of_cases)
        averages = _tag_averages(tags, pooled, cases)
        measured = TagMeasurements(**vars(cases), tags=tags, pooled=pooled, averages=averages)
        self._spread([*tags, measured], [*map(_row_influences, tags), averages if first.needs_influences else {}], keys)
        return measured

    def _gather_and_count(
        self, lineups: list[Lineup], of_cases: Lineup | None = None
    ) -> tuple[list[Measurements], dict[Segment, ClusterKeys]]:
        """The first two passes: measurements for each of `lineups` and then for `of_cases`, and any clusters' keys."""
        first, reader = lineups[0], self._inputs.readers[lineups[0].dataset]
        gathering = [Assignment(lineup, Gather(lineup)) for lineup in lineups]
        if first.has_clusters:
            gathering.append(Assignment(first, GatherClusters()))
        if reader.table.layout.searched:
            gathering.append(Assignment(first, Survey()))
        guards: list[Job[Any]] = [LimitSlices.of(reader.table), SumScores.of(self._loaded, reader)]
        guarding = [] if self._loaded.is_stored else [Assignment(of_cases or first, job) for job in guards]
        both, census = self._runner.first_pass(first.dataset, Together(guarding + gathering))
        gathered = {position: both[len(guarding) + position] for position in range(len(gathering))}
        surveys = gathered.pop(len(gathering) - 1) if reader.table.layout.searched else None
        keys = gathered.pop(len(lineups), {})
        reader.counts_ids = False
        if folding := settle_folds(reader.table, census):
            refuse_leave_one_out(reader.table, folding, gathered[0].labels)
        repeats = folding.repeats if folding else 1
        if guarding:
            refuse_other_orders(self._loaded, reader, both[1], repeats)
        refuse_id_slicings(reader.table, gathered[0].labels)
        slices = name_slices(reader.table, census, gathered[0].labels)
        lost = name_slices(reader.table, census, census.dropped_from.keys() - gathered[0].labels.keys())
        self._orders.check(first.dataset, slices, lost)
        self._refuse_too_many_numbers(of_cases or first, slices, len(gathered[0].labels))
        self._refuse_too_many_clusters(of_cases or first, keys)
        if surveys is not None:
            strands = [lineup for lineup in lineups if not lineup.pools_tags]
            place = self._loaded.document.place("find_slices")
            self._searchers[first.dataset] = Searcher(self._inputs, strands, surveys, repeats, place)

        measured, counting = [], []
        for lineup, found in zip(lineups, gathered.values(), strict=True):
            labels, ladders = dict(found.labels), _ladders(lineup, found)
            classes = self._class_names(lineup, census)
            cuts = _cuts(lineup, found, ladders)
            stops = tried_stops(lineup, cuts, ladders)
            measured.append(
                Measurements(lineup, classes, slices, labels, ladders, Dossier(), census, {}, folding, stops=stops)
            )
            counting.append(Assignment(lineup, Count(lineup, cuts, labels, repeats, cuts_of_stops(lineup, stops))))
        if of_cases:
            labels = {segment: sizes.of_all() for segment, sizes in gathered[0].labels.items()}
            classes = self._class_names(of_cases, census)
            measured.append(Measurements(of_cases, classes, slices, labels, {}, Dossier(), census, {}, folding))
            counting.append(Assignment(of_cases, CountCases(of_cases)))
        self._count(measured, counting, keys)
        return measured, keys

    def _count(
        self, measured: list[Measurements], counting: list[Assignment], keys: dict[Segment, ClusterKeys]
    ) -> None:
        clustered = [strand for strand in measured if strand.lineup.has_clusters]
        of_clusters = [
            Assignment(strand.lineup, CountClusters(strand.lineup, keys, strand.labels)) for strand in clustered
        ]
        whole = measured[-1].lineup  # with tags, the one that sees them all
        searcher = self._searchers.get(whole.dataset)
        keeping = [Assignment(whole, searcher.keeping)] if searcher and searcher.keeping else []
        found = self._runner.run("counting", counting + of_clusters + keeping)
        if searcher and keeping:
            searcher.rows = found.pop().joined()
        for strand, evidence in zip(measured, found[: len(counting)], strict=True):
            strand.evidence.merge(evidence)
        for strand, counted in zip(clustered, found[len(counting) :], strict=True):
            strand.clusters = counted.classes
            strand.evidence.merge(counted.models)

    def _spread(
        self,
        measured: list[Measurements],
        influences: list[Mapping[Subject, Influences]],
        keys: dict[Segment, ClusterKeys],
    ) -> None:
        """The third pass, for those of `measured` that have influences."""
        needy, spreading = [], []
        for strand, own in zip(measured, influences, strict=True):
            if own:
                lineup = strand.lineup
                job: Job[Dossier] = SpreadClusters(lineup, own, keys, strand.clusters) if keys else Spread(lineup, own)
                needy.append(strand)
                spreading.append(Assignment(lineup, job))
        if needy:
            for strand, evidence in zip(needy, self._runner.run("pairing", spreading), strict=True):
                strand.evidence.merge(evidence)

    def _class_names(self, lineup: Lineup, census: Census) -> list[str]:
        if lineup.tag:
            return [f"not {lineup.tag.name}", lineup.tag.name]
        reader = self._inputs.readers[lineup.dataset]
        return self._plan.classes or class_names(reader.table, reader.coder, census)

    def _lineup(self, dataset: str, tag: Tag | None) -> Lineup:
        reader, plan = self._inputs.readers[dataset], (self._plan.of_a_tag or self._plan).on(dataset)
        names = reader.table.layout.settings.models or ()
        models = tuple(contestant(plan, dataset, name, reader.scales.get(name), self._chosen, tag) for name in names)
        return Lineup(plan, dataset, models, self._inputs.max_cuts, tag)

    def _refuse_too_many_numbers(self, lineup: Lineup, slices: Mapping[Segment, Slice], segments: int) -> None:
        """`segments` also counts each slice in each fold."""
        of_metrics, of_checks = metric_records(lineup, segments), check_records(lineup, slices.values())
        self._numbers += of_metrics + of_checks
        if self._numbers > limits.METRIC_RECORDS:
            key, advice = "slices", "Use fewer slices, thresholds or models in one config."
            if segments > len(slices):
                key, advice = "folds", f"Each number is measured in every fold. {advice}"
            if of_checks > of_metrics:
                key = "checks"
                advice = f"The checks alone give {of_checks:,} there. Use fewer, or narrow them with `model` or `at`."
            raise ReportgenError(
                f"{self._loaded.document.place(key)}: with {quote(lineup.dataset)} the results would pass the"
                f" limit of {limits.METRIC_RECORDS:,} numbers\n  {advice}"
            )

    def _refuse_too_many_clusters(self, lineup: Lineup, keys: Mapping[Segment, ClusterKeys]) -> None:
        if cluster_sums(lineup, sum(map(len, keys.values()))) > limits.CLUSTER_SUMS:
            raise ReportgenError(
                f"{self._loaded.document.place('cluster')}: the {len(keys[None]):,} clusters of {quote(lineup.dataset)}"
                f" would pass the limit of {limits.CLUSTER_SUMS:,} sums\n"
                "  Use fewer slices, thresholds or models in one config, or larger clusters."
            )


def _ladders(lineup: Lineup, gathered: Gathered) -> dict[str, Ladder]:
    ladders = {}
    for model in lineup.models:
        if model.scale and model.name in gathered.landmarks:
            landmarks = gathered.landmarks[model.name]
            whole = gathered.cuts[CurveKey(None, model.name, OneVsRest(lineup.plan.task.positive))]
            grid = model.scale.grid(whole.lowest, whole.highest)
            ladders[model.name] = Ladder(grid, model.scale.ladder(grid, landmarks.finish()))
    return ladders


def _cuts(lineup: Lineup, gathered: Gathered, ladders: dict[str, Ladder]) -> dict[CurveKey, Floats]:
    """The positives' scores, the operating points and, on the whole dataset, the ladder."""
    models = {model.name: model for model in lineup.models}
    cuts = {}
    for key, found in gathered.cuts.items():
        model = models[key.model]
        extra = np.array([point.cut for point in model.points if point.cut is not None])
        if key.segment is None and model.scale and model.name in ladders:
            extra = np.append(extra, model.scale.cuts(ladders[model.name].rungs))
        cuts[key] = found.finish(extra)
    return cuts


def _row_influences(measured: Measurements) -> dict[Subject, Combined]:
    """For the third pass. Empty if none is needed."""
    lineup = measured.lineup
    plan = lineup.plan
    costs_need_rows = plan.costs is None and plan.sampling and (lineup.has_clusters or len(lineup.models) > 1)
    influences = {}
    for segment, sizes in measured.labels.items():
        keys = _keys_that_need_rows(lineup, segment)
        for model in lineup.models:
            evidence = measured.evidence.on(segment, model.name)
            parts: list[Influences] = []
            if keys and model.scale:
                parts.append(RowInfluence(lineup, model, keys, evidence, sizes))
            if costs_need_rows:
                parts.append(CostInfluence(model, evidence.losses, float(sizes.mass.sum())))
            if parts:
                influences[Subject(segment, model.name)] = Combined(parts)
    return influences


def _tag_averages(tags: list[Measurements], pooled: Measurements, cases: Measurements) -> dict[Subject, TagAverages]:
    averages = {}
    for segment, all_cases in cases.labels.items():
        positives = np.array([tag.labels[segment].mass[POSITIVE] for tag in tags])
        for model in cases.lineup.models:
            subject = Subject(segment, model.name)
            of_tags = [tag.evidence[subject] for tag in tags]
            evidence = TagEvidence(of_tags, pooled.evidence.on(*subject), cases.evidence[subject], positives, all_cases)
            averages[subject] = TagAverages(cases.plan, model, evidence)
    return averages


def _keys_that_need_rows(lineup: Lineup, segment: Segment) -> list[Key]:
    plan, baseline = lineup.plan, lineup.baseline
    if not lineup.needs_influences:
        return []
    keys = []
    for metric in plan.metrics.of_ranking:
        keys += [Key(metric.name, average=average) for average in plan.task.averages(metric) if average]
        if lineup.has_clusters:
            keys += [Key(metric.name, klass) for klass in plan.task.classes_in_keys(plan.class_count).values()]
    if lineup.has_clusters:
        keys += [Key(metric.name) for metric in plan.metrics.summed]
    if baseline and baseline.scale and len(lineup.scored) > 1:
        keys += plan.compared
    if segment is None and len(lineup.scored) > 1:
        keys += [key for key in lineup.contested if not plan.metrics[key.metric].at_point]
    return list(dict.fromkeys(keys))

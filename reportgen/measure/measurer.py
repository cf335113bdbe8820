"""The order of the passes over each dataset: gather the cuts, count, and spread."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from reportgen import limits
from reportgen.config.loading import Loaded
from reportgen.data.census import Census
from reportgen.data.order_fit import ScoresByClass, SumScores, refuse_other_orders
from reportgen.data.slice_limits import LimitSlices
from reportgen.data.slice_order import OrderCheck
from reportgen.data.summary import class_names, name_slices, refuse_id_slicings
from reportgen.errors import ReportgenError
from reportgen.measure.evidence import Dossier, Subject
from reportgen.measure.folding import refuse_leave_one_out, settle_folds
from reportgen.measure.measurements import Ladder, Measurements
from reportgen.measure.opening import Inputs
from reportgen.measure.passes import Count, CurveKey, Gather, Gathered
from reportgen.measure.plan import Plan, Tag
from reportgen.measure.points import Chosen, Lineup, contestant
from reportgen.measure.runner import Runner
from reportgen.measure.sampling import Sampling, sampling_of
from reportgen.measure.search.searcher import Searcher
from reportgen.measure.search.survey import ColumnSurvey, Survey
from reportgen.measure.stops import cuts_of_stops, tried_stops
from reportgen.measure.strands import Step, of_all_tags
from reportgen.measure.tag_averages import TagAverages, TagEvidence
from reportgen.measure.tag_cases import CountCases
from reportgen.measure.volume import check_records, metric_records
from reportgen.metrics.mixtures import OneVsRest
from reportgen.results.records import Slice
from reportgen.stats.arrays import Floats
from reportgen.stats.batch import Segment
from reportgen.stats.merging import Accumulators
from reportgen.tasks.binary import POSITIVE
from reportgen.words.text import quote


class Measurer:
    def __init__(self, loaded: Loaded, inputs: Inputs, chosen: Chosen) -> None:
        self._loaded, self._inputs, self._plan = loaded, inputs, inputs.plan
        self._chosen, self._runner = chosen, Runner(loaded, inputs)
        self._numbers = 0
        self._orders = OrderCheck(loaded)

    def measure(self, dataset: str) -> tuple[Measurements, Sampling]:
        """The sums of a dataset, and the sampling that makes estimates of them."""
        reader, config = self._inputs.readers[dataset], self._loaded.config
        plan = self._plan if config.dataset(dataset).labelled else self._plan.without_labels()
        sampling = sampling_of(self._loaded, dataset, plan.confidence)
        whole, problems = self._lineups(plan, dataset)

        gathered = [Gathered() for _ in problems]
        surveys: Accumulators[str, ColumnSurvey] = Accumulators()
        by_class: Accumulators[str, ScoresByClass] = Accumulators()
        steps = []
        if not self._loaded.is_stored:  # `verify` refuses nothing that the run accepted
            steps.append(Step(whole, LimitSlices.of(reader.table), lambda _seen: None))
            steps.append(Step(whole, SumScores.of(self._loaded, reader), by_class.merge))
        steps += [Step(one, Gather(one), found.merge) for one, found in zip(problems, gathered, strict=True)]
        if reader.table.layout.searched:
            steps.append(Step(whole, Survey(), surveys.merge))
        census = self._runner.first_steps(steps + sampling.gather_steps(whole))
        reader.counts_ids = False
        measured = self._after_first_pass(whole, gathered[0], census)
        refuse_other_orders(self._loaded, reader, by_class, measured.repeats)

        searcher, steps = None, []
        if reader.table.layout.searched:
            searched = [lineup for lineup in problems if not lineup.pools_tags]
            place = self._loaded.document.place("find_slices")
            searcher = Searcher(self._inputs, searched, surveys, measured.repeats, place)
            steps += searcher.count_steps(whole)
        if plan.of_a_tag:
            *measured.tags, measured.pooled = (
                self._binary_part(measured, *one) for one in zip(problems, gathered, strict=True)
            )
            steps.append(Step(whole, CountCases(whole), measured.evidence.merge))
            counted = [*measured.tags, measured.pooled]
        else:
            counted = [measured]
        steps += [_count_step(one, found, sampling) for one, found in zip(counted, gathered, strict=True)]
        self._runner.run_steps("counting", steps + sampling.count_steps(measured))

        if measured.pooled:
            measured.averages = _tag_averages(measured.tags, measured.pooled, measured)
        self._runner.run_steps("pairing", sampling.influence_steps(measured))
        if searcher:
            measured.searched = searcher.search()
        self._inputs.passes.engine.release(reader)
        return measured, sampling

    def _lineups(self, plan: Plan, dataset: str) -> tuple[Lineup, list[Lineup]]:
        """The lineup of the whole task, and those whose curves are tallied: itself, or each tag and all tags pooled."""
        problems = [self._lineup(plan.of_a_tag or plan, dataset, tag) for tag in plan.tags]
        first = problems[0]
        if plan.of_tags_pooled is None:
            return first, problems
        scored = tuple(replace(model, points=()) for model in first.scored)
        pooled = replace(first, plan=plan.of_tags_pooled, models=scored, tag=None, pools_tags=True)
        return replace(first, plan=plan, models=of_all_tags(first, problems), tag=None), [*problems, pooled]

    def _after_first_pass(self, whole: Lineup, gathered: Gathered, census: Census) -> Measurements:
        """Measurements that know the dataset's classes, slices and folds. Too many of those are refused here."""
        table, labels = self._inputs.readers[whole.dataset].table, dict(gathered.labels)
        if folding := settle_folds(table, census):
            refuse_leave_one_out(table, folding, labels)
        refuse_id_slicings(table, labels)
        slices = name_slices(table, census, labels)
        lost = name_slices(table, census, census.dropped_from.keys() - labels.keys())
        self._orders.check(whole.dataset, slices, lost)
        self._refuse_too_many_numbers(whole, slices, len(labels))
        if whole.plan.of_a_tag:
            labels = {segment: sizes.of_all() for segment, sizes in labels.items()}
        return Measurements(whole, self._class_names(whole, census), slices, labels, {}, Dossier(), census, folding)

    def _binary_part(self, whole: Measurements, lineup: Lineup, gathered: Gathered) -> Measurements:
        classes, labels = self._class_names(lineup, whole.census), dict(gathered.labels)
        return Measurements(lineup, classes, whole.slices, labels, {}, Dossier(), whole.census, whole.folding)

    def _class_names(self, lineup: Lineup, census: Census) -> list[str]:
        if lineup.tag:
            return [f"not {lineup.tag.name}", lineup.tag.name]
        reader = self._inputs.readers[lineup.dataset]
        return self._plan.classes or class_names(reader.table, reader.coder, census)

    def _lineup(self, plan: Plan, dataset: str, tag: Tag | None) -> Lineup:
        reader = self._inputs.readers[dataset]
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


def _count_step(measured: Measurements, gathered: Gathered, sampling: Sampling) -> Step:
    """Settles the cuts of each curve and slider, and gives the step that counts over them."""
    lineup = measured.lineup
    measured.ladders = _ladders(lineup, gathered)
    cuts = _cuts(lineup, gathered, measured.ladders)
    measured.stops = tried_stops(lineup, cuts, measured.ladders)
    stop_cuts = cuts_of_stops(lineup, measured.stops)
    count = Count(lineup, cuts, measured.labels, measured.repeats, stop_cuts, joint=sampling.needs_joint_counts)
    return Step(lineup, count, measured.evidence.merge)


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

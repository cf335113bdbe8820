"""What became of a dataset's rows, and the findings about its files, clusters, folds and answers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from reportgen.analysis.findings import FEW_CASES, about, finding
from reportgen.config.fields import PREDICTION
from reportgen.config.schema import Config
from reportgen.engine.sampling import Sampling
from reportgen.engine.statistics import DatasetStats
from reportgen.i18n.text import is_number, normalize, tidy
from reportgen.i18n.translation import Message
from reportgen.io.batches import BatchReader
from reportgen.io.ids import Leaks
from reportgen.io.layout import Layout
from reportgen.io.read_stats import ReadStats
from reportgen.io.slices import name_slices
from reportgen.io.source import holds_one_period
from reportgen.io.spellings import most_common_first
from reportgen.io.store import Origin
from reportgen.results import records
from reportgen.results.records import DatasetSummary, Evaluation, Finding, MetricRecord, SliceSize
from reportgen.stats.batch import SliceId

_FEW_DROPPED = 0.02  # of the rarest class
_FEW_CLUSTERS = 20
_LABELS_EXPECTED = 5  # with so many, chance leaves under 1% of periods without any
_MANY_UNMATCHED = 0.1  # of the labels

_LACKING = ("undefined_in_fold", "undefined_in_folds")
_UNEVEN = 3  # the largest fold over the smallest

_NOT_ROWS = ("readme", "license", ".md", ".pdf", ".html", ".png", ".yaml", ".yml", ".log", ".crc", ".md5", ".sha256")

_ANSWERS_STORED = 100
_ANSWERS_NAMED = 4
# Quotes, emphasis and stops. Not a sign, since -1 is not 1.
_BEFORE, _AFTER = " \t\r\n\"'`*_“([", " \t\r\n\"'`*_”)].,;:!。"


def undefined_mean_findings(dataset_stats: DatasetStats, metrics: Sequence[MetricRecord]) -> Iterator[Finding]:
    """The headline numbers that some fold leaves undefined: once for each model, and once for all slices."""
    plan = dataset_stats.plan
    headlines = (*plan.task.headlines.ranking, *plan.task.headlines.at_point)
    lacking = [r for r in metrics if isinstance(r.undefined, Message) and r.undefined.code in _LACKING]
    lacking = [record for record in lacking if record.metric in headlines and record.class_ is None]
    for model in dict.fromkeys(record.model for record in lacking if not record.slice):
        own = [record for record in lacking if record.model == model and not record.slice]
        names = list(dict.fromkeys(record.metric for record in own))
        message = Message("means_undefined", model=model, metrics=names, reason=own[0].undefined)
        yield finding(message, dataset=dataset_stats.dataset, model=model)
    if slices := {tuple(record.slice.items()): record.slice for record in lacking if record.slice}:
        message = Message("slice_means_undefined", slices=list(slices.values()))
        yield finding(message, dataset=dataset_stats.dataset, is_note=True)


def add_dataset_summary(
    results: Evaluation, dataset_stats: DatasetStats, sampling: Sampling, reader: BatchReader, origins: list[Origin]
) -> None:
    """Adds the dataset's summary to `results`, and the findings about its rows."""
    read_stats, layout, folds = dataset_stats.read_stats, reader.table.layout, dataset_stats.cross_validation
    read_stats.merge(reader.table.outside_parts)

    def emptied(lost: Mapping[SliceId, int]) -> Iterator[SliceSize]:
        """The slices that lost all their cases."""
        for slice_id, names in name_slices(reader.table, read_stats, lost.keys() - dataset_stats.labels.keys()).items():
            cases = dataset_stats.count(lost[slice_id])
            small = cases < dataset_stats.plan.min_slice
            yield SliceSize(dataset=dataset_stats.dataset, slice=names, cases=cases, positives=None, small=small)

    dropped = list(emptied(read_stats.dropped_from))
    weightless = {one: cases for one, cases in read_stats.weightless_in.items() if one not in read_stats.dropped_from}
    summary = DatasetSummary(
        name=dataset_stats.dataset,
        models=[model.name for model in dataset_stats.dataset_plan.models],
        classes=dataset_stats.classes,
        labelled=layout.settings.labelled,
        cases=dataset_stats.class_cases if layout.settings.labelled else [0 for _ in dataset_stats.classes],
        total_cases=dataset_stats.size(None),
        sampling=sampling.name,
        clusters=sampling.cluster_summary(dataset_stats, str(layout.cluster_name)),
        folds=records.FoldSummary(count=len(folds.names), repeats=folds.repeats) if folds else None,
        weighted=layout.weight is not None,
        rows_read=read_stats.read,
        rows_filtered=read_stats.filtered,
        rows_paired=read_stats.paired,
        rows_weightless=read_stats.weightless,
        rows_dropped=dict(sorted(read_stats.dropped.items())),
        rows_used=read_stats.used,
        merged=[
            records.MergedSpelling(column=column, spelling=spelling, read_as=read_as, rows=rows)
            for column, spelling, read_as, rows in reader.coder.merged_spellings(read_stats)
        ],
        slices_dropped=[size for size in dropped if None not in size.slice.values()],
        missing_value_slices_dropped=[size for size in dropped if None in size.slice.values()],
        slices_weightless=list(emptied(weightless)),
    )
    results.datasets.append(summary)
    found = [
        *_cluster_findings(summary.clusters, dataset_stats),
        *_fold_findings(dataset_stats, layout),
        *_label_findings(results.config, dataset_stats, layout),
        *_id_findings(read_stats, layout),
        *_row_findings(summary, read_stats, reader),
        *_reading_findings(results, summary, layout, origins),
    ]
    results.findings += about(summary.name, None, found)


def _cluster_findings(summary: records.ClusterSummary | None, dataset_stats: DatasetStats) -> Iterator[Finding]:
    if summary is None:
        return
    if summary.count == 1:
        yield finding(Message("one_cluster", column=summary.column), code="few_clusters")
        return
    sizes = zip(dataset_stats.classes, summary.holding, summary.effective_holding, strict=True)
    thin = [(name, count, effective) for name, count, effective in sizes if count and round(effective) < _FEW_CLUSTERS]
    if not thin:
        return
    name, count, effective = min(thin, key=lambda size: round(size[2], 9))
    if dataset_stats.plan.task.positive is None:
        code = "few_clusters_of_tags" if dataset_stats.tags else "few_clusters_of_classes"
        message = Message(code, least=_FEW_CLUSTERS, names=[name for name, _, _ in thin])
    elif round(effective) < min(count, _FEW_CLUSTERS) - 1:
        message = Message("uneven_clusters", name=name, count=count, effective=effective)
    else:
        message = Message("few_clusters", name=name, count=count)
    # Intervals allow for few clusters, but a class that lies in one has none.
    yield finding(message, code="few_clusters", is_note=all(count > 1 for _, count, _ in thin))


def _fold_findings(dataset_stats: DatasetStats, layout: Layout) -> Iterator[Finding]:
    folds, positive = dataset_stats.cross_validation, dataset_stats.plan.task.positive
    if folds is None:
        return
    sizes = [int(dataset_stats.labels[part].cases.sum()) for _, part in folds.parts(None)]
    ids, clusters = (dataset_stats.read_stats.leaks[kind].leaks() for kind in ("id", "cluster"))
    # With the fold in the id, the rest may only number the rows within each fold.
    numbers_rows = layout.id_names_fold and ids.ids <= max(sizes)
    if ids.leaking and not numbers_rows and layout.case_id != [layout.cluster]:
        yield _leak("ids_leak" if folds.repeats > 1 else "ids_leak_or_repeat", " + ".join(layout.case_id), ids)
    if clusters.leaking:
        yield _leak("clusters_leak", str(layout.cluster), clusters)

    cases_in_repeat: Counter[str | None] = Counter()
    for name, size in zip(folds.names.values(), sizes, strict=True):
        cases_in_repeat[name.repeat] += size
    counted = {"repeats_differ_in_folds": folds.folds_in_repeat, "repeats_differ_in_cases": cases_in_repeat}
    for code, counts in counted.items():
        smallest, largest = min(counts, key=counts.__getitem__), max(counts, key=counts.__getitem__)
        if counts[smallest] < counts[largest]:
            message = Message(code, smallest=smallest, fewest=counts[smallest], largest=largest, most=counts[largest])
            yield finding(message, code="repeats_differ")

    if max(sizes) > _UNEVEN * min(sizes):
        yield finding(Message("uneven_folds", fewest=min(sizes), most=max(sizes)), is_note=True)
    # The mean has the bias of a sample of one fold's size, which no number of folds removes.
    cases = dataset_stats.cases(None) if positive is None else dataset_stats.cases(None)[[positive]]
    in_a_fold = cases[cases > 0] * folds.repeats / len(folds.names)
    if dataset_stats.dataset_plan.scored and (in_a_fold < FEW_CASES).any():
        message = Message("small_folds_of_classes" if positive is None else "small_folds", least=FEW_CASES)
        yield finding(message, code="small_folds", is_note=True)


def _leak(wording: str, column: str, leaks: Leaks) -> Finding:
    code = "leaks_counted" if leaks.exact else "leaks_sampled"
    extent = Message(code, column=column, count=leaks.leaking, total=leaks.ids)
    return finding(Message(wording, extent=extent), code="fold_leak")


def _label_findings(config: Config, dataset_stats: DatasetStats, layout: Layout) -> Iterator[Finding]:
    """What a reader must know about late labels: that they are not mature, or that some match no case."""
    read_stats, labels = dataset_stats.read_stats, layout.settings.labels
    if not layout.settings.labelled and (day := config.mature_from(dataset_stats.dataset)):
        yield finding(Message("labels_immature", period=config.period, day=str(day)))
    unmatched, total = read_stats.labels.unmatched, read_stats.labels.total
    if unmatched:
        is_many = unmatched == total if holds_one_period(layout, read_stats) else unmatched > _MANY_UNMATCHED * total
        yield finding(Message("labels_unmatched", count=unmatched, total=total), is_note=not is_many)
    if layout.period and layout.has_late_labels and labels and labels.absent:
        # All of the period's cases may pass for `absent`, where the rest of the log would have some labelled.
        if holds_one_period(layout, read_stats):
            lacks_outcomes = unmatched == total
        else:
            own_rows = read_stats.read - read_stats.of_other_periods
            expected = (total - unmatched) * own_rows / read_stats.of_other_periods
            lacks_outcomes = not read_stats.labels_in_period and expected >= _LABELS_EXPECTED
        if lacks_outcomes:
            yield finding(Message("outcomes_missing", period=config.period, absent=labels.absent))


def _id_findings(read_stats: ReadStats, layout: Layout) -> Iterator[Finding]:
    """What the ids show: clusters that the config does not name, or rows that may have been exported twice."""
    if layout.inferred_cluster and layout.inferred_cluster != layout.id:
        yield finding(Message("clusters_inferred", column=layout.cluster_name), is_note=True)
    repeats = read_stats.ids.repeats()
    if not repeats.repeating:
        return
    code = "repeats_counted" if repeats.exact else "repeats_estimated"
    extent = Message(code, column=" + ".join(layout.id), count=repeats.repeating, rows=repeats.rows)
    if layout.infers_clusters:
        yield finding(Message("ids_as_clusters", extent=extent), code="repeated_ids")
    elif layout.settings.cluster is not False and layout.case_id != [layout.cluster]:
        # `cluster` or `folds` says how rows depend on each other, so this is no guard.
        yield finding(Message("repeated_ids", extent=extent), code="duplicate_ids")


def why_dropped(summary: DatasetSummary) -> list[Message]:
    """How many rows were dropped for each reason."""
    return [Message("rows_with", rows=rows, reason=why) for why, rows in summary.rows_dropped.items()]


def _row_findings(summary: DatasetSummary, read_stats: ReadStats, reader: BatchReader) -> Iterator[Finding]:
    """The rows that were left out. Dropped ones are a note if they would change little even in the rarest class."""
    if dropped := sum(summary.rows_dropped.values()):
        share = dropped / (dropped + summary.rows_used)
        examples = [Message("unmatched_ids", reason=why, ids=ids) for why, ids in reader.table.unmatched.items()]
        message = Message("rows_dropped", count=dropped, share=share, reasons=why_dropped(summary), examples=examples)
        rarest = min(summary.cases) / summary.size if summary.labelled else 1
        # A row with a count or a weight may stand for any share of the cases.
        are_rows_alike = not summary.weighted and summary.size <= summary.rows_used
        yield finding(message, is_note=are_rows_alike and share <= _FEW_DROPPED * rarest)
    if summary.emptied_slices:
        yield finding(Message("slices_dropped", slices=[size.slice for size in summary.emptied_slices]))
    if read_stats.undated:
        yield finding(Message("rows_undated", count=read_stats.undated, column=reader.table.layout.date_column))
    if summary.slices_weightless:
        yield finding(Message("slices_weightless", slices=[size.slice for size in summary.slices_weightless]))
    for column, values in reader.table.layout.where.items():
        if unseen := [value for value in values if (column, value) not in read_stats.wanted_seen]:
            yield finding(Message("filter_unmatched", column=column, values=unseen))
        if passed_over := sorted(read_stats.nearly_wanted[column]):
            yield finding(Message("filter_near_miss", column=column, values=passed_over))


def _reading_findings(
    results: Evaluation, summary: DatasetSummary, layout: Layout, origins: list[Origin]
) -> Iterator[Finding]:
    """The files and columns that were not read, and what was read as something else."""
    skipped = [file for file in results.provenance.skipped if (file.dataset, file.reason) == (summary.name, "ending")]
    if unread := [file.name for file in skipped if not file.name.lower().endswith(_NOT_ROWS)]:
        yield finding(Message("files_skipped", files=unread))
    if numbered := list(dict.fromkeys(origin.name for origin in origins if origin.numbered)):
        yield finding(Message("numbers_as_header", files=numbered))
    if unscored := [model for model in layout.confidences if model not in layout.scores]:
        yield finding(Message("confidence_unused", models=unscored), is_note=True)
    readings = []
    for one in summary.merged:
        # Stored as decimals, the classes 0 and 1 print as 0E-9 and 1.000000000, which leaves nothing to check.
        if not (one.column in layout.class_columns and is_number(one.spelling) and tidy(one.spelling) == one.read_as):
            readings.append(Message("read_as", spelling=one.spelling, read_as=one.read_as))
    if readings:
        yield finding(Message("spellings_merged", readings=readings), is_note=True)


def add_abstentions(results: Evaluation, dataset_stats: DatasetStats, reader: BatchReader) -> None:
    """Adds what models gave instead of a class, and the signs that an answer was taken for what it is not."""
    dataset, layout = dataset_stats.dataset, reader.table.layout
    for model, column in layout.predictions.items():
        if reader.coder.rest and layout.settings.labelled:
            results.findings += about(dataset, model, _called_negative(dataset_stats.read_stats, reader, model))
        if column in layout.abstain:
            counter = dataset_stats.read_stats.abstentions[column]
            counts = counter.counts()
            common = most_common_first(counts)[:_ANSWERS_STORED]
            answers = [records.AbstainingAnswer(answer=answer or None, rows=counts[answer]) for answer in common]
            record = records.Abstentions(dataset=dataset, model=model, rows=counter.rows, answers=answers)
            results.abstentions.append(record)
            results.findings += about(dataset, model, _called_abstentions(dataset_stats, model, counts))


def _called_negative(read_stats: ReadStats, reader: BatchReader, model: str) -> Iterator[Finding]:
    """Warns of answers such as "I cannot say", which `negative: rest` takes for negative."""
    column = reader.table.layout.predictions[model]
    labels = set(map(normalize, read_stats.spellings[reader.table.layout.label]))
    negatives = reader.coder.others(read_stats.spellings[column])
    if strange := [value for value in most_common_first(negatives) if value not in labels]:
        usual, rows = read_stats.usual_spellings(column), sum(negatives[value] for value in strange)
        # A model's only other answer is most likely its name for the rest.
        code = "answer_names_the_rest" if len(negatives) == 1 else "answers_called_negative"
        message = Message(code, model=model, count=rows, answers=[usual[value] for value in strange[:_ANSWERS_NAMED]])
        yield finding(message, is_note=len(negatives) == 1)


def _called_abstentions(dataset_stats: DatasetStats, model: str, counts: Counter[str]) -> Iterator[Finding]:
    """The signs that a model only seems to abstain: a class that it never gives, or answers such as **yes**."""
    cells = dataset_stats.sums.on(None, model).matrices[PREDICTION]
    *answered, abstained = cells.dense_weights().sum(axis=0).tolist()
    if not any(answered):
        yield finding(Message("never_answers", model=model))
    elif abstained and len(answered) == 2 and not all(answered):
        yield finding(Message("class_never_answered", model=model, name=dataset_stats.classes[answered.index(0)]))
    classes = set(map(normalize, dataset_stats.classes))
    marked = [one for one in most_common_first(counts) if normalize(one.lstrip(_BEFORE).rstrip(_AFTER)) in classes]
    if marked:
        rows = sum(counts[answer] for answer in marked)
        yield finding(Message("abstentions_like_classes", model=model, count=rows, answers=marked[:_ANSWERS_NAMED]))

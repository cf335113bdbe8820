"""What became of a dataset's rows, and the findings about its files, clusters, folds and answers."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from reportgen.analysis.findings import FEW_CASES
from reportgen.config.fields import PREDICTION
from reportgen.config.schema import Config
from reportgen.engine.sampling import Sampling
from reportgen.engine.statistics import DatasetStats
from reportgen.i18n.text import is_number, normalize, tidy
from reportgen.i18n.translation import Message
from reportgen.io.batches import BatchReader
from reportgen.io.ids import Leaks, Repeats
from reportgen.io.layout import Layout
from reportgen.io.read_stats import AnswerCounter, ReadStats
from reportgen.io.slices import CrossValidation, name_slices
from reportgen.io.source import holds_one_period
from reportgen.io.spellings import most_common_first
from reportgen.io.store import Origin
from reportgen.results.records import (
    AbstainingAnswer,
    Abstentions,
    ClusterSummary,
    DatasetSummary,
    Evaluation,
    Finding,
    FoldSummary,
    Level,
    MergedSpelling,
    MetricRecord,
    SliceSize,
)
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
    of_models: dict[str, list[MetricRecord]] = {}
    slices = {}
    for record in metrics:
        is_lacking = isinstance(record.undefined, Message) and record.undefined.code in _LACKING
        if is_lacking and record.metric in headlines and record.class_ is None:
            if record.slice:
                slices[tuple(record.slice.items())] = record.slice
            else:
                of_models.setdefault(record.model, []).append(record)
    for model, records in of_models.items():
        names = list(dict.fromkeys(record.metric for record in records))
        message = Message("means_undefined", model=model, metrics=names, reason=records[0].undefined)
        yield Finding(code=message.code, dataset=dataset_stats.dataset, model=model, message=message)
    if slices:
        message = Message("slice_means_undefined", slices=list(slices.values()))
        yield Finding(code=message.code, dataset=dataset_stats.dataset, level="note", message=message)


def add_dataset_summary(
    results: Evaluation, dataset_stats: DatasetStats, sampling: Sampling, reader: BatchReader, origins: list[Origin]
) -> None:
    """Adds the dataset's summary to `results`, and the findings about its rows."""
    dataset_stats.read_stats.merge(reader.table.outside_parts)
    summary = _summary(dataset_stats, reader)
    results.datasets.append(summary)
    summary.clusters = sampling.cluster_summary(dataset_stats, str(reader.table.layout.cluster_name))
    if summary.clusters:
        results.findings += _cluster_findings(summary.clusters, dataset_stats)
    results.findings += _fold_findings(dataset_stats, reader.table.layout)
    results.findings += _label_findings(results.config, dataset_stats, reader.table.layout)
    results.findings += _id_findings(summary.name, dataset_stats.read_stats.ids.repeats(), reader.table.layout)
    results.findings += _dropped_findings(summary, reader)
    warnings = [
        *_row_warnings(summary, dataset_stats.read_stats, reader),
        *_file_warnings(results, summary.name, origins),
    ]
    for message in warnings:
        results.findings.append(Finding(code=message.code, dataset=summary.name, message=message))
    for message in _notes(summary, reader):
        results.findings.append(Finding(code=message.code, dataset=summary.name, level="note", message=message))


def add_abstentions(results: Evaluation, dataset_stats: DatasetStats, reader: BatchReader) -> None:
    """Adds what models gave instead of a class, and the signs that an answer was taken for what it is not."""
    layout = reader.table.layout
    for model, column in layout.predictions.items():
        found = list(_called_negative(dataset_stats, reader, model))
        if column in layout.abstain:
            counter = dataset_stats.read_stats.abstentions[column]
            results.abstentions.append(_abstention_record(dataset_stats.dataset, model, counter))
            found += [
                *_unanswered_classes(dataset_stats, model),
                *_classes_with_punctuation(dataset_stats, model, counter),
            ]
        for message in found:
            finding = Finding(code=message.code, dataset=dataset_stats.dataset, model=model, message=message)
            if message.code == "answer_names_the_rest":
                finding.level = "note"
            results.findings.append(finding)


def _summary(dataset_stats: DatasetStats, reader: BatchReader) -> DatasetSummary:
    labelled = reader.table.layout.settings.labelled
    read_stats, cross_validation = dataset_stats.read_stats, dataset_stats.cross_validation
    merged = [
        MergedSpelling(column=column, spelling=spelling, read_as=read_as, rows=rows)
        for column, spelling, read_as, rows in reader.coder.merged_spellings(read_stats)
    ]
    dropped = list(_emptied(dataset_stats, reader, read_stats.dropped_from))
    weightless = {
        slice_id: cases
        for slice_id, cases in read_stats.weightless_in.items()
        if slice_id not in read_stats.dropped_from
    }
    return DatasetSummary(
        name=dataset_stats.dataset,
        models=[model.name for model in dataset_stats.dataset_plan.models],
        classes=dataset_stats.classes,
        labelled=labelled,
        cases=dataset_stats.class_cases if labelled else [0 for _ in dataset_stats.classes],
        total_cases=dataset_stats.size(None),
        folds=FoldSummary(count=len(cross_validation.names), repeats=cross_validation.repeats)
        if cross_validation
        else None,
        weighted=reader.table.layout.weight is not None,
        rows_read=read_stats.read,
        rows_filtered=read_stats.filtered,
        rows_paired=read_stats.paired,
        rows_weightless=read_stats.weightless,
        rows_dropped=dict(sorted(read_stats.dropped.items())),
        rows_used=read_stats.used,
        merged=merged,
        slices_dropped=[size for size in dropped if None not in size.slice.values()],
        missing_value_slices_dropped=[size for size in dropped if None in size.slice.values()],
        slices_weightless=list(_emptied(dataset_stats, reader, weightless)),
    )


def _emptied(dataset_stats: DatasetStats, reader: BatchReader, lost: Mapping[SliceId, int]) -> Iterator[SliceSize]:
    """The slices that lost all their cases."""
    for slice_id, names in name_slices(
        reader.table, dataset_stats.read_stats, lost.keys() - dataset_stats.labels.keys()
    ).items():
        cases = math.ceil(lost[slice_id] / dataset_stats.repeats)
        small = cases < dataset_stats.plan.min_slice
        yield SliceSize(dataset=dataset_stats.dataset, slice=names, cases=cases, positives=None, small=small)


def _cluster_findings(summary: ClusterSummary, dataset_stats: DatasetStats) -> Iterator[Finding]:
    dataset = dataset_stats.dataset
    if summary.count == 1:
        yield Finding(code="few_clusters", dataset=dataset, message=Message("one_cluster", column=summary.column))
        return
    sizes = zip(dataset_stats.classes, summary.holding, summary.effective_holding, strict=True)
    thin = [(name, count, effective) for name, count, effective in sizes if count and round(effective) < _FEW_CLUSTERS]
    if not thin:
        return
    if dataset_stats.plan.task.positive is None:
        code = "few_clusters_of_tags" if dataset_stats.tags else "few_clusters_of_classes"
        message = Message(code, least=_FEW_CLUSTERS, names=[name for name, _, _ in thin])
    else:
        name, count, effective = min(thin, key=lambda size: round(size[2], 9))
        if round(effective) < min(count, _FEW_CLUSTERS) - 1:
            message = Message("uneven_clusters", name=name, count=count, effective=effective)
        else:
            message = Message("few_clusters", name=name, count=count)
    # Intervals allow for few clusters, but a class that lies in one has none.
    level: Level = "warning" if any(count == 1 for _, count, _ in thin) else "note"
    yield Finding(code="few_clusters", dataset=dataset, level=level, message=message)


def _label_findings(config: Config, dataset_stats: DatasetStats, layout: Layout) -> Iterator[Finding]:
    """What a reader must know about late labels: that they are not mature, or that some match no case."""
    dataset, matches = dataset_stats.dataset, dataset_stats.read_stats.labels
    if not layout.settings.labelled and (day := config.mature_from(dataset)):
        message = Message("labels_immature", period=config.period, day=str(day))
        yield Finding(code=message.code, dataset=dataset, message=message)
    if matches.unmatched:
        message = Message("labels_unmatched", count=matches.unmatched, total=matches.total)
        is_many = matches.unmatched > _MANY_UNMATCHED * matches.total
        if holds_one_period(layout, dataset_stats.read_stats):
            is_many = matches.unmatched == matches.total
        yield Finding(code=message.code, dataset=dataset, level="warning" if is_many else "note", message=message)
    if _lacks_outcomes(layout, dataset_stats.read_stats):
        assert layout.settings.labels
        message = Message("outcomes_missing", period=config.period, absent=layout.settings.labels.absent)
        yield Finding(code=message.code, dataset=dataset, message=message)


def _lacks_outcomes(layout: Layout, read_stats: ReadStats) -> bool:
    """Whether all of the period's cases pass for `absent`, where the rest of the log would have some labelled."""
    labels, matches = layout.settings.labels, read_stats.labels
    if not (layout.period and layout.has_late_labels and labels and labels.absent):
        return False
    matched = matches.total - matches.unmatched
    if holds_one_period(layout, read_stats):
        return not matched
    own_rows = read_stats.read - read_stats.of_other_periods
    return not read_stats.labels_in_period and matched * own_rows / read_stats.of_other_periods >= _LABELS_EXPECTED


def _fold_findings(dataset_stats: DatasetStats, layout: Layout) -> Iterator[Finding]:
    if dataset_stats.cross_validation is None:
        return
    for message in _leaks(dataset_stats, dataset_stats.cross_validation, layout):
        yield Finding(code="fold_leak", dataset=dataset_stats.dataset, message=message)
    for message in _unlike_repeats(dataset_stats, dataset_stats.cross_validation):
        yield Finding(code="repeats_differ", dataset=dataset_stats.dataset, message=message)
    sizes = _fold_sizes(dataset_stats, dataset_stats.cross_validation)
    if max(sizes) > _UNEVEN * min(sizes):
        message = Message("uneven_folds", fewest=min(sizes), most=max(sizes))
        yield Finding(code=message.code, dataset=dataset_stats.dataset, level="note", message=message)
    for message in _small_folds(dataset_stats, dataset_stats.cross_validation):
        yield Finding(code="small_folds", dataset=dataset_stats.dataset, level="note", message=message)


def _leaks(dataset_stats: DatasetStats, cross_validation: CrossValidation, layout: Layout) -> Iterator[Message]:
    ids = dataset_stats.read_stats.leaks["id"].leaks()
    # With the fold in the id, the rest may only number the rows within each fold.
    numbers_rows = layout.id_names_fold and ids.ids <= max(_fold_sizes(dataset_stats, cross_validation))
    if ids.leaking and not numbers_rows and layout.case_id != [layout.cluster]:
        code = "ids_leak" if cross_validation.repeats > 1 else "ids_leak_or_repeat"
        yield Message(code, extent=_extent(" + ".join(layout.case_id), ids))
    clusters = dataset_stats.read_stats.leaks["cluster"].leaks()
    if clusters.leaking:
        yield Message("clusters_leak", extent=_extent(str(layout.cluster), clusters))


def _fold_sizes(dataset_stats: DatasetStats, cross_validation: CrossValidation) -> list[int]:
    return [int(dataset_stats.labels[part].cases.sum()) for _, part in cross_validation.parts(None)]


def _extent(column: str, leaks: Leaks) -> Message:
    code = "leaks_counted" if leaks.exact else "leaks_sampled"
    return Message(code, column=column, count=leaks.leaking, total=leaks.ids)


def _unlike_repeats(dataset_stats: DatasetStats, cross_validation: CrossValidation) -> Iterator[Message]:
    cases: Counter[str | None] = Counter()
    for name, size in zip(cross_validation.names.values(), _fold_sizes(dataset_stats, cross_validation), strict=True):
        cases[name.repeat] += size
    for code, sizes in (
        ("repeats_differ_in_folds", cross_validation.folds_in_repeat),
        ("repeats_differ_in_cases", cases),
    ):
        smallest, largest = min(sizes, key=sizes.__getitem__), max(sizes, key=sizes.__getitem__)
        if sizes[smallest] < sizes[largest]:
            yield Message(code, smallest=smallest, fewest=sizes[smallest], largest=largest, most=sizes[largest])


def _small_folds(dataset_stats: DatasetStats, cross_validation: CrossValidation) -> Iterator[Message]:
    """Notes small folds. The mean has the bias of a sample of one fold's size, which no number of folds removes."""
    positive = dataset_stats.plan.task.positive
    cases = dataset_stats.cases(None).tolist()
    if positive is not None:
        cases = [cases[positive]]
    in_a_fold = [own * cross_validation.repeats / len(cross_validation.names) for own in cases if own]
    if dataset_stats.dataset_plan.scored and in_a_fold and min(in_a_fold) < FEW_CASES:
        yield Message("small_folds_of_classes" if positive is None else "small_folds", least=FEW_CASES)


def why_dropped(summary: DatasetSummary) -> list[Message]:
    """How many rows were dropped for each reason."""
    return [Message("rows_with", rows=rows, reason=why) for why, rows in summary.rows_dropped.items()]


def _dropped_findings(summary: DatasetSummary, reader: BatchReader) -> Iterator[Finding]:
    """The rows that were dropped. It is a note if they would change little even were all of the rarest class."""
    dropped = sum(summary.rows_dropped.values())
    if not dropped:
        return
    share = dropped / (dropped + summary.rows_used)
    examples = [Message("unmatched_ids", reason=why, ids=ids) for why, ids in reader.table.unmatched.items()]
    message = Message("rows_dropped", count=dropped, share=share, reasons=why_dropped(summary), examples=examples)
    rarest = min(summary.cases) / summary.size if summary.labelled else 1
    # A row with a count or a weight may stand for any share of the cases.
    are_rows_alike = not summary.weighted and summary.size <= summary.rows_used
    is_few = are_rows_alike and share <= _FEW_DROPPED * rarest
    yield Finding(code=message.code, dataset=summary.name, level="note" if is_few else "warning", message=message)


def _row_warnings(summary: DatasetSummary, read_stats: ReadStats, reader: BatchReader) -> Iterator[Message]:
    if emptied := summary.slices_dropped + summary.missing_value_slices_dropped:
        yield Message("slices_dropped", slices=[size.slice for size in emptied])
    if read_stats.undated:
        yield Message("rows_undated", count=read_stats.undated, column=reader.table.layout.date_column)
    if summary.slices_weightless:
        yield Message("slices_weightless", slices=[size.slice for size in summary.slices_weightless])
    for column, values in reader.table.layout.where.items():
        if unseen := [value for value in values if (column, value) not in read_stats.wanted_seen]:
            yield Message("filter_unmatched", column=column, values=unseen)
        if passed_over := read_stats.nearly_wanted_in(column):
            yield Message("filter_near_miss", column=column, values=passed_over)


def _id_findings(dataset: str, repeats: Repeats, layout: Layout) -> Iterator[Finding]:
    """What the ids show: clusters that the config does not name, or rows that may have been exported twice."""
    if layout.inferred_cluster and layout.inferred_cluster != layout.id:
        message = Message("clusters_inferred", column=layout.cluster_name)
        yield Finding(code=message.code, dataset=dataset, level="note", message=message)
    if not repeats.repeating:
        return
    code = "repeats_counted" if repeats.exact else "repeats_estimated"
    extent = Message(code, column=" + ".join(layout.id), count=repeats.repeating, rows=repeats.rows)
    if layout.infers_clusters:
        yield Finding(code="repeated_ids", dataset=dataset, message=Message("ids_as_clusters", extent=extent))
    elif layout.settings.cluster is not False and layout.case_id != [layout.cluster]:
        # `cluster` or `folds` says how rows depend on each other, so this is no guard.
        yield Finding(code="duplicate_ids", dataset=dataset, message=Message("repeated_ids", extent=extent))


def _file_warnings(results: Evaluation, dataset: str, origins: list[Origin]) -> Iterator[Message]:
    if unread := _possible_parts(results, dataset):
        yield Message("files_skipped", files=unread)
    if numbered := list(dict.fromkeys(origin.name for origin in origins if origin.numbered)):
        yield Message("numbers_as_header", files=numbered)


def _possible_parts(results: Evaluation, dataset: str) -> list[str]:
    """The files in the dataset's folder that were passed over for their ending, and are not plainly something else."""
    return [
        file.name
        for file in results.provenance.skipped
        if file.dataset == dataset and file.reason == "ending" and not file.name.lower().endswith(_NOT_ROWS)
    ]


def _notes(summary: DatasetSummary, reader: BatchReader) -> Iterator[Message]:
    layout = reader.table.layout
    if unscored := [model for model in layout.confidences if model not in layout.scores]:
        yield Message("confidence_unused", models=unscored)
    if notable := [found for found in summary.merged if not _is_padded_class(found, layout.class_columns)]:
        merges = [Message("read_as", spelling=found.spelling, read_as=found.read_as) for found in notable]
        yield Message("spellings_merged", readings=merges)


def _is_padded_class(merged: MergedSpelling, class_columns: Collection[str]) -> bool:
    """Stored as decimals, the classes 0 and 1 print as 0E-9 and 1.000000000, which leaves nothing to check."""
    return merged.column in class_columns and is_number(merged.spelling) and tidy(merged.spelling) == merged.read_as


def _called_negative(dataset_stats: DatasetStats, reader: BatchReader, model: str) -> Iterator[Message]:
    """Warns of answers such as "I cannot say", which `negative: rest` takes for negative."""
    if not (reader.coder.rest and reader.table.layout.settings.labelled):
        return
    layout, read_stats = reader.table.layout, dataset_stats.read_stats
    column = layout.predictions[model]
    labels = set(map(normalize, read_stats.spellings[layout.label]))
    negatives = reader.coder.others(read_stats.spellings[column])
    strange = [value for value in most_common_first(negatives) if value not in labels]
    if not strange:
        return
    usual = read_stats.usual_spellings(column)
    rows = sum(negatives[value] for value in strange)
    # A model's only other answer is most likely its name for the rest.
    code = "answer_names_the_rest" if len(negatives) == 1 else "answers_called_negative"
    yield Message(code, model=model, count=rows, answers=[usual[value] for value in strange[:_ANSWERS_NAMED]])


def _abstention_record(dataset: str, model: str, counter: AnswerCounter) -> Abstentions:
    counts = counter.counts()
    common = most_common_first(counts)[:_ANSWERS_STORED]
    answers = [AbstainingAnswer(answer=answer or None, rows=counts[answer]) for answer in common]
    return Abstentions(dataset=dataset, model=model, rows=counter.rows, answers=answers)


def _unanswered_classes(dataset_stats: DatasetStats, model: str) -> Iterator[Message]:
    """Warns of a class that a model never gives. It may spell the class its own way, and so seem to abstain."""
    cells = dataset_stats.sums.on(None, model).matrices[PREDICTION]
    *answered, abstained = cells.dense_weights().sum(axis=0).tolist()
    if not any(answered):
        yield Message("never_answers", model=model)
    elif abstained and len(answered) == 2 and not all(answered):
        yield Message("class_never_answered", model=model, name=dataset_stats.classes[answered.index(0)])


def _classes_with_punctuation(dataset_stats: DatasetStats, model: str, counter: AnswerCounter) -> Iterator[Message]:
    """Answers that are a class but for the marks around it, such as **yes**."""
    classes, counts = set(map(normalize, dataset_stats.classes)), counter.counts()
    punctuated = [
        answer for answer in most_common_first(counts) if normalize(answer.lstrip(_BEFORE).rstrip(_AFTER)) in classes
    ]
    if punctuated:
        rows = sum(counts[answer] for answer in punctuated)
        yield Message("abstentions_like_classes", model=model, count=rows, answers=punctuated[:_ANSWERS_NAMED])

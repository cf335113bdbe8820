"""What became of a dataset's rows."""

import math
from collections.abc import Collection, Iterator, Mapping

from reportgen.analysis.cluster_sizes import cluster_findings
from reportgen.analysis.fold_findings import of_the_split
from reportgen.data.batches import BatchReader
from reportgen.data.census import Census
from reportgen.data.repeats import Repeats
from reportgen.data.storage.store import Origin
from reportgen.data.summary import merged_spellings, name_slices
from reportgen.measure.measurements import Measurements
from reportgen.measure.sampling import Sampling
from reportgen.results.records import DatasetSummary, Evaluation, Finding, FoldSummary, MergedSpelling, SliceSize
from reportgen.stats.batch import Segment
from reportgen.words.message import Message
from reportgen.words.text import is_number, tidy

_NOT_ROWS = ("readme", "license", ".md", ".pdf", ".html", ".png", ".yaml", ".yml", ".log", ".crc", ".md5", ".sha256")


def account(
    results: Evaluation, measured: Measurements, sampling: Sampling, reader: BatchReader, origins: list[Origin]
) -> None:
    """Adds the dataset's summary to `results`, and the findings about its rows."""
    measured.census.merge(reader.table.strays)
    summary = _summary(measured, reader)
    results.datasets.append(summary)
    summary.clusters = sampling.cluster_summary(measured, str(reader.table.layout.cluster))
    if summary.clusters:
        results.findings += cluster_findings(summary.clusters, measured)
    results.findings += of_the_split(measured, reader.table.layout)
    warnings = [*_row_warnings(summary, measured.census, reader), *_file_warnings(results, summary.name, origins)]
    for message in warnings:
        results.findings.append(Finding(code=message.code, dataset=summary.name, message=message))
    for message in _notes(summary, reader):
        results.findings.append(Finding(code=message.code, dataset=summary.name, level="note", message=message))


def _notes(summary: DatasetSummary, reader: BatchReader) -> Iterator[Message]:
    layout = reader.table.layout
    if unscored := [model for model in layout.confidences if model not in layout.scores]:
        yield Message("confidence_unused", models=unscored)
    if notable := [found for found in summary.merged if not _is_padded_class(found, layout.class_columns)]:
        readings = [Message("read_as", spelling=found.spelling, read_as=found.read_as) for found in notable]
        yield Message("spellings_merged", readings=readings)


def _file_warnings(results: Evaluation, dataset: str, origins: list[Origin]) -> Iterator[Message]:
    if unread := _possible_parts(results, dataset):
        yield Message("files_skipped", files=unread)
    if numbered := list(dict.fromkeys(origin.name for origin in origins if origin.numbered)):
        yield Message("numbers_as_header", files=numbered)


def _is_padded_class(merged: MergedSpelling, class_columns: Collection[str]) -> bool:
    """Stored as decimals, the classes 0 and 1 print as 0E-9 and 1.000000000, which leaves nothing to check."""
    return merged.column in class_columns and is_number(merged.spelling) and tidy(merged.spelling) == merged.read_as


def _possible_parts(results: Evaluation, dataset: str) -> list[str]:
    """The files in the dataset's folder that were passed over for their ending, and are not plainly something else."""
    return [
        file.name
        for file in results.provenance.skipped
        if file.dataset == dataset and file.reason == "ending" and not file.name.lower().endswith(_NOT_ROWS)
    ]


def _summary(measured: Measurements, reader: BatchReader) -> DatasetSummary:
    labelled = reader.table.layout.settings.labelled
    census, folding = measured.census, measured.folding
    merged = [
        MergedSpelling(column=column, spelling=spelling, read_as=read_as, rows=rows)
        for column, spelling, read_as, rows in merged_spellings(reader.table, reader.coder, census)
    ]
    dropped = list(_emptied(measured, reader, census.dropped_from))
    weightless = {
        segment: cases for segment, cases in census.weightless_in.items() if segment not in census.dropped_from
    }
    return DatasetSummary(
        name=measured.dataset,
        models=[model.name for model in measured.lineup.models],
        classes=measured.classes,
        labelled=labelled,
        cases=measured.class_cases if labelled else [0 for _ in measured.classes],
        total_cases=measured.size(None),
        folds=FoldSummary(count=len(folding.names), repeats=folding.repeats) if folding else None,
        weighted=reader.table.layout.weight is not None,
        rows_read=census.read,
        rows_filtered=census.filtered,
        rows_paired=census.paired,
        rows_weightless=census.weightless,
        rows_dropped=dict(sorted(census.dropped.items())),
        rows_used=census.used,
        merged=merged,
        slices_dropped=[size for size in dropped if None not in size.slice.values()],
        missing_value_slices_dropped=[size for size in dropped if None in size.slice.values()],
        slices_weightless=list(_emptied(measured, reader, weightless)),
    )


def _emptied(measured: Measurements, reader: BatchReader, lost: Mapping[Segment, int]) -> Iterator[SliceSize]:
    """The slices that lost all their cases."""
    for segment, names in name_slices(reader.table, measured.census, lost.keys() - measured.labels.keys()).items():
        cases = math.ceil(lost[segment] / measured.repeats)
        small = cases < measured.plan.min_slice
        yield SliceSize(dataset=measured.dataset, slice=names, cases=cases, positives=None, small=small)


def _row_warnings(summary: DatasetSummary, census: Census, reader: BatchReader) -> Iterator[Message]:
    if dropped := census.dropped.total():
        yield Message(
            "rows_dropped",
            count=dropped,
            share=dropped / (dropped + census.used),
            reasons=[Message("rows_with", rows=rows, reason=why) for why, rows in summary.rows_dropped.items()],
            examples=[Message("unmatched_ids", reason=why, ids=ids) for why, ids in reader.table.unmatched.items()],
        )
    if emptied := summary.slices_dropped + summary.missing_value_slices_dropped:
        yield Message("slices_dropped", slices=[size.slice for size in emptied])
    if summary.slices_weightless:
        yield Message("slices_weightless", slices=[size.slice for size in summary.slices_weightless])
    repeats = census.ids.repeats()
    if repeats.repeating and reader.table.layout.case_id != [reader.table.layout.cluster]:
        yield _repeated_ids(" + ".join(reader.table.layout.id), repeats)
    for column, values in reader.table.layout.where.items():
        if unseen := [value for value in values if (column, value) not in census.wanted_seen]:
            yield Message("filter_unmatched", column=column, values=unseen)
        if passed_over := census.nearly_wanted_in(column):
            yield Message("filter_near_miss", column=column, values=passed_over)


def _repeated_ids(column: str, repeats: Repeats) -> Message:
    code = "repeats_counted" if repeats.exact else "repeats_estimated"
    return Message("repeated_ids", extent=Message(code, column=column, count=repeats.repeating, rows=repeats.rows))

"""The input formats, and which of them a file is in."""

from collections.abc import Callable
from typing import NamedTuple

from reportgen.config.schema import DataFile
from reportgen.io.chunk import Part, Request
from reportgen.io.files import File, uncompressed
from reportgen.io.formats.arrow import open_feather, open_parquet
from reportgen.io.formats.csv import open_delimited
from reportgen.io.formats.excel import open_workbook
from reportgen.io.formats.json import open_json
from reportgen.io.formats.numpy import open_arrays


class InputFormat(NamedTuple):
    endings: tuple[str, ...]  # in lower case
    open: Callable[[File, DataFile, Request], Part]
    compressed: bool = False  # by nature, so that its rows take more room in memory than its file does


# By the name in a dataset's `format`. A new name also goes into the config's `DataFormat`.
FORMATS = {
    "csv": InputFormat((".csv", ".txt"), open_delimited),
    "tsv": InputFormat((".tsv", ".tab"), open_delimited),
    "json": InputFormat((".json",), open_json),
    "jsonl": InputFormat((".jsonl", ".ndjson"), open_json),
    "parquet": InputFormat((".parquet", ".pq", ".parq"), open_parquet, compressed=True),
    "feather": InputFormat((".feather", ".arrow", ".arrows", ".ipc"), open_feather),
    "xlsx": InputFormat((".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), open_workbook, compressed=True),
    "npy": InputFormat((".npy",), open_arrays),
    "npz": InputFormat((".npz",), open_arrays, compressed=True),
}


def format_of(file: File, settings: DataFile) -> InputFormat:
    """The format that the config names, else that of the file's ending, else CSV."""
    return FORMATS[settings.format or format_by_ending(file.path) or "csv"]


def format_by_ending(path: str) -> str | None:
    """The name of the format that has this file's ending, if any has."""
    ending = uncompressed(path).suffix.lower()
    return next((name for name, known in FORMATS.items() if ending in known.endings), None)

"""The Python API."""

import os
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from reportgen.commands import pipeline
from reportgen.commands.arrays import DATASET, ArrayJob
from reportgen.config.loading import ConfigSource
from reportgen.errors import ReportgenError
from reportgen.i18n.text import counted, one_of, quote
from reportgen.report import formats as outputs
from reportgen.report.templating import Templates
from reportgen.results import storage
from reportgen.results.folder import config_folder
from reportgen.results.lookup import one_record
from reportgen.results.records import Evaluation

StrPath = str | os.PathLike[str]


class Results:
    """What a run found. Get one from `evaluate`, `run` or `load_results`. In a notebook it shows as the report."""

    def __init__(self, evaluation: Evaluation, config_at: Path, saved: bytes | None = None) -> None:
        self._evaluation, self._config_at = evaluation, config_at.absolute()
        self._saved = saved

    @property
    def verdict(self) -> str | None:
        """`pass`, `fail` or `inconclusive`; None without checks."""
        return self._evaluation.verdict

    def value(
        self,
        metric: str,
        *,
        model: str | None = None,
        dataset: str | None = None,
        at: float | str | None = None,
        class_: str | int | None = None,
        average: str | None = None,
        slice: Mapping[str, Any] | None = None,
    ) -> float | None:
        """One number, or None where it is undefined. Give as many of the keywords as it takes to single it out."""
        if slice is not None and not isinstance(slice, Mapping):
            raise ReportgenError('`slice` maps columns to values, as in slice={"region": "EU"}')
        given = {"dataset": dataset, "model": model, "at": at, "class_": class_, "average": average}
        return one_record(self._evaluation, metric, slice or {}, given).value

    def to_dict(self) -> dict[str, Any]:
        """The content of results.json."""
        return storage.as_dict(self._evaluation)

    def to_frame(self, records: str = "metrics") -> Any:
        """One of the lists of results.json as a pandas DataFrame. An undefined value is NaN there."""
        import pandas as pd

        lists = {name: value for name, value in self.to_dict().items() if isinstance(value, list)}
        if records not in lists:
            raise ReportgenError(f"results have no list {quote(records)}.{one_of(records, lists)}")
        return pd.DataFrame(lists[records])

    def __repr__(self) -> str:
        found = self._evaluation
        sizes = f"{counted(len(found.config.models), 'model')}, {counted(len(found.datasets), 'dataset')}"
        return f"<Results {found.config.title!r}: {sizes}, verdict {found.verdict}>"

    def _repr_html_(self) -> str:
        # In a frame of its own, the report's styles cannot reach the notebook.
        templates = Templates.of(self._evaluation.config, self._config_at)
        page = outputs.render(self._evaluation, ["html"], templates)["report.html"].decode()
        source = escape(_in_frame(page))
        return f'<iframe title="Report" sandbox="allow-scripts" width="100%" height="800" srcdoc="{source}"></iframe>'


def _in_frame(page: str) -> str:
    """Otherwise links to anchors would load the notebook's own address into the frame."""
    return page.replace("<head>", '<head><base href="about:srcdoc">', 1)


def evaluate(config: ConfigSource, data: Mapping[str, Any] | None = None) -> Results:
    """Compute the results and write nothing. `data` maps names of datasets to frames that replace their files."""
    loaded = pipeline.load(config, frames=_frame_names(data))
    return Results(pipeline.evaluate(loaded, data), loaded.document.folder)


def evaluate_arrays(labels: Any, outputs: Any, /, **keys: Any) -> Results:
    """`evaluate` without a table. `outputs` is a model's scores or predictions, or a mapping of several by name.

    The keywords are config keys. Those that name a column there take an array here, and `slices` a mapping of arrays.
    """
    job = ArrayJob(labels, outputs, keys)
    return evaluate(job.config, {DATASET: job.frame})


def run(
    config: ConfigSource,
    output: StrPath | None = None,
    *,
    data: Mapping[str, Any] | None = None,
    formats: Sequence[str] | None = None,
) -> Results:
    """The whole job, like `reportgen run`. A failed check raises nothing: see `Results.verdict`."""
    loaded = pipeline.load(config, frames=_frame_names(data))
    evaluation, _ = pipeline.run(loaded, Path(output or pipeline.default_output(loaded)), formats, data)
    return Results(evaluation, loaded.document.folder)


def render(results: Results, output: StrPath, *, formats: Sequence[str] | None = None) -> list[Path]:
    """Write the reports into the folder `output`, and return the files written."""
    names = pipeline.render(results._evaluation, results._config_at, Path(output), formats, results._saved)
    return [Path(output, name) for name in names]


def load_results(path: StrPath) -> Results:
    """Read a results.json, or the one in a folder."""
    file = storage.located(Path(path))
    saved = pipeline.open_saved(file)
    return Results(saved.evaluation, config_folder(file.parent), saved.content)


def _frame_names(data: Mapping[str, Any] | None) -> list[str]:
    if data is not None and not isinstance(data, Mapping):
        raise ReportgenError('`data` maps names of datasets to frames, as in data={"test": frame}')
    return list(data or ())

"""The Python API."""

import os
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reportgen.commands import arrays, pipeline
from reportgen.config.loading import ConfigSource
from reportgen.errors import NoRows, ReportgenError
from reportgen.i18n import use_language
from reportgen.i18n.text import counted, one_of, quote
from reportgen.report import formats as outputs
from reportgen.report.assembly import RenderContext
from reportgen.report.formats.xlsx import as_frame
from reportgen.report.names import find_block
from reportgen.report.templating import Templates
from reportgen.results import lookup, storage
from reportgen.results.folder import config_folder, marking_failure
from reportgen.results.records import Evaluation
from reportgen.saved import read_results, results_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes

StrPath = str | os.PathLike[str]


class Results:
    """What a run found. Get one from `evaluate`, `run` or `load_results`. In a notebook it shows as the report."""

    def __init__(self, evaluation: Evaluation, config_at: Path, saved: bytes | None = None) -> None:
        self._evaluation, self._config_at = evaluation, config_at.absolute()
        self._saved = saved

    @property
    def verdict(self) -> str | None:
        """`pass`, `fail` or `inconclusive`; None without checks.

        Example:
            >>> checks = [{"metric": "recall", "min": 0.8}]
            >>> reportgen.evaluate_arrays([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9], checks=checks).verdict
            'fail'
        """
        return self._evaluation.verdict

    @property
    def light(self) -> str | None:
        """`green`, `amber` or `red`; None without checks.

        Example:
            >>> checks = [{"metric": "recall", "min": 0.5, "warn": {"min": 0.8}}]
            >>> reportgen.evaluate_arrays([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9], checks=checks).light
            'amber'
        """
        return self._evaluation.light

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
        """One number, or None where it is undefined. Give as many of the keywords as it takes to single it out.

        Args:
            metric: A name that `reportgen metrics` lists, or one of the config's own.
            model: The name of the model.
            dataset: The name of the dataset.
            at: The operating point: a threshold, or its name.
            class_: The class or tag, for the value of one class.
            average: The average over classes, such as `macro`.
            slice: Columns and their values, such as `{"region": "EU"}`. Default: all rows.

        Raises:
            ReportgenError: If no number matches, or several do. The message lists the choices.

        Example:
            >>> results = reportgen.evaluate_arrays([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9], thresholds=[0.3, 0.5])
            >>> results.value("recall", at=0.3)
            1.0
        """
        given = {"dataset": dataset, "model": model, "at": at, "class_": class_, "average": average}
        return lookup.one_record(self._evaluation, metric, slice, **given).value

    def plot(self, name: str, ax: "Axes | None" = None, **keywords: Any) -> "Axes":
        """Draw one of the report's figures with matplotlib, and return its Axes.

        Args:
            name: The figure's short name, such as `roc`. docs/documents.md lists them.
            ax: The Axes to draw on, in your own style. Default: a new figure in the report's, outside pyplot.
            **keywords: As many of `dataset`, `model`, `at`, `metric`, `slicing` and `of` as it takes to single it out.

        Raises:
            ReportgenError: If no figure matches, or several do. The message lists the choices.

        Example:
            >>> results = reportgen.evaluate_arrays([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9])
            >>> ax = results.plot("roc")
            >>> ax.get_xlabel()
            'False positive rate'
            >>> ax.figure.savefig("roc.png")
        """
        with use_language(self._evaluation.config.report.language):
            figures = self._context.figures
        return self._context.painter.draw(find_block("figure", figures, name, **keywords), ax)

    def table(self, name: str, **keywords: Any) -> Any:
        """One of the report's tables as a pandas DataFrame, with unrounded numbers and a column for each limit.

        Args:
            name: The table's short name, such as `confusion`. docs/documents.md lists them.
            **keywords: As many of `dataset`, `model`, `at`, `slicing`, `of` and `against` as single it out.

        Raises:
            ReportgenError: If no table matches, or several do. The message lists the choices.

        Example:
            >>> results = reportgen.evaluate_arrays([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9])
            >>> results.table("confusion")["Total"].tolist()
            [2, 2, 4]
        """
        language = self._evaluation.config.report.language
        with use_language(language):
            tables = self._context.tables
        table = find_block("table", tables, name, **keywords)
        with use_language(language):
            return as_frame(table)

    @cached_property
    def _context(self) -> RenderContext:
        return RenderContext(self._evaluation, Templates())

    def __getstate__(self) -> dict[str, Any]:
        """What pickle keeps. Figures hold functions, and are made again when they are needed."""
        return {name: value for name, value in vars(self).items() if name != "_context"}

    def to_dict(self) -> dict[str, Any]:
        """The content of results.json, as plain dicts and lists.

        Example:
            >>> results = reportgen.evaluate_arrays([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9])
            >>> results.to_dict()["datasets"][0]["cases"]
            [2, 2]
        """
        return storage.as_dict(self._evaluation)

    def to_frame(self, records: str = "metrics") -> Any:
        """One of the lists of results.json as a pandas DataFrame. An undefined value is NaN there.

        Args:
            records: The name of the list, such as `metrics`, `comparisons` or `checks`.

        Example:
            >>> results = reportgen.evaluate_arrays([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9])
            >>> results.to_frame().query("metric == 'roc_auc'")["value"].tolist()
            [0.75]
        """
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
        page = outputs.write(RenderContext(self._evaluation, templates), ["html"])["report.html"].decode()
        # Without a base, links to anchors would load the notebook's own address into the frame.
        source = escape(page.replace("<head>", '<head><base href="about:srcdoc">', 1))
        return f'<iframe title="Report" sandbox="allow-scripts" width="100%" height="800" srcdoc="{source}"></iframe>'


def evaluate(config: ConfigSource, data: Mapping[str, Any] | None = None, *, period: str | None = None) -> Results:
    """Compute the results and write nothing. It reads a `history` folder, but adds no entry.

    Args:
        config: The path of a YAML file, or a mapping whose paths are relative to the working directory.
        data: By the name of a dataset, a frame that replaces its files: pandas, Polars, Arrow or a mapping of columns.
        period: Such as `2026-W10`. Default: `history.period`, or with `history.every` the last whole one.

    Raises:
        ReportgenError: For a bad config or bad data, with the message that the command would print.

    Example:
        >>> config = {"label": "y", "positive": 1, "models": {"mine": {"score": "p"}}}
        >>> data = {"test": {"y": [0, 0, 1, 1], "p": [0.1, 0.6, 0.4, 0.9]}}
        >>> reportgen.evaluate(config, data).value("roc_auc")
        0.75
    """
    loaded = pipeline.load(config, (), *_frames_and_period(data, period))
    return Results(pipeline.evaluate(loaded, data), loaded.document.folder)


def evaluate_arrays(labels: Any, outputs: Any, /, **keys: Any) -> Results:
    """Compute the results from arrays, whose rows are paired by position.

    Args:
        labels: The true class of each case.
        outputs: A model's scores or predictions, or a mapping of several models' by name.
        **keys: Config keys. Those that name a column there take an array here, and `slices` a mapping of arrays.

    Example:
        >>> outputs = {"old": [0.2, 0.6, 0.1, 0.7], "new": [0.1, 0.2, 0.4, 0.9]}
        >>> reportgen.evaluate_arrays([0, 0, 1, 1], outputs).value("roc_auc", model="new")
        1.0
    """
    job = arrays.ArrayJob(labels, outputs, keys)
    return evaluate(job.config, {arrays.DATASET: job.frame})


def evaluate_estimators(estimators: Any, features: Any, labels: Any, /, **keys: Any) -> Results:
    """Compute the results of fitted scikit-learn classifiers or pipelines, or of anything with their methods.

    Args:
        estimators: One estimator, or a mapping of several by name.
        features: What their `predict_proba`, or else `decision_function`, or else `predict` is given.
        labels: The true class of each case.
        **keys: Those of `evaluate_arrays`. Of two classes, `positive` defaults to the second of `classes_`.

    Example:
        >>> from sklearn.linear_model import LogisticRegression
        >>> X, y = [[0.1], [0.6], [0.4], [0.9]], ["no", "no", "yes", "yes"]
        >>> reportgen.evaluate_estimators(LogisticRegression().fit(X, y), X, y).value("roc_auc")
        0.75
    """
    by_model, keys = arrays.outputs_and_keys(estimators, features, keys)
    return evaluate_arrays(labels, by_model, **keys)


def run(
    config: ConfigSource,
    output: StrPath | None = None,
    *,
    data: Mapping[str, Any] | None = None,
    formats: Sequence[str] | None = None,
    period: str | None = None,
) -> Results:
    """Evaluate, write the reports and join the history, like `reportgen run`.

    A failed check raises nothing: see `Results.verdict`.

    Args:
        config: The path of a YAML file, or a mapping whose paths are relative to the working directory.
        output: The folder for the reports. Default: `outputs/<config's stem>`.
        data: By the name of a dataset, a frame that replaces its files.
        formats: The formats to write beside results.json. Default: the config's `report.formats`.
        period: Such as `2026-W10`, or `2026-W01..2026-W26` for a backfill, which gives the results of its last period
            and warns of each that is empty. Default: `history.period`, or with `history.every` the last whole one.

    Example:
        >>> config = {"label": "y", "positive": 1, "models": {"mine": {"score": "p"}}}
        >>> data = {"test": {"y": [0, 0, 1, 1], "p": [0.1, 0.6, 0.4, 0.9]}}
        >>> results = reportgen.run(config, "report", data=data, formats=["csv"])
        >>> Path("report/metrics.csv").exists()
        True
    """
    folder = Path(output or pipeline.default_output(config))
    with marking_failure(folder):
        periods = pipeline.load_periods(config, (), *_frames_and_period(data, period))
        evaluation, _ = pipeline.run(periods, folder, formats, _warn_if_empty, data)
    return Results(evaluation, periods[-1].document.folder)


def render(results: Results, output: StrPath, *, formats: Sequence[str] | None = None) -> list[Path]:
    """Write the reports of `results`, and return the paths of the files written.

    Args:
        results: What `evaluate`, `evaluate_arrays`, `run` or `load_results` returned.
        output: The folder for the reports.
        formats: The formats to write beside results.json. Default: the config's `report.formats`.

    Example:
        >>> results = reportgen.evaluate_arrays([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9])
        >>> Path("report/metrics.csv") in reportgen.render(results, "report", formats=["csv"])
        True
    """
    names = pipeline.render(results._evaluation, results._config_at, Path(output), formats, results._saved)
    return [Path(output, name) for name in names]


def load_results(path: StrPath) -> Results:
    """Read the results that this or an earlier release saved.

    Args:
        path: A results.json, or the folder that holds one.

    Raises:
        ReportgenError: If the file is damaged, or is too new for this release.

    Example:
        >>> results = reportgen.evaluate_arrays([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9])
        >>> files = reportgen.render(results, "report", formats=["json"])
        >>> reportgen.load_results("report").value("roc_auc")
        0.75
    """
    file = results_file(Path(path))
    saved = read_results(file)
    return Results(saved.evaluation, config_folder(file.parent), saved.content)


def _warn_if_empty(period: str, outcome: Evaluation | NoRows) -> None:
    if isinstance(outcome, NoRows):
        warnings.warn(f"{period} is empty, and was passed over: {outcome}", stacklevel=5)


def _frames_and_period(data: Mapping[str, Any] | None, period: object) -> tuple[list[str], str | None]:
    if data is not None and not isinstance(data, Mapping):
        raise ReportgenError('`data` maps names of datasets to frames, as in data={"test": frame}')
    return list(data or ()), None if period is None else str(period)  # a year or a day may come as a number or a date

"""A confusion matrix as shaded cells, as wide as the page."""

from collections.abc import Sequence

import numpy as np

from reportgen.i18n.translation import gettext
from reportgen.report.charts import style
from reportgen.report.charts.canvas import Canvas, LegendEntry
from reportgen.report.charts.labels import FONT_SIZE, shortened, text_width
from reportgen.report.charts.picture import Lettering
from reportgen.report.charts.style import Style
from reportgen.report.charts.svg import Drawing
from reportgen.report.charts.ticks import Ticks

# In points.
_WIDTH = 660
_WIDEST_NAME = 120
_LARGEST_CELL = 34
_BETWEEN_CELLS = 0.7
_SMALLEST_COUNT_SIZE = 5.5

# The least share of its row that a cell of each shade holds. Fine at the low end, where the errors are.
_SHARES = (0, 0.02, 0.05, 0.1, 0.25, 0.5, 0.75)
_OPACITIES = (0.07, 0.14, 0.22, 0.31, 0.41, 0.52, 0.64)
_MOST_COUNTS = 400  # more are not read, and make the file large


def shaded_matrix(actual: Sequence[str], predicted: Sequence[str], counts: np.ndarray, series: int) -> Drawing:
    """The rows of `counts` are the actual classes."""
    rows = [lines[0] for lines in shortened(actual, _WIDEST_NAME, most_lines=1)]
    columns = [lines[0] for lines in shortened(predicted, _WIDEST_NAME, most_lines=1)]
    left = max(map(text_width, rows)) + 10
    cell = min((_WIDTH - left - 12) / len(columns), _LARGEST_CELL)
    widest_column = max(map(text_width, columns))
    is_upright = widest_column <= cell - 1
    canvas = Canvas(
        gettext("Predicted"),
        gettext("Actual"),
        _legend(series),
        width=_WIDTH,
        height=cell * len(rows),
        length=cell * len(columns),
        left=left,
        below=0 if is_upright else widest_column - FONT_SIZE,
    )
    canvas.ax.x.limits, canvas.ax.y.limits = (-0.5, len(columns) - 0.5), (len(rows) - 0.5, -0.5)
    canvas.ax.x.ticks = canvas.ax.y.ticks = Ticks()
    _draw_rules(canvas, len(rows), len(columns))
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)
    _draw_cells(canvas, shares, cell, series)
    _write_counts(canvas, counts, shares, cell)
    for row, name in enumerate(rows):
        canvas.label_row(row, [name])
    for column, name in enumerate(columns):
        canvas.label_column(column, name, upright=is_upright)
    return canvas.finish()


def _shade(series: int, opacity: float, width: float) -> Style:
    return Style(style.colour(series), width, opacity=opacity)


def _legend(series: int) -> list[LegendEntry]:
    labels = [gettext("under {share:.0%} of its row", share=_SHARES[1]), *(f"≥ {share:.0%}" for share in _SHARES[1:])]
    return [LegendEntry(label, _shade(series, opacity, 8)) for label, opacity in zip(labels, _OPACITIES, strict=True)]


def _draw_rules(canvas: Canvas, rows: int, columns: int) -> None:
    """After every fifth class, to lead the eye to the names."""
    canvas.ax.horizontal_rules(np.arange(4.5, rows - 1, 5), style.GRID_LINE)
    canvas.ax.vertical_rules(np.arange(4.5, columns - 1, 5), style.GRID_LINE)


def _draw_cells(canvas: Canvas, shares: np.ndarray, cell: float, series: int) -> None:
    """All cells of one shade are one thick, broken line, which is far smaller than a rectangle for each."""
    shades = np.searchsorted(_SHARES, shares, "right") - 1
    half = (1 - _BETWEEN_CELLS / cell) / 2
    for shade, opacity in enumerate(_OPACITIES):
        rows, columns = np.nonzero((shades == shade) & (shares > 0))
        canvas.ax.horizontal_lines(rows, columns - half, columns + half, _shade(series, opacity, cell - _BETWEEN_CELLS))


def _write_counts(canvas: Canvas, counts: np.ndarray, shares: np.ndarray, cell: float) -> None:
    rows, columns = np.nonzero(counts)
    largest_first = np.argsort(-shares[rows, columns], kind="stable")[:_MOST_COUNTS]
    for row, column in zip(rows[largest_first].tolist(), columns[largest_first].tolist(), strict=True):
        count = float(counts[row, column])
        text = f"{count:.0f}" if count == round(count) or count >= 10 else f"{count:.2g}"
        size = round(min(FONT_SIZE * (cell - 1) / text_width(text), 0.6 * cell, FONT_SIZE), 1)
        if size >= _SMALLEST_COUNT_SIZE:
            canvas.ax.text(column, row + 0.36 * size / cell, text, Lettering("middle", size=size))

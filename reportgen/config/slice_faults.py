"""Rules for `slices` and `find_slices`."""

from collections import Counter
from collections.abc import Iterator

from reportgen.config.dataset_faults import time_zone_problems
from reportgen.config.document import KeyPath, Problem
from reportgen.config.name_faults import repeated_names
from reportgen.config.schema import Config, SliceColumn
from reportgen.words.text import fold, quote


def slicing_problems(config: Config) -> Iterator[Problem]:
    fix = "; give one of them a `name`"
    slicings = [", ".join(sorted(names)) for names in config.slicing_names()]
    yield from repeated_names(("slices",), "slicing", slicings, fix)
    for index, slicing in enumerate(config.slices):
        path = ("slices", index)
        if not slicing:
            yield path, "lists no column"
        yield from repeated_names(path, "column", (column.title for column in slicing), fix)
        for column in slicing:
            if column.bins is not None and column.every:
                yield path, "takes `bins` or `every`, not both"
            if column.bins is not None and (not column.bins or column.bins != sorted(set(column.bins))):
                yield (*path, "bins"), "must be rising numbers"
            if not column.every and (column.date_format or column.timezone != "UTC"):
                yield path, "`date_format` and `timezone` need `every`"
            yield from time_zone_problems((*path, "timezone"), column.timezone)
            yield from _order_problems(path, column)


def search_problems(config: Config) -> Iterator[Problem]:
    yield from repeated_names(("find_slices",), "column", map(fold, config.find_slices))
    if config.find_slices in (["true"], ["false"]):
        yield ("find_slices",), "must be a list of columns, or `auto`. For no search, remove the key"
    if config.find_slices and config.models and not any(map(config.points_of, config.models)):
        yield ("find_slices",), "searches the errors at an operating point, and no model has one. Add `thresholds`"


def _order_problems(path: KeyPath, column: SliceColumn) -> Iterator[Problem]:
    if column.order is None:
        return
    if column.bins is not None or column.every:
        yield (*path, "order"), "cannot stand beside `bins` or `every`, whose slices have an order of their own"
    elif not column.order:
        yield (*path, "order"), "lists no values"
    times = Counter(fold(value) for value in column.order)
    if twice := [value for value in column.order if times[fold(value)] > 1]:
        yield (*path, "order"), f"{quote(twice[0])} appears twice. Slices ignore letter case and outer spaces"


def band_problems(config: Config) -> Iterator[Problem]:
    has_probabilities = any(map(config.gives_probabilities, config.models))
    for index in config.banded_slicings:
        path = ("slices", index, "calibration")
        if not config.binary:
            yield path, f"needs a binary task (`positive`), and this one is {config.task.name}; remove it"
        elif config.models and not has_probabilities:
            yield (
                path,
                "needs a model whose `score` is a probability or a logit; raw scores and classes predict no rate",
            )

"""How often the intervals of impact ratios hold the true ratio."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from benchmarks import timing
from reportgen.commands import pipeline

RUNS = 400
CONFIG = {
    "positive": 1,
    "datasets": {"test": {"labelled": False}},
    "models": {"m": {"prediction": "selected"}},
    "fairness": {"groups": "g", "favourable": "positive"},
}

Draw = Callable[[np.random.Generator, np.ndarray, list[int]], dict[str, np.ndarray]]


def plain(rng: np.random.Generator, rates: np.ndarray, sizes: list[int]) -> dict[str, np.ndarray]:
    group = np.repeat(np.arange(len(sizes)), sizes)
    return {"g": group, "selected": (rng.random(len(group)) < rates[group]).astype(int)}


def weighted(rng: np.random.Generator, rates: np.ndarray, sizes: list[int]) -> dict[str, np.ndarray]:
    return plain(rng, rates, sizes) | {"weight": rng.lognormal(0, 1, sum(sizes))}


def repeated(rng: np.random.Generator, rates: np.ndarray, sizes: list[int]) -> dict[str, np.ndarray]:
    """Each person has from one to nine rows, all with the same decision."""
    people = plain(rng, rates, sizes) | {"cluster": np.arange(sum(sizes))}
    times = rng.integers(1, 10, sum(sizes))
    return {name: column.repeat(times) for name, column in people.items()}


def competing(rng: np.random.Generator, rates: np.ndarray, sizes: list[int], *, each: int) -> dict[str, np.ndarray]:
    """Each posting has so many candidates of each group and selects one, so one group's gain is another's loss."""
    postings, chances = sizes[0] // each, rates.repeat(each)
    winners = rng.choice(len(chances), postings, p=chances)
    return {
        "g": np.tile(np.arange(len(rates)).repeat(each), postings),
        "selected": np.eye(len(chances), dtype=int)[winners].ravel(),
        "cluster": np.arange(postings).repeat(len(chances)),
    }


DESIGNS: dict[str, tuple[Draw, list[float], list[int]]] = {
    "2 groups of 500, at 20% and 34%": (plain, [0.2, 0.34], [500] * 2),
    "8 equal groups of 100": (plain, [0.3] * 8, [100] * 8),
    "1 low group and 7 equal ones, of 100": (plain, [0.2] + [0.3] * 7, [100] * 8),
    "15 cases at 5%, often none selected, and 500 at 20%": (plain, [0.05, 0.2], [15, 500]),
    "3 groups of 200, log-normal weights": (weighted, [0.2, 0.3, 0.3], [200] * 3),
    "3 groups of 60 people with several rows": (repeated, [0.2, 0.3, 0.3], [60] * 3),
    "2 groups that compete in 150 clusters of 10": (partial(competing, each=5), [0.08, 0.12], [750] * 2),
    "2 groups that compete in 150 clusters of 2": (partial(competing, each=1), [0.4, 0.6], [150] * 2),
}


def coverage() -> timing.Rows:
    yield ["design", "the worst-covered group", "the lowest ratio"]
    for name, (draw, rates, sizes) in DESIGNS.items():
        rng, ratios = np.random.default_rng(0), np.array(rates) / max(rates)
        of_groups, of_lowest = np.zeros(len(rates)), 0
        keys = {key: key for key in ("weight", "cluster") if key in draw(rng, np.array(rates), sizes)}
        loaded = pipeline.load(CONFIG | keys, frames=["test"])
        for _ in range(RUNS):
            results = pipeline.evaluate(loaded, {"test": pa.table(draw(rng, np.array(rates), sizes))})
            of_groups += [one.lower <= ratio <= one.upper for one, ratio in zip(results.impact, ratios, strict=True)]
            ((lower, upper),) = (gap.ratio_limits for gap in results.gaps if gap.metric == "impact_ratio")
            of_lowest += lower <= ratios.min() <= upper
        yield [name, f"{of_groups.min() / RUNS:.1%}", f"{of_lowest / RUNS:.1%}"]

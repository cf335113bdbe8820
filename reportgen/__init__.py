"""Evaluation reports for classifiers, from one YAML file."""

from typing import TYPE_CHECKING, Any

from reportgen.errors import ReportgenError
from reportgen.version import __version__

if TYPE_CHECKING:
    from reportgen.api import Results, evaluate, evaluate_arrays, evaluate_estimators, load_results, render, run

__all__ = [
    "ReportgenError",
    "Results",
    "__version__",
    "evaluate",
    "evaluate_arrays",
    "evaluate_estimators",
    "load_results",
    "render",
    "run",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `reportgen --help` imports no numpy.
    if name not in __all__:
        raise AttributeError(f"module 'reportgen' has no attribute {name!r}")
    from reportgen import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__

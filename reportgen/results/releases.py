"""What differs between releases, and so what `verify` cannot compare in the results of an earlier one."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from reportgen.version import __version__

Record = dict[str, Any]

INTERVAL_KEYS = frozenset(
    {
        *("method", "se", "df", "widening", "lower", "upper", "difference_limits", "ratio_limits"),
        *("p_value", "p_adjusted", "binomial_p", "jeffreys_p", "trials"),
    }
)


class MethodChange(NamedTuple):
    """A method that `release` replaced, although the numbers that it gave were not wrong.

    `method` is a regular expression for the `method` that earlier releases stored. `of` is one for the metric, or for
    the name of the list where records have no metric, such as `calibration`. `keys` are the fields that moved.
    """

    release: str
    method: str = ".*"
    of: str = ".*"
    keys: frozenset[str] = INTERVAL_KEYS


# One line for each change, such as MethodChange("1.4.0", method="cluster-.*", of="roc_auc|gini").
# A correction gets none: a report with a wrong number must fail.
METHOD_CHANGES: list[MethodChange] = []

# Each release judges in its own way. These are the top-level keys, and the fields of any record, that hold judgements.
JUDGEMENTS = frozenset({"verdict", "findings", "decisions"})
JUDGEMENT_KEYS = frozenset(
    {
        *("status", "outcome", "decides", "main", "beyond_noise", "prediction"),
        *("rank", "could_be_best", "beaten_by", "narrowly", "tested", "cases_needed"),
    }
)
# A judgement picks the records of these lists. Those that both releases pick must have the same numbers.
PICKED_BY_JUDGEMENT = frozenset({"ranking", "explanations", "weak_slices"})

# What release 1.0 wrote, and so what no stored results may lack. Nothing is ever added to these three.
FIRST_TOP_LEVEL_KEYS = frozenset(
    {
        *("schema_version", "verdict", "datasets", "operating_points", "findings", "checks", "metrics", "matrices"),
        *("dominance", "comparisons", "slices", "gaps", "curves", "sweeps", "distributions", "gains", "calibration"),
        "worst_errors",
    }
)
# By list, the keys that have a default. A file that lacks any other is refused when it is read.
FIRST_OPTIONAL_KEYS = {
    "datasets": ("slices_dropped",),
    "operating_points": ("chosen_on",),
    "gaps": ("difference", "ratio", "highest", "lowest", "difference_limits", "ratio_limits"),
}
# Without those whose names come from the config, such as f2 and top_3_accuracy.
FIRST_METRICS = frozenset(
    {
        *("tp", "fp", "fn", "tn", "accuracy", "error_rate", "balanced_accuracy", "precision", "recall", "specificity"),
        *("npv", "fpr", "fnr", "false_discovery_rate", "false_omission_rate", "f1", "mcc", "kappa", "youden_j"),
        *("markedness", "jaccard", "g_mean", "fowlkes_mallows", "lr_plus", "lr_minus", "diagnostic_odds_ratio"),
        *("selection_rate", "lift", "net_benefit", "expected_cost", "kappa_linear", "kappa_quadratic", "cases"),
        *("positives", "prevalence", "majority_accuracy", "roc_auc", "gini", "ks", "average_precision", "break_even"),
        *("brier", "log_loss", "ece"),
    }
)


class EarlierRelease:
    """The release that wrote some results, and which of their fields are taken as stored."""

    def __init__(self, version: str, stored: Record) -> None:
        self.version = version
        self._changes = [change for change in METHOD_CHANGES if _precedes(version, change.release)]
        self._methods: dict[str, set[str]] = defaultdict(set)  # by metric
        for record in [*stored["metrics"], *stored.get("comparisons", [])]:
            self._methods[record["metric"]].add(record["method"] or "")
        self._all_methods = {method for methods in self._methods.values() for method in methods}
        self.changed = sorted(set(self._changed_subjects(stored)))  # the metrics and lists that a change touches

    @classmethod
    def of(cls, stored: Record) -> "EarlierRelease | None":
        """None for the results of this release, of a later one, or of one whose version cannot be read."""
        version = stored["provenance"]["versions"].get("reportgen", "")
        return cls(version, stored) if _precedes(version, __version__) else None

    def keys_taken_as_stored(self, name: str, record: Record) -> frozenset[str]:
        """The fields that are not compared, at any depth, in a stored record of the list `name`."""
        keys = JUDGEMENT_KEYS.union(*(change.keys for change in self._changes_of(name, record)))
        if self.changed:
            keys |= {"p_adjusted"}  # it rests on every test of its family
        return keys

    def _changes_of(self, name: str, record: Record) -> Iterator[MethodChange]:
        """A record that names no method, such as a gap or a check, rests on the methods of its metric."""
        subject = record.get("metric") or name
        methods = {record["method"]} if record.get("method") else self._methods.get(subject, self._all_methods)
        for change in self._changes:
            is_changed = any(re.fullmatch(change.method, str(method)) for method in methods)
            if is_changed and re.fullmatch(change.of, str(subject)) and change.keys & _keys_within(record):
                yield change

    def _changed_subjects(self, stored: Record) -> Iterator[str]:
        if not self._changes:
            return
        for name, records in stored.items():
            for record in records if isinstance(records, list) else []:
                if isinstance(record, dict) and any(self._changes_of(name, record)):
                    yield str(record.get("metric") or name)


def _keys_within(value: Any) -> set[str]:
    """The keys of a JSON value, at any depth."""
    if isinstance(value, dict):
        return set(value).union(*map(_keys_within, value.values()))
    return set().union(*map(_keys_within, value)) if isinstance(value, list) else set()


def _precedes(version: str, other: str) -> bool:
    """Whether both begin with three numbers, as 1.2.0 does, and those of `version` are lower."""
    first, second = (re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", text) for text in (version, other))
    if first is None or second is None:
        return False
    return tuple(map(int, first.groups())) < tuple(map(int, second.groups()))

"""Stored results against the same results computed again, record by record, for `verify`.

Both are plain JSON values. In the results of an earlier release, what differs between releases is taken as stored.
"""

import json
import math
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import chain, compress
from typing import Any, NamedTuple

from reportgen.i18n.text import slice_name
from reportgen.results.storage import TEXT_FIELDS
from reportgen.version import __version__

Record = dict[str, Any]

_INTERVAL_KEYS = {"method", "se", "df", "widening", "lower", "upper", "difference_limits", "ratio_limits"}
_INTERVAL_KEYS |= {"p_value", "p_adjusted", "binomial_p", "jeffreys_p", "trials", "rate_lower", "rate_upper"}
_INTERVAL_TOLERANCE = 1e-9  # the quantiles of Student's t differ by up to 5e-11 between versions of SciPy

# Each release judges in its own way. These are the top-level keys, and the fields of any record, that hold judgements.
_JUDGEMENTS = {"verdict", "light", "findings", "decisions", "recommendations"}
_JUDGEMENT_KEYS = {
    *("status", "light", "outcome", "decides", "main", "beyond_noise", "prediction", "warns", "everywhere", "mostly"),
    *("leads", "rank", "could_be_best", "beaten_by", "narrowly", "tested", "cases_needed", "worse_elsewhere"),
    "merged",
}
_OF_A_GAP = {
    *("highest", "lowest", "difference", "ratio", "difference_limits", "ratio_limits"),
    *("difference_error_bound", "ratio_error_bound", "value", "lower", "upper", "earlier"),
}
# A judgement picks the records of these lists. Those that both releases pick must have the same numbers.
_PICKED_BY_JUDGEMENT = {"ranking", "explanations", "parts", "weak_slices", "worse_slices"}

# What release 1.0 wrote, and so what no stored results may lack. Nothing is ever added to these three.
_FIRST_TOP_LEVEL_KEYS = {
    *("schema_version", "verdict", "datasets", "operating_points", "findings", "checks", "metrics", "matrices"),
    *("dominance", "comparisons", "slices", "gaps", "curves", "sweeps", "distributions", "gains", "calibration"),
    "worst_errors",
}
# By list, the keys that have a default. A file that lacks any other is refused when it is read.
_FIRST_OPTIONAL_KEYS = {
    "datasets": ("slices_dropped",),
    "operating_points": ("chosen_on",),
    "gaps": ("difference", "ratio", "highest", "lowest", "difference_limits", "ratio_limits"),
}
# Without those whose names come from the config, such as f2 and top_3_accuracy.
_FIRST_METRICS = {
    *("tp", "fp", "fn", "tn", "accuracy", "error_rate", "balanced_accuracy", "precision", "recall", "specificity"),
    *("npv", "fpr", "fnr", "false_discovery_rate", "false_omission_rate", "f1", "mcc", "kappa", "youden_j"),
    *("markedness", "jaccard", "g_mean", "fowlkes_mallows", "lr_plus", "lr_minus", "diagnostic_odds_ratio"),
    *("selection_rate", "lift", "net_benefit", "expected_cost", "kappa_linear", "kappa_quadratic", "cases"),
    *("positives", "prevalence", "majority_accuracy", "roc_auc", "gini", "ks", "average_precision", "break_even"),
    *("brier", "log_loss", "ece"),
}

# What the computation starts from or cannot repeat, and the list that holds only wording.
_NOT_COMPARED = {"config", "provenance", "history", "logo", "texts", "messages"}
# The user names the keys within these, so a column called `status` is no judgement.
_KEYED_BY_USER = {"slice", "highest", "lowest", "undefined_in", "unknown", "small", "columns", "by_tag", "values"}
# Those that a record has are its address. Records with the same address are paired in order.
_ADDRESS_KEYS = (
    *("dataset", "model", "name", "code", "class", "average", "operating_point", "metric", "curve"),
    *("other", "against", "across", "slice", "repeat", "fold"),
)


class MethodChange(NamedTuple):
    """A method that `release` replaced, although the numbers that it gave were not wrong.

    `method` is a regular expression for the `method` that earlier releases stored. `of` is one for the metric, or the
    name of a list, such as `calibration`. `keys` are the fields that moved.
    """

    release: str
    method: str = ".*"
    of: str = ".*"
    keys: frozenset[str] = frozenset(_INTERVAL_KEYS)


# One line for each change, such as MethodChange("1.4.0", method="cluster-.*", of="roc_auc|gini").
# A correction gets none: a report with a wrong number must fail.
METHOD_CHANGES = [
    MethodChange("1.3.0", method="(?!(cluster-)?wilson$).*"),
    MethodChange("1.3.0", of="majority_accuracy"),
    MethodChange("1.3.0", of="at_prevalence"),
]


class _Kind(NamedTuple):
    """What a record measures, whatever the dataset and the model. A release adds records a kind at a time."""

    metric: str | None
    average: str | None
    of_class: bool
    of_slice: bool


class EarlierRelease:
    """The release that wrote some results, and which of their fields are taken as stored."""

    def __init__(self, version: str, stored: Record) -> None:
        self.version = version
        self._changes = [change for change in METHOD_CHANGES if precedes(version, change.release)]
        self._methods: dict[str, set[str]] = defaultdict(set)  # by metric
        for record in [*stored["metrics"], *stored.get("comparisons", [])]:
            self._methods[record["metric"]].add(record["method"] or "")
        self._all_methods = set().union(*self._methods.values())
        # Whether it took rows that share an id as a cluster, without being told to.
        self.infers_clusters = not precedes(version, "1.3.0")
        touched = set()
        for name, records in stored.items():
            for record in records if self._changes and isinstance(records, list) else []:
                if isinstance(record, dict) and any(self._changes_of(name, record)):
                    touched.add(str(record.get("metric") or name))
        self.changed = sorted(touched)  # the metrics and lists

    @classmethod
    def of(cls, stored: Record) -> "EarlierRelease | None":
        """The release that wrote `stored`. None if it is this one or a later one, or its version cannot be read."""
        version = stored["provenance"]["versions"].get("reportgen", "")
        return cls(version, stored) if precedes(version, __version__) else None

    def keys_taken_as_stored(self, name: str, record: Record) -> set[str]:
        """The fields that are not compared, at any depth, in a stored record of the list `name`."""
        keys = _JUDGEMENT_KEYS.union(*(change.keys for change in self._changes_of(name, record)))
        return keys | {"p_adjusted"} if self.changed else keys  # that rests on every test of its family

    def _changes_of(self, name: str, record: Record) -> Iterator[MethodChange]:
        """The changes that touch a record. One that names no method, such as a gap, has those of its metric."""
        subject = record.get("metric") or name
        methods = {record["method"]} if record.get("method") else self._methods.get(subject, self._all_methods)
        for change in self._changes:
            is_changed = any(re.fullmatch(change.method, str(method)) for method in methods)
            is_about = re.fullmatch(change.of, str(subject)) or change.of == name
            if is_changed and is_about and change.keys & _keys_within(record):
                yield change


def mismatches(stored: Record, fresh: Record, earlier_release: EarlierRelease | None) -> Iterator[str]:
    """A line for each difference.

    Results of an earlier release may lack what has been added since, and part of them is taken as stored.
    """
    matcher = _Matcher(earlier_release, fresh["gaps"])
    for key in stored | fresh:
        if key in _NOT_COMPARED or (earlier_release and key in _JUDGEMENTS):
            continue
        if key not in fresh:
            yield f"{key}: is not something that this release computes"
        elif key not in stored:
            if not earlier_release or key in _FIRST_TOP_LEVEL_KEYS:
                yield f"{key}: is missing"
        elif key == "findings" and stored.get("history"):  # those about earlier runs cannot be made again
            codes = {finding["code"] for finding in fresh[key]}
            yield from matcher.records(key, [one for one in stored[key] if one["code"] in codes], fresh[key])
        elif _holds_records(stored[key]) and _holds_records(fresh[key]):
            yield from matcher.records(key, stored[key], fresh[key])
        elif not matcher.same(key, stored[key], fresh[key]):
            yield f"{key}: {_change(stored[key], fresh[key])}"


def precedes(version: str, other: str) -> bool:
    """Whether both begin with three numbers, as 1.2.0 does, and those of `version` are lower."""
    first, second = (re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", text) for text in (version, other))
    if first is None or second is None:
        return False
    return tuple(map(int, first.groups())) < tuple(map(int, second.groups()))


def _keys_within(value: Any) -> set[str]:
    """The keys of a JSON value, at any depth."""
    if isinstance(value, dict):
        return set(value).union(*map(_keys_within, value.values()))
    return set().union(*map(_keys_within, value)) if isinstance(value, list) else set()


class _Matcher:
    def __init__(self, earlier_release: EarlierRelease | None, fresh_gaps: list[Record]) -> None:
        self._earlier_release = earlier_release
        self._gaps_without_unknown = {_gap_key(gap) for gap in fresh_gaps if gap["unknown"]}

    def records(self, name: str, stored: list[Record], fresh: list[Record]) -> Iterator[str]:
        if stored == fresh:
            return
        stored_keys = set(_FIRST_OPTIONAL_KEYS.get(name, ())).union(*stored)
        # The `curve` of a calibration holds numbers, where that of other records is a name.
        keys = [key for key in _ADDRESS_KEYS if key in stored_keys and (name, key) != ("calibration", "curve")]
        waiting: dict[str, deque[Record]] = defaultdict(deque)
        for new in fresh:
            waiting[_address(new, keys)].append(new)
        may_differ = self._earlier_release and name in _PICKED_BY_JUDGEMENT
        for old in stored:
            if partners := waiting[_address(old, keys)]:
                if change := self._difference(name, old, partners.popleft(), stored_keys):
                    yield f"{name} [{_title(old)}]: {change}"
            elif not may_differ:
                yield f"{name} [{_title(old)}]: is not a record that the inputs give"
        stored_kinds = {_kind(record) for record in stored}
        for new in chain.from_iterable(waiting.values()):
            if not (may_differ or (self._earlier_release and _is_later_addition(name, _kind(new), stored_kinds))):
                yield f"{name} [{_title(new)}]: is missing"

    def _difference(self, name: str, old: Record, new: Record, stored_keys: set[str]) -> str | None:
        """The first difference between a stored record of the list `name` and its fresh partner."""
        if self._earlier_release and old != new:
            taken = self._earlier_release.keys_taken_as_stored(name, old)
            if new.get("unknown"):  # whether the slice of a missing value counts in a gap is a judgement too
                taken |= _OF_A_GAP
            # Only a check that did not pass has `earlier`, and it may be the value of such a gap on the reference.
            is_on_such_a_gap = name == "checks" and _gap_key(new) in self._gaps_without_unknown
            if is_on_such_a_gap or old.get("status") != new.get("status"):
                taken |= {"earlier"}
            old, new = _without(old, taken), _without(new, taken)
            if name in ("sweeps", "stops"):  # without the thresholds that a later release has added
                kept = [threshold in old["thresholds"] for threshold in new["thresholds"]]
                new["thresholds"] = list(compress(new["thresholds"], kept))
                new["values"] = {metric: list(compress(column, kept)) for metric, column in new["values"].items()}
        return self._first_change(old, new, stored_keys)

    def _first_change(self, old: Record, new: Record, stored_keys: set[str]) -> str | None:
        """The first field in which two records differ. The stored release is known to write `stored_keys`."""
        if old == new:
            return None
        for key in old | new:
            if key in TEXT_FIELDS:
                continue
            if key not in new:
                return f"{key} is not something that this release computes"
            if key not in old:
                if not self._earlier_release or key in stored_keys:
                    return f"{key} is missing"
            elif not self.same(key, old[key], new[key]):
                return f"{key} {_change(old[key], new[key])}"
        return None

    def same(self, key: str, old: Any, new: Any) -> bool:
        if old == new:
            return True
        if isinstance(old, dict) and isinstance(new, dict):
            if key == "rows_dropped":  # its keys are wording
                return sorted(old.values(), key=str) == sorted(new.values(), key=str)
            return self._first_change(old, new, stored_keys=set()) is None
        if _holds_records(old) and _holds_records(new):
            return not any(self.records(key, old, new))
        if isinstance(old, list) and isinstance(new, list):
            return len(old) == len(new) and all(self.same(key, a, b) for a, b in zip(old, new, strict=True))
        if isinstance(old, (int, float)) and isinstance(new, (int, float)):
            if key in _INTERVAL_KEYS:
                return math.isclose(old, new, rel_tol=_INTERVAL_TOLERANCE, abs_tol=_INTERVAL_TOLERANCE)
            return math.isclose(old, new, rel_tol=1e-11, abs_tol=1e-12)
        return False


def _address(record: Record, keys: list[str]) -> str:
    return json.dumps([record.get(key) for key in keys], sort_keys=True)


def _gap_key(record: Record) -> tuple[str | None, ...]:
    """What a gap, or a check on it, measures on whichever dataset."""
    return record["model"], record["operating_point"], record["metric"], *record["across"]


def _title(record: Record) -> str:
    named = record | {"slice": slice_name(record.get("slice") or {})}
    return ", ".join(name for key in _ADDRESS_KEYS if (name := named.get(key)) and isinstance(name, str))


def _kind(record: Record) -> _Kind:
    metric = record.get("name" if "formula" in record else "metric")  # a definition has it as its name
    return _Kind(metric, record.get("average"), record.get("class") is not None, bool(record.get("slice")))


def _is_later_addition(name: str, kind: _Kind, stored_kinds: set[_Kind]) -> bool:
    """Whether a release that wrote `stored_kinds` in the list `name` may not have known this kind."""
    if kind in stored_kinds or kind.metric is None or name == "checks":  # the config asks for each check
        return False
    if kind.metric not in _FIRST_METRICS:
        return True
    # An old metric may have gained an average, a gap or a comparison. But it had its own value, and no list was empty.
    is_own_value = name == "metrics" and not (kind.average or kind.of_class or kind.of_slice)
    return bool(stored_kinds) and not is_own_value


def _without(value: Any, keys: set[str]) -> Any:
    """A JSON value without the fields `keys`, at any depth."""
    if isinstance(value, list):
        return [_without(item, keys) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {key: item for key, item in value.items() if key not in keys}
    return {key: item if key in _KEYED_BY_USER else _without(item, keys) for key, item in kept.items()}


def _change(old: Any, new: Any) -> str:
    return "differs" if isinstance(old, (list, dict)) else f"was {old}, is {new}"


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)

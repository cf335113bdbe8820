"""The steps of `reportgen init` in order, and what a draft says about the columns and keys that it does not use."""

import os
from pathlib import Path

import numpy as np

from reportgen.config.schema import DataFile
from reportgen.config.yaml import MARK
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, one_of, quote
from reportgen.init import hints
from reportgen.init.design import Design
from reportgen.init.draft import Draft, Guess, as_yaml
from reportgen.init.label import draft_classes, draft_label
from reportgen.init.models import draft_models, keep_label_and_models_apart
from reportgen.init.multilabel import draft_multilabel, find_tag_lists
from reportgen.init.sample import Column, Sample, draft_missing, is_part_of, read_sample
from reportgen.io.files import is_url

_MOST_BANDS = 30
_MOST_GROUPS = 60
_FEW_VALUES = "neither the label nor named like a prediction; it could serve in `slices`"
_OTHER_NUMBERS = "numbers, but not named like a score; if they are one, add a model"


def draft_config(file: DataFile, label: str | None, folder: Path) -> str:
    """The text of a config that is to be saved in `folder`. `label` is the user's own choice."""
    path, draft = str(file.path), Draft()
    sample = read_sample(draft, file)
    if label is not None:
        position = Names(sample.names).find(label)
        if position is None:
            raise ReportgenError(f"{path}: --label: there is no column {quote(label)}.{one_of(label, sample.names)}")
        label = sample.names[position]

    design = Design(draft, sample)
    taken = draft.columns.union(draft.reasons, (one.name for one in (*design.resamples, *design.models)))
    free = sample.without(taken - {label})
    lists = find_tag_lists(free)
    # The first of a case's several tags is not its class.
    free = free.without({f"{found.name}.0" for found in lists if found.has_several} - {label})
    if not draft_multilabel(draft, free, lists, label):
        outputs = draft_label(draft, free.expanded(design.count.numbers) if design.count else free, label, path)
        draft_models(draft, outputs, draft_classes(draft, outputs))
    keep_label_and_models_apart(draft)
    design.draft_dependence([column for column in free if column.name in draft.used])
    draft_missing(draft, sample)
    _suggest_bands(draft, sample)
    used = draft.columns
    for name in sample.names:
        if name not in used and not is_part_of(name, used) and not any(one.startswith(f"{name}.") for one in used):
            draft.reasons.setdefault(name, _why_unused(sample.columns.get(name), sample.rows))
    _suggest_keys(draft, sample)

    source = file.model_dump(exclude_defaults=True) | {"path": _path_from(folder, path)}
    title = Path(path.partition("?")[0]).name.split(".")[0].strip("*-_ ") or "data"
    return as_yaml(draft, title, source, list(sample.chunk.columns), sample.description)


def save_config(file: DataFile, label: str | None, output: Path) -> str:
    """Drafts a config into a new file, and gives its text."""
    if os.path.lexists(output):
        fix = "Remove it, or give another name."
        raise ReportgenError(f"{output}: it exists already, and `init` overwrites nothing\n  {fix}")
    text = draft_config(file, label, output.parent)
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.open("x", encoding="utf-8", newline="\n") as stream:
            stream.write(text)
    except OSError as error:
        raise ReportgenError(f"{output}: cannot be written: {error.strerror}") from None
    return text


def _path_from(folder: Path, typed: str) -> str:
    """A path that was typed in the current folder, as a config in `folder` has to spell it."""
    path = Path(typed)
    if is_url(typed) or typed.startswith("~/") or path.is_absolute() or folder.resolve() == Path.cwd().resolve():
        return typed
    # Links are resolved, because .. leads out of the folder that a link points to.
    target, start = path.parent.resolve() / path.name, folder.resolve()
    return Path(os.path.relpath(target, start) if target.anchor == start.anchor else target).as_posix()


def _suggest_bands(draft: Draft, sample: Sample) -> None:
    """Suggests slices by a column of rating grades, in the order of their median probability."""
    scores = [one.score for one in draft.models if "score" in one.settings and one.settings.get("scale") != "raw"]
    if not scores or (score := scores[0]) is None or len(score) != sample.rows:
        return
    for name, column in sample.without(draft.columns).columns.items():
        if hints.GRADE.fits(name) and column.may_be_classes and column.distinct <= _MOST_BANDS:
            bands = [score[(column.codes == code) & ~np.isnan(score)] for code in range(column.distinct)]
            medians = [np.median(own) if len(own) else np.inf for own in bands]
            order = [value for _, value in sorted(zip(medians, column.values, strict=True))]
            slices = [{"column": name, "order": order, "calibration": True}]
            draft.suggestions["slices"] = Guess(slices, "tests the predicted rate of each band")
            draft.leave_out([name], "by its name, a rating band; it could serve in `slices`")
            return


def _why_unused(column: Column | None, rows: int) -> str:
    if column is None:
        return "neither plain values nor a score for each class"
    if column.distinct < 2:
        return "only one value" if column.distinct else "empty"
    if column.is_named(hints.ID) and not column.has_fractions:
        return "an id"
    if column.tells_correctness or column.is_named(hints.DIAGNOSTIC):
        return "by its name, a figure about a prediction"
    if column.may_be_output:
        return "named like a model's output, but its values do not fit the label's classes"
    if column.may_be_classes and column.distinct <= min(rows / 2, 20):
        return _FEW_VALUES
    return _OTHER_NUMBERS if column.is_numeric else "text that is no class"


def _suggest_keys(draft: Draft, sample: Sample) -> None:
    """Offers, as comments, the keys that suit the models and the datasets."""
    models, suggestions = [model.settings for model in draft.models], draft.suggestions
    others = sample.without(draft.columns)
    groups = [one.name for one in others if one.is_named(hints.PROTECTED) and 2 <= one.distinct <= _MOST_GROUPS]
    if groups and "positive" in draft.keys:  # no data says which prediction is the good one, so that stays a choice
        settings = {"groups": groups, "favourable": {MARK: ["positive", "negative"]}}
        suggestions["fairness"] = Guess(settings, "if the cases are people; which prediction is good for them?")
    if any("score" in model and "scale" not in model for model in models):
        suggestions["thresholds"] = Guess([0.5], "or a rule, such as {name: best, maximize: f1}, or a queue: {top: 1%}")
        suggestions["max_fpr"] = Guess([0.01], "for partial AUC, and the recall at this false positive rate")
        suggestions["prevalences"] = Guess([0.02], "if positive cases are rarer or more common where it will be used")
        suggestions["costs"] = Guess({"fp": 1, "fn": 20}, "of each kind of error; a column gives each case its own")
        suggestions["metrics"] = Guess({"profit": "(5 * tp - fp) / n"}, "your own, from tp, fp, fn, tn and n")
    if len(models) > 1 or "models_from" in draft.keys:
        all_scored = all(model.keys() & {"score", "scores"} for model in models)
        decide = {"metric": "average_precision" if all_scored else "f1"}
        suggestions["decide"] = Guess(decide, "what the models are ranked on")
        gate = decide | {"versus": "baseline", "no_worse_by": 0.01}
        suggestions["checks"] = Guess([gate], "a gate: exits with 1 if a model is worse than the first")
    if {_FEW_VALUES, _OTHER_NUMBERS} & set(draft.reasons.values()):
        suggestions["find_slices"] = Guess("auto", "searches the other columns for slices where a model is weak")
    if draft.datasets:
        suggestions["reference"] = Guess(next(iter(draft.datasets)), "the others are compared with it, by PSI too")
    suggestions["history"] = Guess({"path": "history/", "every": "month"}, "for an audit; add the `column` of dates")
    report = {"formats": ["html", "pdf", "xlsx"], "print": "short", "figures": {"width": "85mm"}}
    report["documents"] = ["builtin/documents/factsheet.html.j2"]
    suggestions["report"] = Guess(report, "see docs/outputs.md and docs/documents.md")

"""The sections of a report."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from reportgen.i18n.translation import gettext_noop
from reportgen.report.blocks import Block
from reportgen.report.sections import (
    appendix,
    calibration,
    changes,
    checks,
    classes,
    comparison,
    confusion,
    curves,
    data,
    fairness,
    findings,
    history,
    slices,
    summary,
    thresholds,
)
from reportgen.report.view import View


class SectionDefinition(NamedTuple):
    title: str
    build: Callable[[View], Iterable[Block]]  # a section without blocks is left out


# In their default order. A key is the name in `report.sections`, and the anchor in the page.
SECTIONS = {
    "summary": SectionDefinition(gettext_noop("Summary"), summary.summary_section),
    "checks": SectionDefinition(gettext_noop("Checks"), checks.checks_section),
    "fairness": SectionDefinition(gettext_noop("Fairness"), fairness.fairness_section),
    "changes": SectionDefinition(gettext_noop("What changed"), changes.changes_section),
    "findings": SectionDefinition(gettext_noop("Other findings"), findings.findings_section),
    "unlabelled": SectionDefinition(gettext_noop("Without labels"), data.unlabelled_section),
    "comparison": SectionDefinition(gettext_noop("Model comparison"), comparison.comparison_section),
    "folds": SectionDefinition(gettext_noop("Cross-validation"), comparison.folds_section),
    "history": SectionDefinition(gettext_noop("Change over time"), history.history_section),
    "confusion": SectionDefinition(gettext_noop("Confusion matrix"), confusion.confusion_section),
    "classes": SectionDefinition(gettext_noop("Classes"), classes.classes_section),
    "tags": SectionDefinition(gettext_noop("Tags"), classes.tags_section),
    "curves": SectionDefinition(gettext_noop("Ranking"), curves.curves_section),
    "queues": SectionDefinition(gettext_noop("Queues"), thresholds.queues_section),
    "thresholds": SectionDefinition(gettext_noop("Thresholds"), thresholds.thresholds_section),
    "prevalence": SectionDefinition(gettext_noop("At another prevalence"), thresholds.prevalence_section),
    "slices": SectionDefinition(gettext_noop("Slices"), slices.slices_section),
    "weak_slices": SectionDefinition(gettext_noop("Weak slices"), slices.weak_slices_section),
    "errors": SectionDefinition(gettext_noop("Worst errors"), confusion.worst_errors_section),
    "calibration": SectionDefinition(gettext_noop("Calibration"), calibration.calibration_section),
    "usefulness": SectionDefinition(gettext_noop("Usefulness"), curves.usefulness_section),
    "metrics": SectionDefinition(gettext_noop("All metrics"), appendix.metrics_section),
    "data": SectionDefinition(gettext_noop("Data"), data.data_section),
    "about": SectionDefinition(gettext_noop("Intended use"), appendix.about_section),
    "methods": SectionDefinition(gettext_noop("Methods"), appendix.methods_section),
    "glossary": SectionDefinition(gettext_noop("Glossary"), appendix.glossary_section),
    "provenance": SectionDefinition(gettext_noop("Provenance"), appendix.provenance_section),
    "sign_off": SectionDefinition(gettext_noop("Sign-off"), appendix.sign_off_section),
}

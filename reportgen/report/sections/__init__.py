"""The sections of a report."""

from reportgen.i18n.translation import gettext_noop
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
from reportgen.report.view import SectionBuilder

# In their default order. A key is the name in `report.sections`, and the anchor in the page.
# Each has its title and the function that builds it. A section without blocks is left out.
SECTIONS: dict[str, tuple[str, SectionBuilder]] = {
    "summary": (gettext_noop("Summary"), summary.summary_section),
    "checks": (gettext_noop("Checks"), checks.checks_section),
    "fairness": (gettext_noop("Fairness"), fairness.fairness_section),
    "changes": (gettext_noop("What changed"), changes.changes_section),
    "findings": (gettext_noop("Other findings"), findings.findings_section),
    "unlabelled": (gettext_noop("Without labels"), data.unlabelled_section),
    "comparison": (gettext_noop("Model comparison"), comparison.comparison_section),
    "folds": (gettext_noop("Cross-validation"), comparison.folds_section),
    "history": (gettext_noop("Change over time"), history.history_section),
    "confusion": (gettext_noop("Confusion matrix"), confusion.confusion_section),
    "classes": (gettext_noop("Classes"), classes.classes_section),
    "tags": (gettext_noop("Tags"), classes.tags_section),
    "curves": (gettext_noop("Ranking"), curves.curves_section),
    "queues": (gettext_noop("Queues"), thresholds.queues_section),
    "thresholds": (gettext_noop("Thresholds"), thresholds.thresholds_section),
    "prevalence": (gettext_noop("At another prevalence"), thresholds.prevalence_section),
    "slices": (gettext_noop("Slices"), slices.slices_section),
    "weak_slices": (gettext_noop("Weak slices"), slices.weak_slices_section),
    "errors": (gettext_noop("Worst errors"), confusion.worst_errors_section),
    "calibration": (gettext_noop("Calibration"), calibration.calibration_section),
    "usefulness": (gettext_noop("Usefulness"), curves.usefulness_section),
    "metrics": (gettext_noop("All metrics"), appendix.metrics_section),
    "data": (gettext_noop("Data"), data.data_section),
    "about": (gettext_noop("Intended use"), appendix.about_section),
    "methods": (gettext_noop("Methods"), appendix.methods_section),
    "glossary": (gettext_noop("Glossary"), appendix.glossary_section),
    "provenance": (gettext_noop("Provenance"), appendix.provenance_section),
    "sign_off": (gettext_noop("Sign-off"), appendix.sign_off_section),
}

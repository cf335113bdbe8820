"""What a config needs to compare datasets with its `reference`, and to leave some without labels."""

from collections.abc import Iterator

from reportgen.config.document import Problem
from reportgen.config.fields import REST
from reportgen.config.name_faults import unknown_names
from reportgen.config.schema import Config
from reportgen.words.text import quote


def reference_problems(config: Config) -> Iterator[Problem]:
    reference = config.reference
    if reference is None:
        return
    if reference not in config.datasets:
        yield from unknown_names(("reference",), "dataset", [reference], config.datasets)
    elif len(config.datasets) == 1:
        yield ("reference",), f"there is no other dataset to compare with {quote(reference)}; add one to `datasets`"


def unlabelled_problems(config: Config) -> Iterator[Problem]:
    for name, own in config.datasets.items():
        if own.labelled:
            continue
        if own.folds:
            yield ("datasets", name, "folds"), "cannot be used without labels; remove it, or `labelled: false`"
        if name == config.decide.dataset:
            yield ("decide", "dataset"), f"{quote(name)} has no labels, so it cannot show which model is best"
        for model in config.models_of(name):
            yield from _model_problems(config, name, model)


def _model_problems(config: Config, name: str, model: str) -> Iterator[Problem]:
    path = ("datasets", name, "labelled")
    for rule in config.thresholds_of(model):
        if rule.objective and (rule.chosen_on == name or len(config.datasets) == 1):
            yield path, f"the rule {quote(rule.point)} cannot choose a threshold without labels; give it a `value`"
    names_negatives = config.dataset(name).negative not in (None, REST)
    if config.binary and config.models[model].abstain == REST and not names_negatives:
        yield path, "without labels, `abstain: rest` cannot tell a negative answer from none; name it in `negative`"

"""What "best" means in a config: on which metric, at which operating points and on which dataset."""

from collections.abc import Mapping

from reportgen.config import checks
from reportgen.config.fields import PREDICTION
from reportgen.config.schema import Config
from reportgen.metrics.metric import Key


def deciding_dataset(config: Config) -> str:
    """By default, the last of those with most models on which no threshold is chosen, and not the reference.

    It has labels, unless no dataset has. Then nothing is decided.
    """
    if config.decide.dataset:
        return config.decide.dataset
    tuned = set()
    for model in config.models:
        tuned |= {config.chosen_on(rule) for rule in config.thresholds_of(model) if rule.objective}

    def merit(name: str) -> tuple[bool, int, bool]:
        return name not in tuned, len(config.models_of(name)), name != config.reference

    candidates = config.labelled_datasets or list(config.datasets)
    return max(reversed(candidates), key=merit)  # of equals, `max` takes the first


def deciding_key(config: Config, dataset: str) -> Key:
    """One for all the models of the dataset."""
    all_scored = all(config.is_scored(model) for model in config.models_of(dataset))
    name = config.decide.metric or config.task.deciding_metric(all_scored=all_scored)
    return Key(name, average=config.decide.average or config.task.usual_average(config.metric(name)))


def points_asked_for(config: Config) -> dict[str, str]:
    """By model, the operating point that `decide.at` names. A model without scores has just one, which stands in."""
    if config.decide.at is None:
        return {}
    points = {}
    for name in config.models:
        point = checks.point_named(config.decide.at, config, name) if config.is_scored(name) else PREDICTION
        points[name] = point or config.decide.at
    return points


def deciding_points(asked_for: Mapping[str, str], defined: Mapping[str, Mapping[str, bool]]) -> dict[str, str]:
    """For each model that has one. `defined` says, by model and in order, whether each point has a threshold.

    A model that cannot meet a rule is not judged at its next point instead, unless no model can meet it.
    """
    met = set()
    for points in defined.values():
        met |= {name for name, is_defined in points.items() if is_defined}
    chosen = {}
    for model, points in defined.items():
        if asked_for:
            candidates = [name for name in points if name == asked_for[model]]
        else:
            candidates = [name for name in points if name in met] or list(points)
        if candidates:
            chosen[model] = candidates[0]
    return chosen

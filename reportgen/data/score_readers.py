"""Settles, once for a dataset, how each model's scores are read."""

from dataclasses import replace

import numpy as np

from reportgen.config.fields import AUTO
from reportgen.config.schema import Config
from reportgen.data.class_order import classes_of_columns, counted_order, declared_order, position_of
from reportgen.data.glimpse import glimpse
from reportgen.data.scores import ScoreReader
from reportgen.data.shape.source import Source
from reportgen.data.vectors import VectorReader
from reportgen.errors import ReportgenError
from reportgen.names import Names
from reportgen.stats.scale import Scale
from reportgen.words.text import quote, quoted

# By scale, how the scores of two values add up when `class_map` makes them one class.
_MERGES: dict[str, np.ufunc] = {"probability": np.add, "logit": np.logaddexp}


def score_readers(source: Source, config: Config) -> dict[str, ScoreReader]:
    """By model."""
    classes = source.layout.classes  # None in a binary task
    layout, readers = source.layout, {}
    float_types = [part.float_types() for part in source.parts]
    for model, columns in layout.scores.items():
        spec, precision = config.models[model], _precision(columns, float_types)
        scale = Scale(spec.scale, spec.direction == "lower", precision)
        reader = ScoreReader(model, scale, columns, as_written=precision == "float64", of_tags=bool(layout.tags))
        if model in layout.confidences:
            reader = replace(reader, scale=Scale(), as_written=True, prediction=layout.predictions[model])
        elif model in layout.vectors:
            if classes is None:
                vector = _binary_vector(source, config, model)
            else:
                vector = _vector(source, config, model, classes)
            reader = replace(reader, vector=replace(vector, merge=None if layout.tags else _MERGES.get(spec.scale)))
        readers[model] = _for_positive_class(reader, source, config) if spec.scores and classes is None else reader
    return readers


def _precision(columns: list[str], float_types: list[dict[str, str]]) -> str:
    """A narrow float type, if every part stores every one of the columns in it."""
    stored: set[str] = set()
    for of_part in float_types:
        stored.update(of_part.get(column, "float64") for column in columns)
    return stored.pop() if len(stored) == 1 else "float64"


def _vector(source: Source, config: Config, model: str, classes: list[str]) -> VectorReader:
    column, class_map = source.layout.vectors[model], source.layout.class_map
    order = declared_order(class_map, config.task_classes)
    if order is None and config.task_classes == AUTO:
        order = counted_order(len(classes), classes)
    return VectorReader(column, classes, order, class_map)


def _binary_vector(source: Source, config: Config, model: str) -> VectorReader:
    """It may hold more classes than the task's two, so the first cells tell which."""
    layout = source.layout
    column, class_map, positive = layout.vectors[model], layout.class_map, str(layout.settings.positive)
    first = glimpse(source.chunks(), column)
    order = declared_order(class_map, config.classes)
    # A head with a single output scores the second of two classes.
    is_second = (len(order) == 2 and Names(order).find(positive) == 1) if order else position_of(positive) != 0
    if first.length <= 1 and not first.keys and is_second:
        return VectorReader(column, [positive], [positive], class_map)
    if order:
        return VectorReader(column, list(dict.fromkeys(order)), order, class_map)
    if first.keys:
        classes = [class_map.class_of(key, column) for key in first.keys]
        return VectorReader(column, list(dict.fromkeys(classes)), None, class_map)
    order = None if config.classes else counted_order(first.length, [positive])
    if order:
        order[position_of(positive) or 0] = positive
    return VectorReader(column, order or [positive], order, class_map, label=layout.label)


def _for_positive_class(reader: ScoreReader, source: Source, config: Config) -> ScoreReader:
    layout, positive = source.layout, str(source.layout.settings.positive)
    if reader.vector:
        classes = reader.vector.classes
    else:
        classes = classes_of_columns(config, reader.model, layout.settings, layout.class_map)
    position = Names(classes).find(positive)
    if position is None:
        raise ReportgenError(
            f"{source.title}: the model {quote(reader.model)} has no score for the positive class {quote(positive)}\n"
            f"  It has scores for {quoted(classes)}. Correct `positive`, or map these to the labels in `class_map`."
        )
    # A sum or a difference of narrow floats is not one itself.
    is_computed = layout.class_map.merges or (len(classes) > 1 and reader.scale.name != "probability")
    scale = replace(reader.scale, precision="float64") if is_computed else reader.scale
    return replace(reader, scale=scale, positive=position)

"""`models_from`: a config whose models are known only once its data has been looked at."""

from collections.abc import Sequence

from reportgen.config.document import KeyPath
from reportgen.config.schema import Config, Model, ModelsFrom

ANY_MODEL = "(each)"  # stands in for the models until the data shows them
_OWN_KEYS = {"column", "names"}


def template(models_from: ModelsFrom) -> Model:
    """The keys that every model found gets."""
    given = models_from.model_fields_set - _OWN_KEYS
    return Model.model_construct(**{key: getattr(models_from, key) for key in given})


def with_models(config: Config, names: Sequence[str]) -> Config:
    """The config with an entry in `models` for each name. Doing it again with the same names changes nothing."""
    assert config.models_from
    models = {name: model for name, model in config.models.items() if name not in names}
    for name in names:
        models[name] = config.models.get(name) or template(config.models_from)
    models_from = config.models_from.model_copy(update={"names": list(names)})
    return config.model_copy(update={"models": models, "models_from": models_from})


def as_written(path: KeyPath, config: Config) -> KeyPath:
    """The user's own key for a key of a model that `with_models` added to `config`."""
    if len(path) > 1 and path[0] == "models" and path[1] not in config.models:
        return ("models_from", *path[2:])
    return path

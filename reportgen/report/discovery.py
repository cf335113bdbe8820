"""Finds the sections and the formats, so that a new one is a new file and no list has to be kept."""

import importlib
import pkgutil
from typing import Any


def declarations(package: str, kind: type[Any]) -> dict[str, Any]:
    """Every constant of this kind in the modules of `package`, by its name, in the order of their positions."""
    declared = []
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        constants = vars(importlib.import_module(f"{package}.{module.name}")).values()
        declared += [constant for constant in constants if isinstance(constant, kind)]
    declared.sort(key=lambda declaration: declaration.position)
    by_name = {}
    for declaration in declared:
        if declaration.name in by_name:
            raise ValueError(f"two modules of {package} declare the name {declaration.name!r}")
        by_name[declaration.name] = declaration
    return by_name

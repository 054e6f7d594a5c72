"""Finds the importers for the packages around scikit-learn.

Each package has a module here, which is imported when one of its objects is given. An importer
serves objects of the very class that it names, since a subclass may answer in its own way.
"""

import importlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar

Importer = TypeVar("Importer", bound=Callable[..., Any])
# The last major release of each package that its importers know.
_PACKAGES = {
    "category_encoders": 2,
    "feature_engine": 1,
    "flaml": 2,
    "imblearn": 0,
    "interpret": 0,
    "ngboost": 0,
    "skrub": 0,
    "statsmodels": 0,
}
_IMPORTERS: dict[tuple[str, str, str], Callable[..., Any]] = {}


def _package_of(step: Any) -> str:
    return type(step).__module__.partition(".")[0]


def imports(role: str, classes: str) -> Callable[[Importer], Importer]:
    """Registers a function for some classes of the package that its module is named after.

    Args:
        role: "transformer" takes a step and its Data, and returns Data. "model" returns Answers
            instead. "columns" takes a step, and returns the number and the names of its columns.
            The names are None if the package forgets them, and so a sample must show them.
        classes: Their names, with spaces between.
    """

    def register(importer: Importer) -> Importer:
        package = importer.__module__.removeprefix(f"{__name__}.").partition(".")[0]
        _IMPORTERS.update({(package, name, role): importer for name in classes.split()})
        return importer

    return register


def version_of(step: Any) -> str:
    return str(getattr(sys.modules[_package_of(step)], "__version__", "0"))


def importer_of(step: Any, role: str) -> Callable[..., Any] | None:
    """Returns the function that has this role for a step, if there is one."""
    package = _package_of(step)
    if package not in _PACKAGES or int(version_of(step).partition(".")[0]) > _PACKAGES[package]:
        return None
    if {"transform", "predict", "predict_proba"} & getattr(step, "__dict__", {}).keys():
        return None  # this one object has methods of its own
    importlib.import_module(f"{__name__}.{package}")
    return _IMPORTERS.get((package, type(step).__name__, role))


def has_importer(step: Any) -> bool:
    return bool(importer_of(step, "transformer") or importer_of(step, "model"))

"""Lets users say how the objects of a class are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[[Any, Any], Any])
_METHODS = ("transform", "predict_proba", "predict", "decision_function")
_REGISTERED: dict[tuple[type, str], Callable[[Any, Any], Any]] = {}


def register(cls: type, method: str | None = None) -> Callable[[Function], Function]:
    """Has ortcy trace a function of yours in place of a method that it cannot follow.

    The function takes the fitted step and a stand-in for its data, and returns what the method
    would. It serves objects of this very class, and not those of its subclasses. Methods without
    such a function are traced as they are, and may call those that have one. ortcy compares the
    results with the object's own, and runs the step in Python if they differ.

    Args:
        cls: The class of a transformer, a regressor or a classifier.
        method: "transform", "predict_proba", "predict" or "decision_function". By default, the
            first of these that the class has.

    Returns:
        A decorator, which leaves the function as it is.

    Raises:
        TypeError: `cls` is not a class, or lacks the method.
        ValueError: `method` is not one of those four.

    Example:
        >>> class Doubler:
        ...     def predict(self, X):
        ...         print("ortcy cannot follow a print")
        ...         return X[:, 0] * 2.0
        >>> @ortcy.register(Doubler)
        ... def double(step, X):
        ...     return X[:, 0] * 2.0
    """
    if method not in (None, *_METHODS):
        raise ValueError(f"register takes one of the methods {', '.join(_METHODS)}, not {method!r}")
    wanted = _METHODS if method is None else (method,)
    if not isinstance(cls, type) or not (names := [x for x in wanted if hasattr(cls, x)]):
        raise TypeError(f"register takes a class with a method {' or '.join(wanted)}, not {cls!r}")

    def decorate(function: Function) -> Function:
        _REGISTERED[cls, names[0]] = function
        return function

    return decorate


def registered(step: Any, method: str) -> Callable[[Any, Any], Any] | None:
    """Returns the function that stands for a method of this step, if there is one."""
    return _REGISTERED.get((type(step), method))


def is_registered(step: Any, methods: tuple[str, ...] = _METHODS) -> bool:
    return any(registered(step, method) for method in methods)

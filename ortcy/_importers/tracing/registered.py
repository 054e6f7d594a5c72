"""Lets users say how a class of transformers is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[[Any, Any], Any])
REGISTERED: dict[type, Callable[[Any, Any], Any]] = {}


def register(cls: type) -> Callable[[Function], Function]:
    """Returns a decorator for a function that ortcy traces in place of `cls.transform`.

    The function takes the fitted step and a stand-in for its data, and returns what `transform`
    would. It serves objects of this very class, and not those of its subclasses. ortcy compares
    its result with that of `transform`, and runs the step in Python if they differ.

    Args:
        cls: The class of the transformer.

    Raises:
        TypeError: `cls` is not a class with a method `transform`.

    Example:
        >>> class Doubler:
        ...     def transform(self, X):
        ...         print("ortcy cannot follow a print")
        ...         return X * 2
        >>> @ortcy.register(Doubler)
        ... def double(step, X):
        ...     return X * 2
    """
    if not isinstance(cls, type) or not hasattr(cls, "transform"):
        raise TypeError(f"register takes a class that has a method transform, not {cls!r}")

    def decorate(function: Function) -> Function:
        REGISTERED[cls] = function
        return function

    return decorate

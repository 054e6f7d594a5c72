"""What the importers of gradient-boosting libraries have in common."""

from inspect import unwrap
from typing import Any, Protocol

import numpy as np

from ortcy._importers.answers import Answers
from ortcy._importers.data import Data
from ortcy._ir.ops import DType
from ortcy._ir.value import concat
from ortcy.errors import ModelError

_NOT_PREDICTING = ("get_params", "partial_fit", "score", "_more_tags", "get_feature_names_out")


class Booster(Protocol):
    """A model that has been read, from a file or from its library's object."""

    library: str
    feature_count: int
    feature_names: list[str]  # empty if it was trained without

    def answer(self, data: Data) -> Answers:
        """`data` has its features: the user's columns, or the result of a pipeline's steps."""


def refuse_overrides(model: object, package: str) -> None:
    """Refuses a subclass, or a single object, that may answer in its own way."""
    classes = type(model).__mro__
    first = next(
        i for i, kind in enumerate(classes) if kind.__module__.partition(".")[0] == package
    )
    for owner in (model, *classes[:first]):
        for name, member in vars(owner).items():
            inherited = getattr(classes[first], name, None)
            is_method = callable(inherited) or isinstance(inherited, property)
            is_idle = name.startswith(("__", "fit", "_fit", "set_")) or name in _NOT_PREDICTING
            # scikit-learn wraps the methods of each subclass anew.
            is_inherited = unwrap(member) is unwrap(inherited) if callable(member) else False  # type: ignore[arg-type]
            if (
                is_method
                and not (is_idle or is_inherited)
                and (owner is not model or callable(member))
            ):
                subject = getattr(owner, "__name__", f"this {type(model).__name__}")
                raise ModelError(f"{subject} overrides {name}, which ortcy cannot follow")


def with_codes(data: Data, names: dict[int, list[Any]], last: list[float], dtype: DType) -> Data:
    """Replaces categories by their codes. `last` has those for missing, other and unseen ones.

    Without an entry for them, unseen categories are refused.
    """
    columns = [
        data.look_up_category(
            index, categories, np.array([*range(len(categories)), *last], dtype), takes_codes=True
        )
        for index, categories in names.items()
    ]
    return data.with_columns(list(names), concat(columns)) if columns else data

"""What the importers of gradient-boosting libraries have in common."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from ortcy._importers.answers import Answers
from ortcy._importers.data import Data
from ortcy._ir.ops import DType
from ortcy._ir.value import concat
from ortcy.errors import ModelError


class Booster(Protocol):
    """A model that has been read, from a file or from its library's object."""

    library: str
    feature_count: int
    feature_names: list[str]  # empty if it was trained without

    def answer(self, data: Data) -> Answers:
        """`data` has its features: the user's columns, or the result of a pipeline's steps."""


def refuse_overrides(model: object, package: str, methods: Sequence[str]) -> None:
    """Refuses a subclass, or a single object, that predicts in its own way."""
    for owner in (model, *type(model).__mro__):
        if owner is not model and owner.__module__.partition(".")[0] == package:
            return
        if overridden := [name for name in methods if name in vars(owner)]:
            subject = getattr(owner, "__name__", f"this {type(model).__name__}")
            raise ModelError(f"{subject} overrides {overridden[0]}, which ortcy cannot follow")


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

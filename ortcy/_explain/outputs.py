"""Names the outputs that an explanation adds up to, and says which way each of them points."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ortcy._dtypes import Array

HIGHER, LOWER = "higher", "lower"


@dataclass(frozen=True)
class Decision:
    """One thing that a model predicts for each row: a class, or a number.

    Attributes:
        sides: For each class, or for HIGHER and LOWER: the output to look at, and the sign of the
            contributions that push toward it.
    """

    sides: dict[Any, tuple[int, int]]
    is_class: bool = True


def label_sets(classes: Any, label_count: int) -> list[list[Any]]:
    """List the classes of each label that a row gets, given a Predictor's `classes_` or None."""
    if classes is None:
        return []
    if isinstance(classes, list):
        return [labels.tolist() for labels in classes]
    return [[0, 1]] * label_count if label_count > 1 else [np.asarray(classes).tolist()]


def second_of_two(labels: list[list[Any]], width: int) -> Array:
    """Return which of some probabilities are explained. The first of two classes adds nothing."""
    is_kept = [
        len(classes) != 2 or index == 1 for classes in labels for index in range(len(classes))
    ]
    return np.flatnonzero(is_kept) if len(is_kept) == width else np.arange(width)


def decisions(labels: list[list[Any]], width: int) -> list[Decision]:
    """Divide some outputs among the labels. Two classes have one output, or one each."""
    is_each = sum(map(len, labels)) == width
    sizes = [1 if len(classes) == 2 and not is_each else len(classes) for classes in labels]
    if sum(sizes) != width:
        return [Decision({HIGHER: (i, 1), LOWER: (i, -1)}, is_class=False) for i in range(width)]
    firsts = np.cumsum([0, *sizes]).tolist()
    return [
        Decision({classes[0]: (first, -1), classes[1]: (first, 1)})
        if size < len(classes)
        else Decision({label: (first + index, 1) for index, label in enumerate(classes)})
        for classes, size, first in zip(labels, sizes, firsts, strict=False)
    ]


def output_names(meaning: str, all_decisions: list[Decision]) -> list[str]:
    """Return names such as "margin", "prediction for output 2" or "probability of class 'late'"."""
    names = []
    for number, decision in enumerate(all_decisions):
        suffix = f" for output {number}" if len(all_decisions) > 1 else ""
        rising = [label for label, (_, sign) in decision.sides.items() if sign > 0]
        names += [meaning + f" of class {x!r}" * decision.is_class + suffix for x in rising]
    return names

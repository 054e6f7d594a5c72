"""What the importer of an estimator gives, and the program that is made of it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.data import Data
from ortcy._importers.inputs import Inputs
from ortcy._ir.description import CLASS_TYPES, LABELS, Description
from ortcy._ir.explained import Explained, Margin
from ortcy._ir.program import Output, Program
from ortcy._ir.value import Value, concat, encode, in_order, lookup
from ortcy.errors import ModelError


@dataclass(frozen=True, eq=False, kw_only=True)
class Answers:
    """The results of an estimator's methods.

    Attributes:
        prediction: The result of `predict`, by scikit-learn's conventions, or of `transform`.
        bare_prediction: The result of a bare booster's `predict`, which gives no labels.
        keeps_column: Whether a prediction or a margin of one column is a matrix, and not a vector.
        class_counts: For several outputs, how many of `classes` each has.
        estimator: The forest or the product that `explained` describes.
    """

    prediction: Value
    probabilities: Value | None = None
    margin: Value | None = None
    bare_prediction: Value | None = None
    classes: Array = field(default_factory=lambda: np.empty(0, np.int64))
    keeps_column: bool = False
    class_counts: list[int] = field(default_factory=list)
    explained: Explained | None = None
    estimator: Value | None = None
    is_transform: bool = False

    def label_index(self) -> Value:
        return encode(self.prediction, _stored(self.classes))

    def explained_by(
        self, data: Data, estimator: Value, margins: list[Margin], **facts: Any
    ) -> "Answers":
        """Says that the `margins` follow from `estimator`, which reads `data`.

        A model that wraps this one is then explained through it, with no word from its importer.
        """
        is_unchanged = np.array_equal(data.origins, np.arange(data.inputs.count))
        explained = Explained(
            margins=margins,
            feature_count=data.width,
            origins=[] if is_unchanged else data.origins.tolist(),
            names=list(data.names) if len(data.names) == data.width else [],
            **facts,
        )
        data.inputs.members[estimator] = explained
        return replace(self, explained=explained, estimator=estimator)

    def boosted_by(self, booster: str, **facts: Any) -> "Answers":
        """Adds what `base_margin` and `iteration_range` need to know of a booster."""
        assert self.explained is not None
        return replace(self, explained=replace(self.explained, booster=booster, **facts))

    def unexplained(self) -> "Answers":
        return replace(self, explained=None, estimator=None)

    def named(self, estimator: str) -> "Answers":
        """Lets a refusal to explain say what it refuses."""
        return replace(self, explained=self.explained or Explained(refused=estimator))


def margins_of(sums: Value, factor: float = 1.0, addends: Any = 0.0) -> list[Margin]:
    """Describes the margins `sums * factor + addends`."""
    numbered = enumerate(np.broadcast_to(addends, sums.width).tolist())
    return [(target, float(factor), float(addend)) for target, addend in numbered]


def _stored(classes: Array) -> Array:
    return classes.astype({"O": object, "f": np.float64}.get(classes.dtype.kind, np.int64))


def class_array(classes: Any) -> Array:
    """Returns text as objects, and numbers in a dtype of their own."""
    array = np.asarray(classes)
    items = array.tolist()
    if all(isinstance(item, str) for item in items):
        return np.array(items, object)
    array = np.array(items) if array.dtype.kind == "O" else array
    is_past_int64 = array.dtype == np.uint64 and (array >= 2**63).any()
    if array.dtype.name not in CLASS_TYPES or is_past_int64:
        raise ModelError(f"the classes must be all text or all numbers, not {items!r:.200}")
    return array


def best_class(classes: Array, scores: Value) -> Value:
    """Returns the class with the first largest score."""
    if len(classes) != scores.width:
        raise ModelError(f"the model has {len(classes)} classes and {scores.width} scores")
    return lookup(scores.argmax(), _stored(classes))


def second_if_above(classes: Array, score: Value, cut: float) -> Value:
    """Returns one of two classes."""
    return best_class(classes, concat([cut, score]))


def classified(classes: Any, probabilities: Value, margin: Value | None = None) -> Answers:
    """`probabilities` has a column for each class, or only that of the second of two."""
    classes = class_array(classes)
    if probabilities.width == 1 and len(classes) == 2:
        probabilities = concat([1 - probabilities, probabilities])
    prediction = best_class(classes, probabilities)
    return Answers(
        prediction=prediction, probabilities=probabilities, margin=margin, classes=classes
    )


def _outputs(answers: Answers, as_object: bool) -> dict[str, Output]:
    """Returns the output that answers each method."""
    if answers.is_transform:
        return {"transform": Output("features", answers.prediction)}

    def output(name: str, value: Value) -> Output:
        return Output(name, value, is_vector=value.width == 1 and not answers.keeps_column)

    predicted = output(LABELS if len(answers.classes) else "prediction", answers.prediction)
    if as_object and answers.bare_prediction is not None:
        predicted = output("prediction", answers.bare_prediction)
    outputs = {"predict": predicted}
    if answers.probabilities is not None:
        outputs["predict_proba"] = Output("probabilities", answers.probabilities)
    if answers.margin is not None:
        is_same = answers.margin is predicted.value
        outputs["decision_function"] = predicted if is_same else output("margin", answers.margin)
    return outputs


def build_program(
    inputs: Inputs, answers: Answers, library: str, as_object: bool = False
) -> Program:
    by_method = _outputs(answers, as_object)
    outputs = list(dict.fromkeys(by_method.values()))
    if inputs.last_steps:
        imported = in_order([*(output.value for output in outputs), *inputs.checks])
        for finish in inputs.last_steps:
            finish(imported)
    roots = [*(output.value for output in outputs), *inputs.checks]
    roots += [part for _, result in inputs.observations for part, _ in result.parts]
    declared = inputs.declare([output.name for output in outputs], roots)
    checks = sorted(inputs.checks, key=inputs.deferrals.__contains__)  # true refusals say more
    program = Program(inputs=declared, outputs=outputs, checks=checks)
    values = set(program.values())
    has_trees = inputs.has_cuts
    classes, all_refuse = answers.classes, bool(inputs.refuses_missing.all())
    for index in [] if all_refuse else np.flatnonzero(inputs.refuses_missing).tolist():
        inputs.note(index, refuses_missing=True)
    description = Description(
        library=library,
        methods={method: output.name for method, output in by_method.items()},
        classes=(classes.astype(int) if classes.dtype.kind == "b" else classes).tolist(),
        class_type="" if classes.dtype in (object, np.int64) else classes.dtype.name,
        class_counts=answers.class_counts,
        feature_count=inputs.count,
        feature_names=inputs.names,
        columns=[*(x for _, x in sorted(inputs.columns.items())), *inputs.prepared.values()],
        absent_is_missing=inputs.absent_is_missing,
        rounds_integer_arrays=inputs.rounds_integer_arrays,
        refuses_missing=all_refuse,
        refuses_sparse=inputs.refuses_sparse or (has_trees and inputs.scales_sparse_otherwise),
        switches=inputs.describe_switches(values),
        has_trees=has_trees,
        key_separator=inputs.key_separator,
    )
    members = inputs.members if answers.estimator is None else {}
    return replace(
        program,
        description=description,
        explained=answers.explained,
        estimator=answers.estimator,
        members={value: member for value, member in members.items() if value in values},
    )

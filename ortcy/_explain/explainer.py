"""Finds the estimators in one program or graph, and opens the sessions that explain them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto

from ortcy._dtypes import Array, code_of
from ortcy._explain.columns import Columns
from ortcy._explain.converted import estimator_in_graph
from ortcy._explain.estimator import Estimator
from ortcy._explain.exported import exported_estimator
from ortcy._explain.front import Front, GraphFront, Loadable, ProgramFront, Read
from ortcy._explain.heads import AffineHead, NonlinearHead
from ortcy._explain.members import LinearMember, TreeMember
from ortcy._explain.outputs import decisions, label_sets, second_of_two
from ortcy._explain.trees import LeafNumbers, Run, alone
from ortcy._explain.view import Target, View
from ortcy._explain.wrappers import divide
from ortcy._graph.damage import reporting_damage
from ortcy._graph.graph import Graph
from ortcy._inputs.layout import layout_of
from ortcy._ir.description import LABELS, Description
from ortcy._ir.explained import Explained, Lineage, damaged, unexplained
from ortcy._ir.ops import FLOAT64
from ortcy._ir.program import Output, Program
from ortcy._ir.value import Value, concat, in_order
from ortcy._load.programs import ProgramSource
from ortcy._load.source import serialize
from ortcy._predict.exports import Export
from ortcy._predict.original import Original, Setting
from ortcy._predict.served import Served
from ortcy._system.locks import new_lock
from ortcy.errors import ModelError
from ortcy.session import OrtSession, _sibling

# The method that each choice of `output` adds up to, and what that gives.
_METHODS = {
    "decision": ("decision_function", "decision function"),
    "probability": ("predict_proba", "probability"),
    "prediction": ("predict", "prediction"),
}
OUTPUTS = ("margin", *_METHODS)


@dataclass(frozen=True)
class Subject:
    """The compiled steps that are explained.

    Attributes:
        classes: The Predictor's `classes_`, or None.
        predict: Raises for data that the model refuses.
    """

    session: OrtSession
    description: Description
    lineage: Lineage
    classes: Any
    predict: Callable[[Any], object]


def _open(subject: Subject, description: Description, guards: bool, model: Loadable) -> Read:
    """Open a part of a model. With `guards`, the whole is asked first whether it takes the data."""
    session = _sibling(subject.session, model)
    wanted = list(range(len(session.get_outputs())))
    served = Served(session, description) if description.feature_count else Export(session)

    def read(data: Any) -> list[Array]:
        if isinstance(served, Export):
            return [x[:, None] if x.ndim == 1 else x for x in served.run(data, wanted)]
        if guards:
            subject.predict(data)
        return served.answer(data, layout_of(data), wanted)

    return read


def _open_kernel(session: OrtSession, element: int, node: NodeProto) -> Run:
    kernel = _sibling(session, serialize(alone(node, element)))
    return lambda features: np.asarray(kernel.run(features)[0])


class Explainer:
    """Explains a model for data of one layout. Each session is opened at its first use."""

    def __init__(self, original: Original, setting: Setting, subject: Subject) -> None:
        self._subject, self._lock = subject, new_lock()
        self._views: dict[tuple[str, bool], View] = {}
        self._description = description = original.description or subject.description
        self._front: Front
        self._last: Estimator | None = None  # the estimator that the whole answer passes through
        if (program := original.program(to_explain=True)) is not None:
            self._program: Program | None = (program := program.spelled_out())
            switches = {x.name: on for x, on in zip(description.switches, setting, strict=True)}
            source = ProgramSource(program, switches)
            self._front = ProgramFront(source, partial(_open, subject, description, False))
            if program.estimator is not None and program.explained is not None:
                self._last = Estimator.of(program.estimator, program.explained)
            for value, member in program.members.items():
                Estimator.of(value, member).check()
        else:
            self._program, model = None, original.parsed(description.switches, setting)
            with reporting_damage(model):
                graph, is_converted = Graph(model, model.graph), description.feature_count > 0
                last = (
                    estimator_in_graph(graph, description)
                    if is_converted
                    else exported_estimator(graph)
                )
                opener = partial(_open, subject, description, is_converted)
                self._last, self._front = last, GraphFront(graph, last.explained.input, opener)
        if self._last:
            self._last.check()

    @property
    def _name(self) -> str:
        explained = self._program.explained if self._program else None
        return f"this {(explained and explained.refused) or 'model'}"

    def _result_of(self, method: str) -> Value | None:
        outputs = self._program.outputs if self._program else []
        name = self._description.methods.get(method)
        return next((output.value for output in outputs if output.name == name), None)

    @cached_property
    def _labels(self) -> list[list[Any]]:
        predicted = self._result_of("predict")
        count = 1 if predicted is None else predicted.width
        if predicted is not None and not self._gives_labels:
            # A bare booster gives probabilities, which are of one label if they are normalized.
            is_normalized = any(x.op in ("softmax", "sum") for x in in_order([predicted]))
            count = 1 if is_normalized or len(self._description.classes) != 2 else count
        return label_sets(self._subject.classes, count)

    @property
    def _gives_labels(self) -> bool:
        return self._description.methods.get("predict") == LABELS

    @property
    def _choices(self) -> list[str]:
        """The choices of `output` that the model has a method for, the rawest first."""
        choices = [x for x, (method, _) in _METHODS.items() if self._result_of(method) is not None]
        return [x for x in choices if not (x == "prediction" and self._gives_labels)]

    def _margins(self, estimators: list[Estimator], meaning: str) -> Target:
        """The values add up to the mean of the estimators' margins."""
        count, *others = {len(estimator.explained.margins) for estimator in estimators}
        if others:
            raise damaged("its members have different margins")
        weights = np.tile(np.eye(count), (len(estimators), 1)) / len(estimators)
        head = AffineHead(weights, np.zeros(count)) if len(estimators) > 1 else None
        if not meaning:  # the margins of scikit-learn's forests are their answers
            rawest = next(iter(self._choices), "decision")
            meaning = "margin" if rawest == "decision" else rawest
        return Target(meaning, decisions(self._labels, count), estimators, head)

    def _target(self, output: str) -> Target:
        if output == "margin" and self._last:
            return self._margins([self._last], self._last.explained.meaning)
        program, front, choices = self._program, self._front, self._choices
        if program is None or not isinstance(front, ProgramFront):
            raise ModelError(
                f"output={output!r} needs the trained model, or the file that `save` or `convert` "
                "made of it; any other ONNX graph is explained only with output='margin'"
            )
        explained = program.explained or Explained()
        members = program.members if program.estimator is None else {program.estimator: explained}
        if not (choices and members):
            raise unexplained(self._name)
        choice = choices[0] if output == "margin" else output
        if choice not in choices:
            raise ModelError(f"this model has no output {output!r}; it has {['margin', *choices]}")
        method, meaning = _METHODS[choice]
        meaning = "margin" if (output, choice) == ("margin", "decision") else meaning
        result = self._result_of(method)
        assert result is not None
        if choice == "probability":
            result = result[:, second_of_two(self._labels, result.width)]
        division = divide(result, members, self._name)
        if output == "margin" and explained.averages_members:
            folds = [Estimator.of(*pair) for pair in division.members.items()]
            return self._margins(folds, explained.meaning)
        estimators = [
            Estimator.of(x, replace(member, margins=[(i, 1.0, 0.0) for i in range(x.width)]))
            for x, member in division.members.items()
        ]
        head = Program(inputs=[division.scores], outputs=[Output("ortcy/head", division.head)])
        session, count = _sibling(self._subject.session, ProgramSource(head)), division.scores.width

        def function(scores: Array) -> Array:
            return np.asarray(session.run([scores])[0])

        target = partial(Target, meaning, decisions(self._labels, result.width), estimators)
        if division.is_affine:
            return target(AffineHead.of(function, count))
        scores = concat([value.astype(FLOAT64) for value in division.members])
        return target(
            NonlinearHead(function, count, result.width), partial(front.ending_in, [scores])
        )

    def _member(
        self, estimator: Estimator, indices: Array, count: int
    ) -> TreeMember | LinearMember:
        if estimator.forest is None:
            return LinearMember(estimator, indices, count)
        value = estimator.value
        element = TensorProto.DOUBLE if value is None else code_of(value.arguments[0].dtype)
        return TreeMember(
            estimator, indices, count, partial(_open_kernel, self._subject.session, element)
        )

    def view(self, output: str = "margin", by_column: bool = True) -> View:
        """Raise ModelError if the model cannot be explained in this way."""
        with self._lock:
            if (output, by_column) not in self._views:
                target, lineage = self._target(output), self._subject.lineage
                if by_column:
                    columns = Columns.of_user(target.estimators, lineage, self._front.sources)
                else:
                    columns = Columns.of_features(target.estimators, lineage)
                pairs = zip(target.estimators, columns.indices, strict=True)
                members = [self._member(*pair, len(columns.names)) for pair in pairs]
                self._views[output, by_column] = View(target, columns, members, self._front)
            return self._views[output, by_column]

    @property
    def knows_columns(self) -> bool:
        """Whether the model shows which of the user's columns its features come from."""
        return self._last is None or self._last.knows_origins

    def check_leaves(self) -> Estimator:
        """Raise ModelError unless the model knows its leaves' numbers."""
        if self._last is None:
            raise ModelError(f"{self._name} is not one sum of trees, so it has no leaves")
        if self._last.forest is None:
            raise ModelError("a linear model has no leaves")
        if self._last.leaves is None:
            raise ModelError(
                "this model does not keep its library's numbers for its leaves; give Predictor the "
                "trained model, or what `convert` made of it before `accelerate`"
            )
        return self._last

    @cached_property
    def leaves(self) -> Run:
        last = self.check_leaves()
        assert last.forest is not None and last.leaves is not None
        # A tree that `convert` added has one leaf, numbered 0, and so can share any column.
        count, trees = last.explained.tree_count, last.leaves.tree_ids
        numbered = LeafNumbers(last.forest, trees * (trees < count), last.leaves.ids)
        read = self._front.sums(last, numbered.forest)
        return lambda data: numbered.unpack(read(data)[0])[:, : None if count else 0]

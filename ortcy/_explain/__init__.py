"""Contributions and leaves. Private: users call `Predictor.contributions` and `apply`.

Each answer comes from a session of its own, which is opened at the first call: the model's steps up
to its last estimator, and then a node that explains in place of predicting.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from onnx import NodeProto

from ortcy._dtypes import Array
from ortcy._explain.columns import Columns
from ortcy._explain.converted import estimator_in_graph, estimator_in_program
from ortcy._explain.estimator import Estimator
from ortcy._explain.exported import exported_estimator
from ortcy._explain.front import Front, GraphFront, Loadable, ProgramFront
from ortcy._explain.linear import linear_contributions
from ortcy._explain.trees import LeafNumbers, alone, contributions_node, trees_of_leaves
from ortcy._graph.damage import reporting_damage
from ortcy._graph.graph import Graph
from ortcy._ir.description import Description
from ortcy._ir.forest import Forest, Leaves
from ortcy._load.programs import ProgramSource
from ortcy._load.source import serialize
from ortcy._predict.exports import Export
from ortcy._predict.original import Original, Setting
from ortcy._predict.served import Served
from ortcy._system.locks import new_lock
from ortcy.errors import InputError, ModelError
from ortcy.session import OrtSession, _sibling

Run = Callable[[Any], Array]


def _cut(original: Original, description: Description, setting: Setting) -> tuple[Front, Estimator]:
    """Divides a model before its last estimator."""
    if (program := original.program(to_explain=True)) is not None:
        estimator, features = estimator_in_program(program)
        switches = dict(zip((switch.name for switch in description.switches), setting, strict=True))
        return ProgramFront(ProgramSource(program, switches), features), estimator
    model, is_converted = (
        original.parsed(description.switches, setting),
        description.feature_count > 0,
    )
    with reporting_damage(model):
        graph = Graph(model, model.graph)
        estimator = (
            estimator_in_graph(graph, description) if is_converted else exported_estimator(graph)
        )
        return GraphFront(graph, estimator.explained.input, lacks_checks=is_converted), estimator


class Explainer:
    """`session` runs the model, and `predict` raises for data that the library would refuse."""

    def __init__(
        self,
        original: Original,
        setting: Setting,
        session: OrtSession,
        description: Description,
        predict: Run,
    ) -> None:
        description = original.description or description
        self._session, self._description, self._lock = session, description, new_lock()
        self._front, self._estimator = _cut(original, description, setting)
        self._explained = self._estimator.explained
        self._estimator.check()
        self._guard = predict if self._front.lacks_checks else None
        known = description if description.feature_count else Export(session)
        self._own_names = known.feature_names or [f"x{i}" for i in range(known.feature_count)]
        self._columns: dict[bool, Columns] = {}
        # By `by_column` and whether the covers are counted ones: the covers, and what runs on them.
        self._kernels: dict[tuple[bool, bool], tuple[Array, Run]] = {}

    def _open(self, model: Loadable) -> Run:
        session = _sibling(self._session, model)
        if self._description.feature_count:
            return partial(Served(session, self._description).run, wanted=[0])
        export = Export(session)

        def run(data: Any) -> Array:
            (result,) = export.run(data, [0])
            return result[:, None] if result.ndim == 1 else result

        return run

    def _checked(self, data: Any) -> Any:
        if self._guard:
            self._guard(data)
        return data

    def _open_leaves(self, forest: Forest, trees: Array, numbers: Array) -> Run:
        numbered = LeafNumbers(forest, trees, numbers)
        run = self._open(self._front.ending_in_forest(numbered.forest))
        return lambda data: numbered.unpack(run(data))

    @cached_property
    def _features(self) -> Run:
        return self._open(self._front.features())

    def check_leaves(self) -> tuple[Forest, Leaves]:
        """Raises ModelError unless the model knows its leaves' numbers."""
        forest, leaves = self._estimator.forest, self._estimator.leaves
        if forest is None:
            raise ModelError("a linear model has no leaves")
        if leaves is None:
            raise ModelError(
                "this model does not keep its library's numbers for its leaves; give Predictor the "
                "trained model, or what `convert` made of it before `accelerate`"
            )
        return forest, leaves

    @cached_property
    def _leaf_ids(self) -> Run:
        forest, leaves = self.check_leaves()
        # A tree that `convert` added has one leaf, numbered 0, and so can share any column.
        count = self._explained.tree_count
        run = self._open_leaves(forest, leaves.tree_ids * (leaves.tree_ids < count), leaves.ids)
        return run if count else lambda data: run(data)[:, :0]

    @cached_property
    def _leaf_counter(self) -> Run:
        forest = self._estimator.forest
        assert forest is not None
        trees, leaves = trees_of_leaves(forest), np.arange(forest.leaf_count)
        firsts = np.full(trees.max() + 1, forest.leaf_count)
        np.minimum.at(firsts, trees, leaves)
        run = self._open_leaves(forest, trees, leaves - firsts[trees])
        return lambda data: np.bincount((run(data) + firsts).ravel(), minlength=forest.leaf_count)

    def columns(self, by_column: bool) -> Columns:
        if by_column not in self._columns:
            self._columns[by_column] = Columns.of(self._estimator, self._own_names, by_column)
        return self._columns[by_column]

    def summarize(self, background: Any) -> Array:
        """What `contributions` needs of background rows: each leaf's count, or the means."""
        if self._estimator.forest is not None:
            if (counts := self._leaf_counter(self._checked(background))).any():
                return counts
        elif len(features := self._features(self._checked(background))):
            return np.asarray(features.mean(axis=0))
        raise InputError("the background has no rows")

    def _open_kernel(self, node: NodeProto) -> Run:
        if whole := self._front.replaced_by(node):
            return self._open(whole)
        # Apart, each session is one kernel, and reads its data in place.
        features, kernel = self._features, _sibling(self._session, serialize(alone(node)))
        return lambda data: np.asarray(kernel.run(features(data))[0])

    def _kernel(self, forest: Forest, counts: Array | None, by_column: bool) -> Run:
        leaves = self._estimator.leaves
        covers = leaves.covers if counts is None and leaves else counts
        if covers is None:
            raise InputError(
                "this model does not say how many training rows reached each leaf; pass some as "
                "`background`, or give Predictor the trained model"
            )
        key = by_column, counts is not None
        with self._lock:
            kept = self._kernels.get(key)
            if kept is None or not (kept[0] is covers or np.array_equal(kept[0], covers)):
                node = contributions_node(forest, self._explained, covers, self.columns(by_column))
                kept = self._kernels[key] = covers, self._open_kernel(node)
        return kept[1]

    def contributions(self, data: Any, summary: Array | None, by_column: bool) -> Array:
        forest, weights = self._estimator.forest, self._estimator.weights
        if forest is not None:
            result = self._kernel(forest, summary, by_column)(self._checked(data))
        elif weights is None or summary is None:
            raise InputError(
                "a linear model is explained by its features' distances from their means; pass "
                "some typical rows as `background`"
            )
        else:
            features, margins = self._features(self._checked(data)), self._explained.margins
            result = linear_contributions(
                features, summary, weights, margins, self.columns(by_column)
            )
        return result[:, 0] if result.shape[1] == 1 else result

    def leaves(self, data: Any) -> Array:
        return self._leaf_ids(self._checked(data))

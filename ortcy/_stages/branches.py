"""A compiled ColumnTransformer, some of whose branches begin with steps in Python.

Their results become further columns of the data, which the compiled rest then reads.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import make_pipeline

from ortcy._importers.errors import NeedsPython
from ortcy._importers.sklearn.composition import columns_for_branch
from ortcy._inputs.layout import Layout, layout_of
from ortcy._inputs.names import match_columns
from ortcy._stages import containers
from ortcy._stages.compiled import MOST_CHECKED_ROWS, CompiledSteps, LibraryRefuses
from ortcy._values.frames import as_frame
from ortcy.errors import InputError, ModelError

MOST_COLUMNS = 256  # that one branch in Python may give
_MOST_LAYOUTS = 256
_NO_TABLE = "a branch in Python gave a sparse result, or other rows or columns"
Result = TypeVar("Result")


class Supplied(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Stands in for a branch that has already run, so that the user's code is called only once."""

    def __init__(self) -> None:
        self.current = threading.local()

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any = None) -> "Supplied":
        return self

    def transform(self, X: Any) -> Any:
        return containers.rows_of(self.current.result, slice(containers.row_count(X)))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        return np.array(self.current.result.columns, object)


@dataclass(frozen=True)
class Branch:
    """The steps of one branch up to its last one in Python."""

    columns: Any  # as the ColumnTransformer names them
    indices: Sequence[int]
    chain: Any
    supplied: Supplied
    width: int


def with_supplied(step: Any, rests: Mapping[str, tuple[Supplied, Sequence[Any]]]) -> Any:
    """Copies a ColumnTransformer, with a stand-in and then the remaining steps in some branches."""
    result = copy(step)
    result.n_jobs = 1  # the stand-ins have their results in the caller's thread alone
    result.transformers_ = [
        (name, make_pipeline(rests[name][0], *rests[name][1]) if name in rests else inner, columns)
        for name, inner, columns in step.transformers_
    ]
    return result


def _columns_of(table: Any, indices: Sequence[int]) -> list[Any]:
    if (frame := as_frame(table)) is not None:
        return [frame.column(index) for index in indices]
    matrix = np.asarray(table)
    return [matrix.reshape(len(matrix), -1)[:, index] for index in indices]


class WithBranches:
    """Runs the branches, and then the compiled steps on the data and their results."""

    def __init__(
        self, compiled: CompiledSteps, branches: Sequence[Branch], schema: containers.Schema
    ) -> None:
        self.compiled, self.branches, self.schema = compiled, branches, schema
        self._first = compiled.steps.steps[0]
        self._count = self._first.n_features_in_
        self._names = compiled.description.feature_names
        self._plans: dict[Any, Any] = {}

    def _result_of(self, branch: Branch, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return branch.chain.transform(columns_for_branch(data, branch.columns))
        names = [self._names[index] for index in branch.indices]
        return self.schema.call(
            lambda x: branch.chain.transform(x[names[0]] if np.isscalar(branch.columns) else x),
            data,
            names,
        )

    def _fits(self, branch: Branch, result: Any, data: Any) -> bool:
        """Whether a branch's result is a dense table, with the data's rows in their order."""
        if hasattr(result, "tocsr") or (*np.shape(result), 1)[1] != branch.width:
            return False
        if not containers.is_pandas(result):
            return True
        if containers.is_pandas(data):
            return bool(result.index.equals(data.index))
        return len(result) == 1 or bool(np.array_equal(result.index, range(len(result))))

    def _fed(self, data: Any, results: Sequence[Any]) -> Any:
        """Returns the user's columns and the branches' results, as one dict of columns."""
        columns = [
            x
            for b, result in zip(self.branches, results, strict=True)
            for x in _columns_of(result, range(b.width))
        ]
        supplied = dict(zip(self._names[self._count :], columns, strict=True))
        if isinstance(data, Mapping):
            return {**data, **supplied}
        used = [index for index in self.compiled.served.features.used if index < self._count]
        names, frame = [self._names[index] for index in used], as_frame(data)
        if frame is not None and hasattr(self._first, "feature_names_in_"):
            used = match_columns(frame.names(), names, "the frame", self._names)
        return dict(zip(names, _columns_of(data, used), strict=True)) | supplied

    def _plan(self, data: Any, results: Sequence[Any]) -> Any:
        is_records = isinstance(data, Mapping)
        rows = slice(MOST_CHECKED_ROWS)
        probe = containers.rows_of(self.schema.frame_of(data) if is_records else data, rows)
        fed = self._fed(probe, [containers.rows_of(result, rows) for result in results])
        with self.compiled.lock:
            return self.compiled.plan(probe, fed, tells_none_apart=not is_records)

    def answer(self, data: Any, methods: Sequence[str]) -> list[Any]:
        return self._after_branches(data, partial(self._answer_rest, methods=methods))

    def to_explain(self, data: Any) -> tuple[Any, Any]:
        """Returns the plan of the compiled steps for some data, and the columns that it reads."""

        def prepare(data: Any, key: Any, results: Sequence[Any]) -> tuple[Any, Any]:
            if not self._are_tables(data, results):
                raise ModelError(f"cannot explain this model: {_NO_TABLE}")
            return self._plan_for(data, key, results), self._fed(data, results)

        return self._after_branches(data, prepare)

    def _after_branches(self, data: Any, rest: Callable[..., Result]) -> Result:
        """Runs the branches, and calls `rest` with the data, a key for its plan and the results."""
        layout = layout_of(data)
        if containers.holds_records(data, layout) and not (
            layout.kind == "dict" and self.schema.names
        ):
            return self.schema.call(lambda frame: self._run(frame, layout, rest), data)
        return self._run(data, layout, rest)

    def _run(self, data: Any, layout: Layout, rest: Callable[..., Result]) -> Result:
        results = [self._result_of(branch, data) for branch in self.branches]
        for branch, result in zip(self.branches, results, strict=True):
            branch.supplied.current.result = result
        try:
            return rest(data, (layout, *map(layout_of, results)), results)
        finally:
            for branch in self.branches:
                del branch.supplied.current.result

    def _are_tables(self, data: Any, results: Sequence[Any]) -> bool:
        pairs = zip(self.branches, results, strict=True)
        return all(self._fits(branch, result, data) for branch, result in pairs)

    def _plan_for(self, data: Any, key: Any, results: Sequence[Any]) -> Any:
        """Returns None if the library has to answer."""
        if key not in self._plans and key[0].kind != "sparse":
            if len(self._plans) >= _MOST_LAYOUTS:
                self._plans.clear()
            try:
                self._plans[key] = self._plan(data, results)
            except NeedsPython as need:
                self._plans[key] = None
                self.compiled.notes.append((key[0], need))
            except LibraryRefuses:
                pass  # it says why when it is asked
        return self._plans.get(key)

    def _answer_rest(
        self, data: Any, key: Any, results: Sequence[Any], methods: Sequence[str]
    ) -> list[Any]:
        compiled = self.compiled
        wanted = compiled.outputs.positions_of(methods)
        are_tables = self._are_tables(data, results)
        if not are_tables and not compiled.notes:
            compiled.notes.append((key[0], NeedsPython(compiled.steps.steps[-1], _NO_TABLE)))
        if not are_tables or (plan := self._plan_for(data, key, results)) is None:
            return compiled.outputs.finished(methods, compiled.ask_library(data, wanted))
        fed = self._fed(data, results)
        try:
            outputs = plan.answer(fed, layout_of(fed), wanted)
        except InputError as error:
            outputs = compiled.after_refusal(error, data, wanted)
        if (
            compiled.steps.feeds_python
            and containers.is_pandas(data)
            and containers.is_pandas(outputs[0])
        ):
            outputs[0].index = data.index
        return compiled.outputs.finished(methods, outputs)

"""The compiled steps that end a model with stages in Python, which are what is explained of it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ortcy._inputs.layout import layout_of
from ortcy._ir.explained import Lineage
from ortcy._predict.original import Original, Setting
from ortcy._stages.chain import Chain, PythonStage
from ortcy._stages.compiled import CompiledSteps

_HIDDEN = -1


def _columns_read(stage: Any) -> tuple[list[str], int]:
    """Return the names, if it has any, and the number of the columns that a stage reads."""
    if isinstance(stage, PythonStage):
        names = getattr(stage.step, "feature_names_in_", ())
        names = list(map(str, names if len(names) or not stage.schema else stage.schema.names))
        is_vectorizer = hasattr(stage.step, "build_analyzer")
        return names, len(names) or getattr(stage.step, "n_features_in_", int(is_vectorizer))
    compiled = getattr(stage, "compiled", stage)
    count = compiled.description.feature_count - sum(width for _, width in compiled.steps.supplied)
    return list(stage.schema.names), count


def _names_given(steps: Sequence[Any], names: Any) -> list[str]:
    """Return what some steps call their results, or nothing if one of them does not say."""
    with suppress(Exception):  # it is the user's code
        for step in steps:
            names = step.get_feature_names_out(
                None if hasattr(step, "feature_names_in_") else names
            )
        return list(map(str, names))
    return []


def _selected(lineage: Lineage, indices: Sequence[int]) -> Lineage:
    names = [lineage.names[index] for index in indices]
    return Lineage(lineage.user_names, names, [lineage.origins[index] for index in indices])


def _joined(first: Lineage, *others: Lineage) -> Lineage:
    names = [name for part in (first, *others) for name in part.names]
    return Lineage(first.user_names, names, [x for part in (first, *others) for x in part.origins])


def _with_branches(stage: Any, lineage: Lineage) -> Lineage:
    """Add the results of a stage's branches in Python, if it has any, to the columns it reads."""
    results = [
        _through(branch.chain.stages, _selected(lineage, branch.indices), [], branch.width)
        for branch in getattr(stage, "branches", ())
    ]
    return _joined(lineage, *results)


def _after_union(step: Any, lineage: Lineage) -> Lineage | None:
    """Follow columns through a FeatureUnion whose branches have stages of their own."""
    parts = [
        lineage if branch == "passthrough" else _through(branch.chain.stages, lineage, [], 0)
        for _, branch in getattr(step, "transformer_list", ())
        if branch == "passthrough" or hasattr(branch, "chain")
    ]
    return _joined(*parts) if parts else None


def _after(stage: Any, lineage: Lineage, names: list[str], count: int) -> Lineage:
    """Follow columns through one stage, whose `count` results may have known `names`."""
    is_python = isinstance(stage, PythonStage)
    if is_python and (joined := _after_union(stage.step, lineage)) and len(joined.names) == count:
        return joined
    steps = [stage.step] if is_python else getattr(stage, "compiled", stage).steps.steps
    names = names or _names_given(steps, lineage.names)
    origins = []
    if not is_python:
        _, inputs = getattr(stage, "compiled", stage).steps.to_program()
        earlier = [*_with_branches(stage, lineage).origins, _HIDDEN]
        origins = [earlier[index] for index in inputs.result.origins.tolist()]
    if len(names) != (count := len(origins) or count or len(names)):
        names = [f"{type(steps[-1]).__name__.lower()}{index}" for index in range(count)]
    if is_python and len(set(lineage.origins)) == 1:
        origins = lineage.origins[:1] * count
    elif is_python:  # a ColumnTransformer puts its branch's name before a column's
        by_name = dict(zip(lineage.names, lineage.origins, strict=True))
        origins = [by_name.get(x, by_name.get(x.partition("__")[2], _HIDDEN)) for x in names]
    return Lineage(lineage.user_names, names, origins)


def _through(stages: Sequence[Any], lineage: Lineage, names: list[str], count: int) -> Lineage:
    """Follow columns through some stages. The last one's results are as in `_after`."""
    for stage, following in zip(stages, [*stages[1:], None], strict=False):
        lineage = _after(
            stage, lineage, *(_columns_read(following) if following else (names, count))
        )
    return lineage


def _for_library(whole: CompiledSteps, data: Any) -> Any:
    """Bring data into the library's form. A program also takes a lone row, or nameless rows."""
    names, count = whole.schema.names, whole.description.feature_count
    if hasattr(data, "iloc") and data.ndim == 1 and count > 1:
        data = data.to_dict() if names else data.tolist()
    table = whole.for_library(data, layout_of(data))
    if names and isinstance(table, np.ndarray) and table.shape[1:] == (count,):
        return whole.schema.frame_of(dict(zip(names, table.T, strict=True)))
    return table


class LastStage:
    """Runs a model's other stages, and says which program takes their result.

    Args:
        chain: The stages.
        whole: The model's steps, if they predict as one program, and so take any form of data.

    Attributes:
        compiled: The last stage's compiled steps.
        user_columns: The names and the number of the user's columns, as far as they are known.
        lineage: Where the columns that those read come from.
    """

    def __init__(self, chain: Chain, whole: CompiledSteps | None) -> None:
        self._whole, self._schema = whole, chain.schema
        *self._earlier, self._last = chain.stages
        self.compiled: CompiledSteps = getattr(self._last, "compiled", self._last)
        self.user_columns = _columns_read(chain.stages[0])
        user = Lineage.direct(*self.user_columns)
        read = _through(self._earlier, user, *_columns_read(self._last))
        self.lineage = _with_branches(self._last, read)

    def to_explain(self, data: Any, is_explained: bool) -> tuple[Original, Setting, Any]:
        """Return the program for some data or for None, its switches, and the table it reads.

        Rows that are explained, unlike a background, must get their answers from that program.
        """
        if data is None:
            return *self.compiled.to_explain(None), None
        data = _for_library(self._whole, data) if self._whole else data
        return self._schema.call_or_convert(partial(self._run, is_explained=is_explained), data)

    def _run(self, data: Any, is_explained: bool) -> tuple[Original, Setting, Any]:
        for stage in self._earlier:
            (data,) = stage.answer(data, ("transform",))
        if self._last is self.compiled:
            original, setting = self.compiled.to_explain(data)
            if is_explained:
                self.compiled.check_explained(data)
            return original, setting, data
        plan, table = self._last.to_explain(data)
        return *self.compiled.original_of(plan, table), table

"""Lowers sparse values, such as the counts of words, and the operations that keep them sparse.

Any other operation gets all their columns, as `columns` makes them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate, groupby, pairwise
from typing import Any, Protocol

import numpy as np

from ortcy._compile import models, sparse
from ortcy._compile.builder import CONSTANT, Builder
from ortcy._compile.formulas import ByRow, Measure, SearchTree
from ortcy._compile.instructions import Kind, Opcode
from ortcy._compile.sparse import Sparse, width_of
from ortcy._dtypes import Array
from ortcy._ir.forest import Forest, with_features
from ortcy._ir.ops import FLOAT64, INT64, OPERATIONS, DType, Function, evaluate
from ortcy._ir.value import Value

Part = Sparse | Array
# A selection that goes back and forth more often than this is made among columns.
_MOST_PARTS = 64
_ALWAYS_SPARSE = ("counts", "within", "bincount")


@dataclass(frozen=True)
class PartlySparse:
    """Sparse values and runs of columns, side by side. Sparse booleans are floats or doubles."""

    parts: tuple[Part, ...]

    def spans(self) -> Iterator[tuple[Part, slice]]:
        """Yields each part, and the columns of the whole that it covers."""
        ends = accumulate(map(width_of, self.parts), initial=0)
        return zip(self.parts, (slice(*pair) for pair in pairwise(ends)), strict=True)

    @property
    def layout(self) -> list[tuple[int, int | None]]:
        return [(width_of(x), x.pattern if isinstance(x, Sparse) else None) for x in self.parts]


class DenseLowering(Protocol):
    builder: Builder
    lowered: dict[Value, Any]

    def lower(self, value: Value) -> Any: ...
    def columns(self, value: Value) -> Array: ...


def _kind_of(dtype: DType) -> Kind:
    return Kind.DOUBLE if dtype == FLOAT64 else Kind.FLOAT


def _side_by_side(parts: Sequence[Part]) -> PartlySparse | Array:
    merged: list[Part] = []
    for is_sparse, group in groupby(parts, lambda part: isinstance(part, Sparse)):
        run: list[Any] = list(group)
        merged += run if is_sparse else [np.concatenate(run)]
    if len(merged) == 1 and not isinstance(merged[0], Sparse):
        return merged[0]
    return PartlySparse(tuple(merged))


def _compact(numbers: Array) -> Array:
    """Returns one number in place of many equal ones."""
    is_uniform = (numbers == numbers[0]).all() or np.isnan(numbers).all()
    return numbers[:1] if is_uniform else numbers


class SparseLowering:
    """Each rule takes the value, its arguments and its attributes, as in `Lowering`.

    A rule returns None if the result cannot stay sparse.
    """

    def __init__(self, dense: DenseLowering) -> None:
        self._dense, self._builder = dense, dense.builder
        self._expanded: dict[tuple[Sparse, Kind], Array] = {}

    def lower(self, value: Value) -> PartlySparse | Array | None:
        """Returns None for a value that the rules for columns must lower."""
        if value.op not in _ALWAYS_SPARSE and not any(map(self._is_sparse, value.arguments)):
            return None
        if OPERATIONS[value.op].function is not None:
            return self._elementwise(value)
        rule: Callable[..., Any] | None = getattr(self, f"_{value.op}", None)
        return rule(value, *value.arguments, **value.attributes) if rule else None

    def columns(self, value: Value) -> Array:
        kind = _kind_of(value.dtype)
        return np.concatenate([self._expand(part, kind) for part in self._parts(value)])

    def stored(self, value: Value) -> Array:
        """Returns what an output stores: its columns, or the one that stands for a sparse value."""
        if self._is_sparse(value):
            parts = self._of_kind(self._parts(value), _kind_of(value.dtype))
            if all(x.is_absent(0) for x in parts if isinstance(x, Sparse)):
                return np.array([sparse.join(self._builder, parts).column])
        return self._dense.columns(value)

    def joined(self, value: Value) -> Sparse:
        """Returns all columns as one sparse value, whose absent entries are 0."""
        kind = _kind_of(value.dtype)
        parts = [
            x if isinstance(x, Sparse) and x.is_absent(0) else self._expand(x, kind)
            for x in self._of_kind(self._parts(value), kind)
        ]
        dense = [x for x in parts if not isinstance(x, Sparse)]
        if len(dense) == len(parts):
            return sparse.from_columns(self._builder, np.concatenate(dense))
        return sparse.join(self._builder, parts)

    def _is_sparse(self, value: Value) -> bool:
        return isinstance(self._dense.lowered[value], PartlySparse)

    def _whole(self, value: Value) -> PartlySparse:
        lowered = self._dense.lowered[value]
        return lowered if self._is_sparse(value) else PartlySparse((self._dense.columns(value),))

    def _parts(self, value: Value) -> tuple[Part, ...]:
        return self._whole(value).parts

    def _of_kind(self, parts: Sequence[Part], kind: Kind) -> list[Part]:
        builder = self._builder
        return [
            sparse.cast(builder, x, kind) if isinstance(x, Sparse) else builder.cast(x, kind)
            for x in parts
        ]

    def _expand(self, part: Part, kind: Kind) -> Array:
        if not isinstance(part, Sparse):
            return part
        if (part, kind) not in self._expanded:
            builder = self._builder
            self._expanded[part, kind] = sparse.expand(builder, sparse.cast(builder, part, kind))
        return self._expanded[part, kind]

    def _gather(self, x: Value, indices: Array) -> Array:
        """Returns the columns at these increasing indices, and makes no others."""
        columns = []
        for part, span in self._whole(x).spans():
            inside = indices[slice(*indices.searchsorted([span.start, span.stop]))] - span.start
            if inside.size:
                columns.append(self._expand(self._select(part, inside), _kind_of(x.dtype)))
        return np.concatenate(columns)

    def _select(self, part: Part, indices: Array) -> Part:
        if isinstance(part, Sparse):
            return sparse.select(self._builder, part, indices)
        return np.asarray(part[indices])

    def _on_columns(self, value: Value, columns: Sequence[Array], /, **attributes: Any) -> Any:
        """Lowers the operation of `value` for other arguments, which are these columns."""
        arguments = []
        for argument, part in zip(value.arguments, columns, strict=False):
            blank = np.broadcast_to(np.zeros((), argument.dtype), len(part))
            arguments.append(Value("constant", values=blank))
            self._dense.lowered[arguments[-1]] = part
        return self._dense.lower(Value(value.op, *arguments, **value.attributes | attributes))

    def _counts(self, value: Value, texts: Value, *, vectorizer: dict[str, Any]) -> PartlySparse:
        text = self._dense.columns(texts).item()
        return PartlySparse((sparse.count(self._builder, text, vectorizer, _kind_of(value.dtype)),))

    def _within(
        self, value: Value, x: Value, *, measure: str, radius: float, **tree: Any
    ) -> PartlySparse:
        features, kind = self._dense.columns(x), Measure[measure.upper()]
        near = sparse.within(self._builder, features, SearchTree(**tree), kind, radius)
        return PartlySparse((near,))

    def _bincount(
        self, value: Value, indices: Value, weights: Value, *, width: int
    ) -> PartlySparse:
        builder, labels = self._builder, self._dense.columns(indices)
        if self._is_sparse(weights) and (builder.codes(labels) == CONSTANT).all():
            labels = builder.numbers(labels, Kind.INTEGER)
            return PartlySparse((sparse.tally(builder, labels, self.joined(weights), width),))
        return PartlySparse((sparse.tally(builder, labels, self._dense.columns(weights), width),))

    def _argmax(self, value: Value, x: Value) -> Array:
        return sparse.best(self._builder, self.joined(x))

    def _cast(self, value: Value, x: Value, *, dtype: DType) -> PartlySparse | None:
        if dtype == INT64:
            return None
        return PartlySparse(tuple(self._of_kind(self._parts(x), _kind_of(dtype))))

    def _concat(self, value: Value, *arguments: Value) -> PartlySparse | Array:
        return _side_by_side([part for x in arguments for part in self._parts(x)])

    def _take(self, value: Value, x: Value, *, indices: Array) -> PartlySparse | Array:
        spans = list(self._whole(x).spans())
        owners = np.searchsorted([span.stop for _, span in spans], indices, "right")
        is_sparse = np.array([isinstance(part, Sparse) for part, _ in spans])[owners[1:]]
        breaks = 1 + np.flatnonzero((np.diff(owners) != 0) | (is_sparse & (np.diff(indices) <= 0)))
        if len(breaks) >= _MOST_PARTS:
            distinct, order = np.unique(indices, return_inverse=True)
            return np.asarray(self._gather(x, distinct)[order])
        parts = []
        for run, owner in zip(np.split(indices, breaks), owners[np.r_[0, breaks]], strict=True):
            part, span = spans[owner]
            parts.append(self._select(part, run - span.start))
        return _side_by_side(parts)

    def _elementwise(self, value: Value) -> PartlySparse | Array | None:
        wholes = [self._whole(x) for x in value.arguments if self._is_sparse(x)]
        is_broadcast = sum(map(width_of, wholes[0].parts)) != value.width
        if value.dtype.kind not in "fb" or is_broadcast:
            return None
        if any(whole.layout != wholes[0].layout for whole in wholes):
            return None
        results: list[Part] = []
        for index, (part, span) in enumerate(wholes[0].spans()):
            arguments = [
                self._parts(x)[index]
                if self._is_sparse(x)
                else self._dense.columns(x)[span if x.width > 1 else slice(1)]
                for x in value.arguments
            ]
            result = self._map_entries(value, arguments) if isinstance(part, Sparse) else None
            if result is None:
                kinds = (_kind_of(x.dtype) for x in value.arguments)
                result = self._on_columns(value, list(map(self._expand, arguments, kinds)))
            results.append(result)
        return _side_by_side(results)

    def _map_entries(self, value: Value, parts: list[Part]) -> Sparse | None:
        builder, operation, dtype = self._builder, OPERATIONS[value.op], value.arguments[-1].dtype
        assert operation.function is not None
        first = next(x for x in parts if isinstance(x, Sparse))
        kind = first.kind if dtype.kind == "b" else _kind_of(dtype)
        arguments: list[Sparse | ByRow | Array] = []
        for part in parts:
            if isinstance(part, Sparse):
                arguments.append(sparse.cast(builder, part, kind))
            elif (builder.codes(part) == CONSTANT).all():
                arguments.append(_compact(builder.numbers(part, kind)))
            elif len(part) == 1:
                arguments.append(ByRow(builder.cast(part, kind).item()))
            else:
                return None
        if (absent := _absent_after(operation.function, arguments)) is None:
            return None
        map_ = partial(sparse.map_entries, builder, absent=absent)
        last = arguments[-1]
        is_number = isinstance(last, np.ndarray) and not np.isnan(last).any()
        if value.op in ("maximum", "minimum") and not is_number:
            if not isinstance(last, Sparse):
                return None
            # The kernel keeps only the NaN of its first operand.
            result = map_(operation.function, arguments)
            return map_(Function.Where, [map_(Function.Equal, [last, last]), result, last])
        return map_(operation.function, arguments)

    def _fold(self, function: Function, start: float, parts: Sequence[Part], kind: Kind) -> Array:
        """Folds all columns from first to last, as a library does along a sparse row."""
        builder = self._builder
        total = builder.constants([start], kind)
        for part in parts:
            if isinstance(part, Sparse):
                is_skipped = (
                    part.is_absent(0) if function == Function.Add else part.absent.size == 1
                )
                if is_skipped:
                    total = sparse.reduce(builder, function, total, part)
                    continue
            total = builder.reduce(function, np.r_[total, self._expand(part, kind)][None])
        return total

    def _sum(self, value: Value, x: Value, *, groups: int) -> Array | None:
        if groups > 1:
            return None
        return self._fold(Function.Add, 0, self._parts(x), _kind_of(x.dtype))

    def _max(self, value: Value, x: Value, *, groups: int) -> Array | None:
        if groups > 1:
            return None
        return self._fold(Function.Max, -np.inf, self._parts(x), _kind_of(x.dtype))

    def _product(self, value: Value, x: Value, *, weights: Array) -> Array:
        builder, terms, columns, rows = self._builder, [], [], []
        for part, span in self._whole(x).spans():
            if isinstance(part, Sparse) and part.is_absent(0):
                terms.append(sparse.product(builder, part, weights[span]))
            else:
                columns.append(self._expand(part, _kind_of(x.dtype)))
                rows.append(weights[span])
        if columns:
            terms.append(models.product(builder, np.concatenate(columns), np.vstack(rows)))
        return reduce(partial(builder.map, Function.Add), terms)

    def _forest(self, value: Value, x: Value, *, forest: Forest) -> Array:
        # `models` finds the sparse values behind these columns again, so they are never made.
        is_read = np.zeros(x.width, bool)
        is_read[forest.features] = is_read[0] = True
        forest = with_features(forest, np.cumsum(is_read) - 1)
        columns = self._gather(x, np.flatnonzero(is_read))
        return np.asarray(self._on_columns(value, [columns], forest=forest))

    def _require(
        self, value: Value, tested: Value, *suspects: Value, columns: Array, reason: str
    ) -> Array:
        arguments = [self._witnesses(x) for x in value.arguments]
        blamed = columns[arguments[-1][1]]
        self._on_columns(value, [witnesses for witnesses, _ in arguments], columns=blamed)
        return np.empty(0, np.int64)

    def _witnesses(self, x: Value) -> tuple[Array, Array]:
        """Returns columns that pass a check if `x` does, and the index in `x` that each is for."""
        builder, kind, columns, indices = self._builder, _kind_of(x.dtype), [], []
        for part, span in self._whole(x).spans():
            if not isinstance(part, Sparse):
                witnesses = part
            elif x.dtype.kind == "b":
                witnesses = builder.cast(self._fold(Function.Min, 1, [part], part.kind), kind)
            elif builder.step_of(part.column).opcode == Opcode.COUNT:  # which are all finite
                witnesses = builder.constants([0], kind)
            else:
                absent = _compact(part.absent - part.absent)
                zeros = sparse.map_entries(builder, Function.Sub, [part, part], absent)
                witnesses = self._fold(Function.Add, 0, [zeros], kind)
            columns.append(witnesses)
            indices.append(span.start + np.arange(len(witnesses)))
        return np.concatenate(columns), np.concatenate(indices)


def _absent_after(function: Function, arguments: Sequence[Sparse | ByRow | Array]) -> Array | None:
    """Returns what an operation makes of absent entries, or None if that differs by row."""
    known: list[Any] = [x.absent if isinstance(x, Sparse) else x for x in arguments]
    if not any(isinstance(x, ByRow) for x in known):
        return _compact(evaluate(function, *known).astype(float))
    first = arguments[0]
    if function == Function.Where and isinstance(first, ByRow):
        chosen, otherwise = known[1:]
        are_known = isinstance(chosen, np.ndarray) and isinstance(otherwise, np.ndarray)
        return chosen if are_known and (chosen == otherwise).all() else None
    # As in scipy, scaling a row leaves its absent entries 0, whatever the factor.
    scaled = {Function.Mul: arguments, Function.Div: [first]}.get(function, [])
    return next((x.absent for x in scaled if isinstance(x, Sparse) and x.is_absent(0)), None)

"""Sparse values: many real columns, such as the counts of words, of which a row has few.

The builder numbers a whole sparse value as one column, so that it is scheduled like any other.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ortcy._compile.builder import NO_OPERANDS, Builder, converted
from ortcy._compile.categories import as_codes, holds_own_text
from ortcy._compile.formulas import Argument, ByRow, Measure, SearchTree
from ortcy._compile.instructions import Kind, NotFused, Opcode, Step
from ortcy._dtypes import Array
from ortcy._ir.arrays import distinct
from ortcy._ir.ops import Function


@dataclass(frozen=True, eq=False)
class Sparse:
    """One sparse value.

    Attributes:
        column: The builder's column that stands for it.
        pattern: The column of the value that chose its entries. Values with one pattern have their
            entries in the same positions.
        absent: What it holds where a row has no entry: one number, or one for each column.
    """

    column: int
    kind: Kind
    width: int
    pattern: int
    absent: Array

    def is_absent(self, number: float) -> bool:
        """Whether this number stands wherever a row has no entry."""
        return bool((np.isnan(self.absent) if np.isnan(number) else self.absent == number).all())


def _step(
    opcode: Opcode, kind: Kind, operands: Any, variant: int = 0, width: int = 1, **fields: Any
) -> Step:
    return Step(opcode, kind, variant, np.asarray(operands, np.int64), width, **fields)


def _with_new_pattern(builder: Builder, step: Step, width: int, absent: Array) -> Sparse:
    column = builder.add(step, Kind.SPARSE).item()
    return Sparse(column, step.kind, width, column, absent)


def _packed(vectorizer: dict[str, Any]) -> dict[str, Any]:
    """Puts a vocabulary into plain tensors, which onnxruntime copies far sooner than lists."""
    packed = dict(vectorizer)
    if "pool_strings" in packed:
        words = [w.encode() if isinstance(w, str) else w for w in packed.pop("pool_strings")]
        packed["pool_text"] = np.frombuffer(b"".join(words), np.uint8)
        packed["pool_lengths"] = np.fromiter(map(len, words), np.int32, len(words))
    if "ngram_indexes" in packed:
        packed["ngram_indexes"] = np.asarray(packed["ngram_indexes"], np.int64)
    return packed


def count(builder: Builder, text: int, vectorizer: dict[str, Any], kind: Kind) -> Sparse:
    """Counts and weighs the n-grams of an input's column, some of whose texts may be replaced."""
    strings = np.array([text])
    if not holds_own_text(builder, strings):
        raise NotFused("it counts the words of a text that does not come from the data")
    table = builder.table_of(text)
    code, load = table.code, builder.step_of(table.code)
    step = _step(Opcode.COUNT, kind, NO_OPERANDS, source=load.source)
    words = np.unique(np.r_[table.default, table.values])  # OWN_TEXT is the first
    if len(words) > 1:
        indices = builder.fold(words.searchsorted, strings[:, None], Kind.INTEGER)
        step.operands, step.words = as_codes(builder, indices, len(words)), words[1:].tolist()
    step.integers, step.vectorizer = [code - load.first], _packed(vectorizer)
    return _with_new_pattern(builder, step, vectorizer["column_count"], np.zeros(1, kind.dtype))


def cast(builder: Builder, x: Sparse, kind: Kind) -> Sparse:
    if x.kind == kind:
        return x
    column = builder.add(_step(Opcode.SPARSE_CAST, kind, [x.column]), Kind.SPARSE).item()
    return replace(x, column=column, kind=kind, absent=converted(x.absent, kind))


def map_entries(
    builder: Builder, function: Function, arguments: Sequence[Sparse | ByRow | Array], absent: Array
) -> Sparse:
    """Applies a function to the entries of sparse arguments that have one pattern and one kind.

    An array is a constant: one number, or one for each column.
    """
    first = next(x for x in arguments if isinstance(x, Sparse))
    operands, integers, numbers = [first.column], [], []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            integers.append(int(Argument.LITERAL if argument.size == 1 else Argument.BY_SAMPLE))
            numbers.append(argument)
        else:
            source = Argument.REGISTER if isinstance(argument, Sparse) else Argument.BY_ROW
            integers += [source, len(operands)]
            operands.append(argument.column)
    step = _step(Opcode.SPARSE_MAP, first.kind, operands, function)
    step.integers, step.numbers = integers, numbers
    column = builder.add(step, Kind.SPARSE).item()
    return replace(first, column=column, absent=converted(absent, first.kind))


def reduce(builder: Builder, function: Function, start: Array, x: Sparse) -> Array:
    """Folds each row's entries into the column `start`, and then its one absent value, once."""
    operands = [x.column, start.item()]
    return builder.add(
        _step(Opcode.SPARSE_REDUCE, x.kind, operands, function, numbers=[x.absent[:1]])
    )


def select(builder: Builder, x: Sparse, indices: Array) -> Sparse:
    """Keeps the columns at these increasing indices."""
    if len(indices) == x.width:
        return x
    step = _step(Opcode.SELECT, x.kind, [x.column], integers=np.r_[len(indices), indices])
    absent = x.absent[indices] if x.absent.size > 1 else x.absent
    return _with_new_pattern(builder, step, len(indices), absent)


def join(builder: Builder, parts: Sequence[Sparse | Array]) -> Sparse:
    """Puts sparse values with one absent value, and columns, side by side. All have one kind."""
    first = next(x for x in parts if isinstance(x, Sparse))
    if len(parts) == 1:
        return first
    operands = np.concatenate([[x.column] if isinstance(x, Sparse) else x for x in parts])
    step = _step(Opcode.JOIN, first.kind, operands)
    return _with_new_pattern(builder, step, sum(map(width_of, parts)), first.absent[:1])


def width_of(part: Sparse | Array) -> int:
    return part.width if isinstance(part, Sparse) else len(part)


def expand(builder: Builder, x: Sparse) -> Array:
    """Returns a column for each of the value's own."""
    absent = np.broadcast_to(x.absent, x.width)
    step = _step(Opcode.EXPAND, x.kind, [x.column], width=x.width, numbers=[absent], sparse=x)
    return builder.add(step)


def product(builder: Builder, x: Sparse, weights: Array) -> Array:
    """Multiplies by a matrix. Absent entries must be 0."""
    if not np.isfinite(weights).all():
        raise NotFused("it has weights that are not finite")
    step = _step(Opcode.SPARSE_PRODUCT, x.kind, [x.column], width=weights.shape[1])
    step.numbers = [weights]
    return builder.add(step)


def from_columns(builder: Builder, columns: Array) -> Sparse:
    """Makes one sparse value of some columns. A whole input is read where it lies."""
    step = _step(Opcode.JOIN, builder.kind(columns), columns)
    if (load := builder.loaded_by(columns)) and np.array_equal(columns, load.columns):
        step.operands, step.source = NO_OPERANDS, load.source
    return _with_new_pattern(builder, step, len(columns), np.zeros(1, step.kind.dtype))


def within(
    builder: Builder, features: Array, tree: SearchTree, measure: Measure, radius: float
) -> Sparse:
    """Measures the samples up to a distance. All others are absent, and infinitely far."""
    step = tree.step(Opcode.WITHIN, measure, features, 1)
    step.numbers.append(np.array(radius))
    return _with_new_pattern(builder, step, len(tree), np.array([np.inf]))


def tally(builder: Builder, labels: Array, weights: Sparse | Array, width: int) -> Sparse:
    """Adds up the weights of each label. Labels are columns, or numbers for a sparse value's."""
    if isinstance(weights, Sparse):
        step = _step(Opcode.TALLY, Kind.DOUBLE, [weights.column], integers=np.r_[width, labels])
    else:
        step = _step(Opcode.TALLY, Kind.DOUBLE, np.r_[labels, weights], integers=[width])
    return _with_new_pattern(builder, step, width, np.zeros(1))


def best(builder: Builder, x: Sparse) -> Array:
    """Returns the index of each row's first largest value. Absent entries must be 0."""
    codes = builder.add(_step(Opcode.SPARSE_BEST, x.kind, [x.column]), Kind.CODE)
    return builder.indices(codes, x.width)


def rejoined(builder: Builder, columns: Array) -> tuple[Sparse, Array] | None:
    """Finds, for a forest, the sparse values behind those of `columns` that were expanded.

    Returns one sparse value that holds all of `columns`, and the index of each in it. None if no
    column comes from a sparse value whose absent entries are 0 or NaN.
    """
    step_indices = builder.step_indices(columns)
    parts: list[Sparse | Array] = []
    indices, width, absent = np.full(len(columns), -1), 0, None
    for index in distinct(step_indices).tolist():
        step = builder.steps[index]
        if step.opcode != Opcode.EXPAND:
            continue
        x = step.sparse
        if absent is None:
            absent = next((number for number in (0, np.nan) if x.is_absent(number)), None)
        if absent is not None and x.is_absent(absent):
            is_expanded = step_indices == index
            indices[is_expanded] = columns[is_expanded] - step.first + width
            parts.append(x)
            width += x.width
    if not parts:
        return None
    if (is_dense := indices < 0).any():
        indices[is_dense] = width + np.arange(is_dense.sum())
        parts.append(columns[is_dense])
    return join(builder, parts), indices

"""Values with an entry for each row and each of a model's samples, kept as formulas.

They never become columns. A sum or a search over the samples ends the formula, as one instruction.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import reduce
from typing import Any

import numpy as np

from ortcy._compile.builder import Builder
from ortcy._compile.instructions import Kind, NotFused, Opcode, Step
from ortcy._dtypes import Array
from ortcy._ir.ops import Function

Measure = IntEnum(
    "Measure",
    "SQUARES MAGNITUDES LARGEST PRODUCT POWERS GAUSSIAN HAVERSINE SHARED_SQUARES",
    start=0,
)
# Where an argument of an operation comes from.
Argument = IntEnum("Argument", "REGISTER LITERAL BY_SAMPLE BY_ROW", start=0)
_MOST_OPERATIONS = 256


@dataclass(frozen=True, eq=False)
class SparseSamples:
    """Compressed rows: sample i has the entries from `offsets[i]` up to `offsets[i + 1]`."""

    offsets: Array
    columns: Array
    values: Array

    def __len__(self) -> int:
        return len(self.offsets) - 1


@dataclass(frozen=True, eq=False)
class SearchTree:
    """The samples of a tree, and the other attributes that the operation `tree_measure` has."""

    samples: Array
    levels: int
    balls: Array

    def __len__(self) -> int:
        return len(self.samples)

    def step(self, opcode: Opcode, measure: Measure, features: Array, width: int) -> Step:
        step = Step(opcode, Kind.DOUBLE, measure, features, width)
        step.integers = [len(self), self.levels, int(len(self.balls) > 0)]
        step.numbers = [self.samples, self.balls[:, :-1], self.balls[:, -1]]
        return step


@dataclass(frozen=True, eq=False)
class Measured:
    measure: Measure
    features: Array  # columns, or for sparse samples the one that stands for a sparse value
    samples: Array | SparseSamples | SearchTree
    parameter: float = 0

    def kind(self, builder: Builder) -> Kind:
        is_sparse = isinstance(self.samples, SparseSamples)
        return Kind.DOUBLE if is_sparse else builder.kind(self.features)


@dataclass(frozen=True, eq=False)
class Applied:
    function: Function
    arguments: "tuple[Formula, ...]"


@dataclass(frozen=True)
class ByRow:
    column: int


# An array is a constant: one number, or one for each sample.
Formula = Measured | Applied | ByRow | Array


def power(base: Formula, exponent: Formula) -> Formula:
    """Raises to a small whole exponent by multiplying, which is much quicker."""
    whole = exponent.item() if isinstance(exponent, np.ndarray) and exponent.size == 1 else 0
    if whole in range(1, 9):
        return reduce(lambda a, b: Applied(Function.Mul, (a, b)), [base] * int(whole))
    return Applied(Function.Pow, (base, exponent))


def _factor_of(formula: Formula) -> tuple[Formula, float]:
    """Splits off the constant factors around a formula."""
    if not isinstance(formula, Applied):
        return formula, 1.0
    first, last = formula.arguments[0], formula.arguments[-1]
    if formula.function == Function.Mul and isinstance(first, np.ndarray):
        first, last = last, first
    is_scaled = isinstance(last, np.ndarray) and last.size == 1 and 0 < abs(last.item()) < np.inf
    if formula.function == Function.Neg:
        factor = -1.0
    elif formula.function in (Function.Mul, Function.Div) and is_scaled:
        factor = float(last.item()) ** (1 if formula.function == Function.Mul else -1)  # type: ignore[union-attr]
    else:
        return formula, 1.0
    inner, more = _factor_of(first)
    return inner, factor * more


def _parts(formula: Formula, seen: set[int]) -> Iterator[Formula]:
    """Each once, and after its arguments."""
    if id(formula) not in seen:
        seen.add(id(formula))
        if len(seen) > 4 * _MOST_OPERATIONS:
            raise NotFused("its formula is too long")
        for argument in formula.arguments if isinstance(formula, Applied) else ():
            yield from _parts(argument, seen)
        yield formula


def _as_gaussian(formula: Formula) -> Formula:
    """The kernel has a much quicker way to exp(-c * squares) than a formula's."""
    if isinstance(formula, Applied) and formula.function == Function.Exp:
        inner, factor = _factor_of(formula.arguments[0])
        if isinstance(inner, Measured) and inner.measure == Measure.SQUARES and factor < 0:
            return replace(inner, measure=Measure.GAUSSIAN, parameter=-factor)
    return formula


def _root_of(formula: Formula) -> Measured:
    parts = list(_parts(formula, set()))
    roots = [part for part in parts if isinstance(part, Measured)]
    if len(roots) != 1 or sum(isinstance(part, Applied) for part in parts) > _MOST_OPERATIONS // 4:
        raise NotFused("it needs several measures of the samples at once, or a long formula")
    if isinstance(roots[0].samples, SearchTree):
        raise NotFused("it needs more of a tree than its nearest samples")
    return roots[0]


@dataclass(frozen=True)
class Ending:
    """What a step does with a formula. A search has no weights."""

    root: Measured
    formula: Formula
    weights: Array | None = None  # [samples + 1, results], with the biases last


def _add(builder: Builder, opcode: Opcode, ending: Ending, width: int, kinds: Any = None) -> Array:
    root = ending.root
    by_row = [part.column for part in _parts(ending.formula, set()) if isinstance(part, ByRow)]
    operands = np.r_[root.features, np.array(by_row, int)]
    step = Step(opcode, root.kind(builder), root.measure, operands, width, ending=ending)
    return builder.add(step, kinds)


def summed(builder: Builder, formula: Formula, weights: Array, biases: Any = 0) -> Array:
    """The formula times `weights`, which has a row for each sample, plus `biases`."""
    formula, factor = _factor_of(formula)
    formula = _as_gaussian(formula)
    table = np.vstack([weights * factor, np.broadcast_to(biases, (1, weights.shape[1]))])
    if not np.isfinite(table).all():
        raise NotFused("it has weights that are not finite")
    return _add(builder, Opcode.SUM, Ending(_root_of(formula), formula, table), weights.shape[1])


def least(builder: Builder, formula: Formula, count: int) -> tuple[Array, Array]:
    """The least values, and the samples' places as integers."""
    if isinstance(formula, Measured) and isinstance(tree := formula.samples, SearchTree):
        root = formula
        step = tree.step(Opcode.NEIGHBORS, root.measure, root.features, 2 * count)
        columns = builder.add(step, np.repeat([Kind.CODE, Kind.DOUBLE], count))
    else:
        root = _root_of(formula)
        kinds = np.repeat([Kind.CODE, root.kind(builder)], count)
        columns = _add(builder, Opcode.NEAREST, Ending(root, formula), 2 * count, kinds)
    codes, values = np.split(columns, 2)
    builder.category_counts |= dict.fromkeys(codes.tolist(), len(root.samples))
    return values, builder.cast(codes, Kind.INTEGER)


def stored(parts: Sequence[tuple[Ending, Array]]) -> tuple[Array, Array, list[Array]]:
    """The operands, integers and numbers of one instruction, for some results of one root."""
    root, seen = parts[0][0].root, {id(parts[0][0].root)}
    operands, registers = root.features.tolist(), {id(root): 0}
    code: list[int] = []
    samples: Any = root.samples
    entries: list[Array] = []
    if isinstance(samples, SparseSamples):
        entries, samples = [np.diff(samples.offsets), samples.columns], samples.values
    numbers = [samples, np.array(root.parameter)]
    for part in (part for ending, _ in parts for part in _parts(ending.formula, seen)):
        if not isinstance(part, Applied):
            continue
        code.append(part.function)
        for argument in part.arguments:
            if isinstance(argument, ByRow):
                code += [Argument.BY_ROW, len(operands)]
                operands.append(argument.column)
            elif isinstance(argument, np.ndarray):
                code.append(Argument.LITERAL if argument.size == 1 else Argument.BY_SAMPLE)
                numbers.append(argument)
            else:
                code += [Argument.REGISTER, registers[id(argument)]]
        registers[id(part)] = len(registers)
    if len(registers) > _MOST_OPERATIONS:
        raise NotFused("its formula is too long")
    integers = [len(registers) - 1, *code]
    for ending, places in parts:
        if ending.weights is not None:
            integers += [registers[id(ending.formula)]] * len(places)
            numbers.append(ending.weights[:, places].T)
    sizes = [len(root.features), len(root.samples)]
    return np.array(operands), np.concatenate([sizes, *entries, integers]), numbers

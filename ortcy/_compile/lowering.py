"""Lowers the values of a program to a Builder's columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ortcy._compile import categories, formulas, models
from ortcy._compile.binned import symmetric_step
from ortcy._compile.builder import COMPUTED, CONSTANT, Builder
from ortcy._compile.formulas import Applied, ByRow, Formula, Measure, Measured
from ortcy._compile.instructions import MOST_COUPLED, MOST_ORDERED, Kind, NotFused, Opcode, Step
from ortcy._compile.text import PartlySparse, SparseLowering
from ortcy._dtypes import Array
from ortcy._ir.ops import BOOL, FLOAT32, FLOAT64, INT64, OPERATIONS, REALS, TEXT, DType, Function
from ortcy._ir.value import Value, in_order

# A boolean is held as 0 or 1, and a text as the number of a word.
KINDS = {FLOAT32: Kind.FLOAT, FLOAT64: Kind.DOUBLE, INT64: Kind.INTEGER}
KINDS |= {BOOL: Kind.FLOAT, TEXT: Kind.INTEGER}
_MOST_STORED_SAMPLES = 1024
_LARGEST_INTEGER_BY_SAMPLE = 2**22
# A table of up to so many entries is folded into the steps around it, even for a computed index.
_MOST_FOLDED_ENTRIES = 1024


@dataclass(frozen=True)
class BySample:
    """A value with a column for each of a model's samples, held as a formula until reduced."""

    formula: Formula
    dtype: DType  # in which the formula computes, which holds booleans and small integers too


Lowered = Array | BySample


class Lowering:
    """Each operation has a method of its name, which takes the value and its attributes.

    Args:
        builder: Receives the instructions.
        switches: The setting of each switch, by its name.
        follows_onnx: Whether all corners must be onnxruntime's. A cast of an input to float32 then
            refuses no large value, and an infinite distance to one sample spoils no other.
    """

    def __init__(
        self, builder: Builder, switches: Mapping[str, bool], follows_onnx: bool = False
    ) -> None:
        self.builder, self.switches, self._follows_onnx = builder, switches, follows_onnx
        self.checks: list[Step] = []
        self.lowered: dict[Value, Any] = {}
        self.sparse = SparseLowering(self)
        self._stand_in = cache(self._find_stand_in)
        self._nearest: dict[Value, Array] = {}  # for an argsort over samples, the least values
        self._decisions: dict[Value, Array] = {}  # for an ensemble, the index of its label

    def run(self, roots: Sequence[Value]) -> None:
        """Lowers whatever these values need and no earlier run has lowered."""
        for value in in_order(roots, self._needed_by):
            if value in self.lowered:
                continue
            stand_in = self._stand_in(value)
            self.lowered[value] = self.lower(value) if stand_in is None else self.lowered[stand_in]

    def columns(self, value: Value) -> Array:
        """Returns a value's columns, and makes them now if it was held in another form."""
        lowered = self.lowered[value]
        if isinstance(lowered, PartlySparse):
            return self.sparse.columns(value)
        if isinstance(lowered, BySample):
            if value.width > _MOST_STORED_SAMPLES or self._follows_onnx:
                raise NotFused("it needs a value for each row and sample")
            return formulas.summed(self.builder, lowered.formula, np.eye(value.width))
        return np.asarray(lowered)

    def _find_stand_in(self, value: Value) -> Value | None:
        """Returns another value that computes this one, if there is any."""
        if value.is_alias:
            return value.arguments[0]
        if value.op == "where" and (condition := value.arguments[0]).op == "switch":
            return value.arguments[1 if self.switches[condition.attributes["name"]] else 2]
        formula = OPERATIONS[value.op].formula
        return formula(*value.arguments) if formula else None

    def _needed_by(self, value: Value) -> Sequence[Value]:
        if value in self.lowered:
            return ()
        stand_in = self._stand_in(value)
        return value.arguments if stand_in is None else [stand_in]

    def lower(self, value: Value) -> Any:
        """Lowers one value, whose arguments are lowered already."""
        if (lowered := self.sparse.lower(value)) is not None:
            return lowered
        if (function := OPERATIONS[value.op].function) is not None:
            return self._elementwise(function, value)
        rule: Callable[..., Any] = getattr(self, f"_{value.op}")
        return rule(value, *value.arguments, **value.attributes)

    def _is_by_sample(self, *values: Value) -> bool:
        return any(isinstance(self.lowered[value], BySample) for value in values)

    def _is_constant(self, columns: Array) -> bool:
        return bool((self.builder.codes(columns) == CONSTANT).all())

    def numbers(self, value: Value) -> Array | None:
        """Returns the numbers of a constant, and None for any other value."""
        lowered = self.lowered[value]
        if isinstance(lowered, np.ndarray) and self._is_constant(lowered):
            return self.builder.numbers(lowered, KINDS[value.dtype])
        return None

    def _formula_of(self, value: Value, dtype: DType | None = None) -> Formula:
        """Returns a value as a part of a formula that computes in `dtype`."""
        lowered = self.lowered[value]
        if isinstance(lowered, BySample):
            return lowered.formula
        if (numbers := self.numbers(value)) is not None and value.dtype != TEXT:
            if value.dtype == INT64 and abs(numbers).max() > _LARGEST_INTEGER_BY_SAMPLE:
                raise NotFused("it computes with large integers for each sample")
            return numbers[:1] if (numbers == numbers[0]).all() else numbers
        if value.width > 1 and value.op == "multiply":  # as a row's norm times each sample's
            return Applied(Function.Mul, tuple(self._formula_of(x, dtype) for x in value.arguments))
        if value.width == 1 and value.dtype == BOOL and dtype is not None:
            return ByRow(self.builder.cast(self.columns(value), KINDS[dtype]).item())
        if value.width > 1 or value.dtype != dtype:
            raise NotFused("it needs a column for each sample")
        return ByRow(self.columns(value).item())

    def _elementwise(self, function: Function, value: Value) -> Lowered:
        builder, arguments = self.builder, value.arguments
        # The kernel's max and min keep only the NaN of their first operand.
        drops_nan = value.op in ("maximum", "minimum") and value.dtype != INT64
        if drops_nan and (bound := self.numbers(arguments[1])) is not None:
            drops_nan = bool(np.isnan(bound).any())
        may_grow = value.dtype == INT64 and function != Function.Where
        if self._is_by_sample(*arguments) and not (drops_nan or may_grow):
            dtype = next(self.lowered[x].dtype for x in arguments if self._is_by_sample(x))
            parts = tuple(self._formula_of(x, dtype) for x in arguments)
            is_power = function == Function.Pow
            return BySample(formulas.power(*parts) if is_power else Applied(function, parts), dtype)
        operands = list(map(self.columns, arguments))
        if function == Function.Where:
            return self._choose(value, *operands)
        if function == Function.Add and (biased := models.with_bias(builder, *operands)).size:
            return biased
        result = builder.map(function, *operands)
        if drops_nan:
            is_number = builder.map(Function.Equal, operands[1], operands[1])
            result = builder.map(Function.Where, is_number, result, operands[1])
        return builder.cast(result, KINDS[value.dtype])

    def _choose(self, value: Value, condition: Array, chosen: Array, otherwise: Array) -> Array:
        builder = self.builder
        if self._is_constant(condition):
            return np.where(builder.numbers(condition, Kind.FLOAT) != 0, chosen, otherwise)
        condition = builder.cast(condition, KINDS[value.dtype])
        result = builder.map(Function.Where, condition, chosen, otherwise)
        if value.dtype == TEXT:
            categories.check_choice_of_text(builder, result, chosen, otherwise)
        return result

    def _input(self, value: Value, *, name: str, dtype: Any, width: int) -> Array:
        kind = Kind.CODE if dtype == TEXT else KINDS[dtype]
        columns = self.builder.load(name, kind, width, may_narrow=not self._follows_onnx)
        return categories.text_columns(self.builder, columns) if dtype == TEXT else columns

    def _switch(self, value: Value, *, name: str) -> Array:
        return self.builder.constants([self.switches[name]], Kind.FLOAT)

    def _stored(self, values: Array) -> Array:
        """Returns an array as the builder holds it: each text becomes the number of a word."""
        if values.dtype != TEXT:
            return values
        words = [text.encode() for text in values.ravel().tolist()]
        return self.builder.word_numbers(words).reshape(values.shape)

    def _constant(self, value: Value, *, values: Array) -> Array:
        return self.builder.constants(self._stored(values), KINDS[value.dtype])

    def _cast(self, value: Value, x: Value, *, dtype: Any) -> Lowered:
        lowered: Lowered = self.lowered[x]
        if isinstance(lowered, BySample) and lowered.dtype == dtype:
            return lowered
        return self.builder.cast(self.columns(x), KINDS[dtype])

    def _take(self, value: Value, x: Value, *, indices: Array) -> Array:
        self.builder.spend(len(indices))
        return np.asarray(self.columns(x)[indices])

    def _concat(self, value: Value, *parts: Value) -> Array:
        self.builder.spend(value.width)
        return np.concatenate(list(map(self.columns, parts)))

    def _take_along(self, value: Value, x: Value, indices: Value) -> Array:
        if indices in self._nearest and indices.arguments[0] is x:
            return self._nearest[indices]
        return categories.choose(self.builder, self._indices(indices, x.width), self.columns(x))

    def _sum(self, value: Value, x: Value, *, groups: int) -> Array:
        if groups == 1 and self._is_by_sample(x):
            return formulas.summed(self.builder, self._formula_of(x), np.ones((x.width, 1)))
        return self.builder.reduce(Function.Add, self.columns(x).reshape(groups, -1))

    def _max(self, value: Value, x: Value, *, groups: int) -> Array:
        return self.builder.reduce(Function.Max, self.columns(x).reshape(groups, -1))

    def _cumsum(self, value: Value, x: Value) -> Array:
        add = partial(self.builder.map, Function.Add)
        return np.concatenate(list(accumulate(self.columns(x)[:, None], add)))

    def _softmax(self, value: Value, x: Value) -> Array:
        return np.asarray(models.softmax(self.builder, self.columns(x)[None])[0])

    def _argmax(self, value: Value, x: Value) -> Array:
        if x.op == "negative":
            return self.builder.best(Function.Min, self.columns(x.arguments[0])[None])
        return self.builder.best(Function.Max, self.columns(x)[None])

    def _argsort(self, value: Value, x: Value, *, count: int) -> Array:
        builder = self.builder
        if self._is_by_sample(x):
            self._nearest[value], indices = formulas.least(builder, self._formula_of(x), count)
            return indices
        if x.width > MOST_ORDERED:
            raise NotFused(f"it sorts over {MOST_ORDERED:,} columns")
        step = Step(Opcode.ORDER, KINDS[x.dtype], Function.Min, self.columns(x), count)
        return builder.indices(builder.add(step, Kind.CODE), x.width)

    def _searchsorted(self, value: Value, x: Value, *, edges: Array, offsets: Array) -> Array:
        by_column = [edges[start:end] for start, end in pairwise(offsets.tolist())]
        return self.builder.search(self.columns(x), by_column)

    def _encode(self, value: Value, x: Value, *, keys: Array) -> Array:
        # Of equal keys, the first counts.
        numbered = reversed(list(enumerate(self._stored(keys).tolist())))
        index_of = {categories.key_of(key): index for index, key in numbered}
        index_of = dict(reversed(index_of.items()))
        found = categories.find(self.builder, self.columns(x), index_of, x.dtype == TEXT)
        return self.builder.fold(
            lambda i: np.where(i < 0, len(keys), i), found[:, None], Kind.INTEGER
        )

    def _indices(self, indices: Value, count: int) -> Array:
        """Returns tables with each index that is below `count`, and ABSENT for any other."""
        builder, columns = self.builder, self.columns(indices)

        def within(index: Array) -> Array:
            return np.where((index >= 0) & (index < count), index, categories.ABSENT)

        tables = builder.fold(within, columns[:, None], Kind.INTEGER)
        if (is_computed := builder.codes(columns) == COMPUTED).any():
            builder.spend(count)
            every: dict[Any, int] = {index: index for index in range(count)}
            tables[is_computed] = categories.find(builder, columns[is_computed], every, False)
        return tables

    def _lookup(self, value: Value, indices: Value, *, table: Array) -> Array:
        builder, kind, columns = self.builder, KINDS[value.dtype], self.columns(indices)
        lines = self._stored(table).reshape(len(table), -1).T
        is_large = value.dtype in REALS and table.size > _MOST_FOLDED_ENTRIES
        if value.dtype != TEXT and (codes := builder.codes_behind(columns, len(table))).size:
            results = [builder.shared_lookup(codes, line, kind) for line in lines]
        elif is_large and (builder.codes(columns) == COMPUTED).all():
            return builder.embed(columns, lines.T, kind, is_checked=False)
        else:
            if (builder.codes(columns) == COMPUTED).any():
                columns = self._indices(indices, len(table))
            entries = (partial(np.take, line, mode="clip") for line in lines)
            results = [builder.fold(entry, columns[:, None], kind) for entry in entries]
        return np.transpose(results).ravel()

    def _embed(self, value: Value, indices: Value, *, table: Array) -> Array:
        return self.builder.embed(self.columns(indices), table, KINDS[value.dtype], is_checked=True)

    def _one_hot(self, value: Value, indices: Value, *, count: int) -> Array:
        tables = self._indices(indices, count).tolist()
        return np.concatenate([categories.one_hot(self.builder, x, count) for x in tables])

    def _product(self, value: Value, x: Value, *, weights: Array) -> Array:
        if self._is_by_sample(x):
            return formulas.summed(self.builder, self._formula_of(x), weights)
        return models.product(self.builder, self.columns(x), weights)

    def _forest(self, value: Value, x: Value, *, forest: Any) -> Array:
        # A forest that is narrowed for one setting of the switches could not serve the others.
        may_narrow = not self.switches
        return models.forest_sums(self.builder, forest, self.columns(x), may_narrow=may_narrow)

    def _ensemble(self, value: Value, x: Value, *, forest: Any, dtype: DType) -> Array:
        answers = models.forest_answers(self.builder, forest, self.columns(x), KINDS[dtype])
        self._decisions[value], scores = answers
        return scores

    def _decision(self, value: Value, scores: Value) -> Array:
        return self._decisions[scores]

    def _symmetric(self, value: Value, *parts: Value, trees: Any, spell_out: Any) -> Array:
        operands = np.concatenate(list(map(self.columns, parts)))
        return self.builder.add(symmetric_step(trees, operands))

    def _measure(
        self, value: Value, x: Value, *, samples: Array, measure: str, power: float = 0
    ) -> BySample:
        root = Measured(Measure[measure.upper()], self.columns(x), samples, power)
        return BySample(root, x.dtype)

    def _sparse_measure(self, value: Value, x: Value, *, measure: str, **rows: Array) -> BySample:
        features, samples = np.array([self.sparse.joined(x).column]), formulas.SparseSamples(**rows)
        return BySample(Measured(Measure[measure.upper()], features, samples), FLOAT64)

    def _tree_measure(self, value: Value, x: Value, *, measure: str, **tree: Any) -> BySample:
        samples = formulas.SearchTree(**tree)
        return BySample(Measured(Measure[measure.upper()], self.columns(x), samples), FLOAT64)

    def _votes(self, value: Value, sums: Value, *, intercepts: Array) -> Array:
        step = Step(Opcode.VOTES, Kind.DOUBLE, 0, self.columns(sums), value.width)
        step.numbers = [intercepts]
        return self.builder.add(step)

    def _couple(self, value: Value, matrix: Value) -> Array:
        if value.width > MOST_COUPLED:
            raise NotFused(f"it has over {MOST_COUPLED} classes")
        step = Step(Opcode.COUPLE, KINDS[value.dtype], 0, self.columns(matrix), value.width)
        return self.builder.add(step)

    def _hash(self, value: Value, x: Value) -> Array:
        return categories.hashes(self.builder, self.columns(x), x.dtype == TEXT)

    def _require(
        self, value: Value, tested: Value, *suspects: Value, columns: Array, reason: str
    ) -> None:
        suspected = self.columns(suspects[0]) if suspects else None
        is_real = tested.dtype != BOOL
        check = self.builder.require(self.columns(tested), suspected, columns, reason, is_real)
        self.checks += [check] if check else []

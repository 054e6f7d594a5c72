"""Turns the steps that some outputs need into the attributes of a RowProgram node.

Like steps of one depth become one instruction, so the 45 classifiers of a one-vs-one are one
product. Each result is still computed by itself, so that changes no bit.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from typing import Any

import numpy as np

from ortcy._compile import categories, costs, formulas
from ortcy._compile.builder import CONSTANT, Builder, converted
from ortcy._compile.instructions import Fault, Kind, Opcode, Step
from ortcy._compile.models import distinct_columns
from ortcy._compile.shared import SharedForests
from ortcy._dtypes import Array
from ortcy._ir.arrays import distinct
from ortcy._ir.forest import Forest, joined, with_features

# Some of a step's results, by their places among its columns.
Part = tuple[Step, Array]
_VARIANT = 2  # its place in an instruction's code
_VARIANT_OF_FIRST_INPUT = {
    Opcode.LOAD: 0,
    Opcode.COUNT: 0,
    Opcode.PRODUCT: 1,
    Opcode.FOREST: 1,
    Opcode.JOIN: 1,
    Opcode.REQUIRE: Fault.NOT_FINITE_INPUT.value,
}
_POOLS = {Kind.FLOAT: "floats", Kind.DOUBLE: "doubles", Kind.INTEGER: "integers"}


@dataclass(frozen=True)
class Output:
    """Some columns that a program returns. In `shape`, -1 stands for the rows."""

    columns: Array
    shape: list[int]
    is_text: bool = False


def _labelled(builder: Builder, strings: Array) -> tuple[Array, Array]:
    """Codes for columns of strings, and the word that each code stands for."""
    tables = categories.as_tables(builder, strings)
    words = np.unique(np.concatenate([np.append(table.values, table.default) for table in tables]))
    indices = builder.fold(words.searchsorted, strings[:, None], Kind.INTEGER)
    return categories.as_codes(builder, indices, len(words)), words


def _needed_parts(builder: Builder, roots: Iterable[Array], is_defined: Array) -> list[Part]:
    """Lists what must be computed for `roots`, beyond the columns that are defined already."""
    needed: dict[int, list[Array]] = {}  # columns, by the index of their step
    latest_first: list[int] = []

    def need(columns: Array) -> None:
        columns = distinct(columns[~is_defined[columns]])
        indices, starts = np.unique(builder.step_indices(columns), return_index=True)
        for index, own in zip(indices.tolist(), np.split(columns, starts[1:]), strict=False):
            if index not in needed:
                heappush(latest_first, -index)
            needed.setdefault(index, []).append(own)

    for columns in roots:
        need(columns)
    parts = []
    while latest_first:
        index = -heappop(latest_first)
        step = builder.steps[index]
        places = distinct(np.concatenate(needed[index])) - step.first
        operands = step.operands[places] if step.is_by_column else step.operands
        if step.opcode == Opcode.MAP:  # which holds its constants itself
            operands = operands[builder.codes(operands) != CONSTANT]
        need(operands)
        is_divisible = step.is_by_column or step.opcode in (Opcode.PRODUCT, Opcode.SUM)
        parts.append((step, places if is_divisible else np.arange(step.width)))
    return parts[::-1]


def _merged(builder: Builder, parts: list[Part]) -> list[list[Part]]:
    """The parts of each instruction, in an order that can run."""
    groups: dict[Hashable, list[Part]] = defaultdict(list)
    for step, places in parts:
        likeness = (step.depth, step.opcode, step.kind, step.variant, step.source)
        if step.opcode == Opcode.MAP:
            is_constant = builder.codes(step.operands[places]) == CONSTANT
            literals = is_constant @ (1 << np.arange(is_constant.shape[1]))
            for mask in distinct(literals).tolist():
                groups[(*likeness, mask)].append((step, places[literals == mask]))
        elif step.opcode == Opcode.EMBED:
            groups[likeness].append((step, places))
        elif step.shared_table is not None or step.sparse:
            groups[step].append((step, places))
        elif step.opcode == Opcode.SUM:
            groups[(*likeness, step.ending.root)].append((step, places))
        elif step.is_by_column:
            given = builder.kind(step.operands) if step.operands.size else None
            groups[(*likeness, step.operands.shape[1], given)].append((step, places))
        elif step.opcode == Opcode.PRODUCT:
            groups[(*likeness, step.operands.tobytes())].append((step, places))
        elif step.is_plain_sum:
            groups[(*likeness, builder.kind(step.columns))].append((step, places))
        else:
            groups[step].append((step, places))
    return sorted(groups.values(), key=lambda group: group[0][0].depth)


def _joined_forests(steps: list[Step]) -> tuple[Array, Forest]:
    """The columns that any of the steps reads, and a forest over them with all their results."""
    operands, indices = distinct_columns(np.concatenate([step.operands for step in steps]))
    ends = np.cumsum([len(step.operands) for step in steps])
    forests = [
        with_features(step.forest, part)
        for step, part in zip(steps, np.split(indices, ends[:-1]), strict=True)
        if step.forest
    ]
    return operands, joined(forests, side_by_side=True) if len(forests) > 1 else forests[0]


def _input_tested_by(builder: Builder, check: Step) -> str:
    """Returns the name of the input, if a check only asks that all of one input is finite."""
    load = builder.loaded_by(check.operands) if check.variant == Fault.NOT_FINITE else None
    return load.source if load and len(np.unique(check.operands)) == load.width else ""


class Assembly:
    def __init__(
        self,
        builder: Builder,
        outputs: list[Output],
        checks: list[Step],
        shared: SharedForests | None = None,
        fallible: Sequence[Step] = (),
    ) -> None:
        """`fallible` steps may refuse a row, and so run even if no output needs them."""
        self._stored_forest = shared.attributes if shared else Forest.attributes
        self._builder = builder
        self._readers: list[tuple[Step, Array]] = []  # of inputs, each with its code
        self._words = builder.words()
        self._lists: dict[str, list[Any]] = defaultdict(list)
        self._models: dict[str, Any] = {}  # the attributes of forests and vectorizers
        self._products: dict[Hashable, int] = {}  # the index of an instruction, by its numbers
        self._forest_count = self._vectorizer_count = self._column_count = 0
        self.cost_by_row = self.cost_of_products = 0.0  # where blocks are stored by row
        self.cost = sum(costs.store_cost(output.columns.size) for output in outputs)

        stored = [
            _labelled(builder, output.columns) if output.is_text else (output.columns, None)
            for output in outputs
        ]
        self._numbers = np.full(builder.column_count, -1, np.int32)  # each column's in the program
        sources = [_input_tested_by(builder, check) for check in checks]
        tested = [check.operands for check, name in zip(checks, sources, strict=True) if not name]
        tested += [step.columns for step in fallible]
        self._define([columns for columns, _ in stored] + tested)
        # The kernel skips the instructions that only suspects need, until a row is refused.
        checks = [self._in_place(*pair) for pair in zip(checks, sources, strict=True)]
        self._define([check.suspects for check in checks if check.suspects is not None])
        for check in checks:
            self._check(check)
        for index, (output, (columns, labels)) in enumerate(zip(outputs, stored, strict=True)):
            self._store(index, output.shape, columns, labels)

    @property
    def reads_data(self) -> bool:
        return bool(self._readers)

    @property
    def widest_product_input(self) -> int:
        return max(
            (len(step.weights.matrix) for step, _ in self._readers if step.weights), default=0
        )

    def attributes(self, inputs: Sequence[str]) -> dict[str, Any]:
        """`inputs` names the node's inputs, which include all that the program reads."""
        places = {name: place for place, name in enumerate(inputs)}
        for step, code in self._readers:
            code[_VARIANT] = places[step.source] + _VARIANT_OF_FIRST_INPUT[step.opcode]
        lists = {
            name: np.array(parts, object) if name == "texts" else np.concatenate(parts)
            for name, parts in self._lists.items()
        }
        return {name: values for name, values in lists.items() if values.size} | self._models

    def _write(self, opcode: Opcode, kind: Kind, variant: int, width: int, operands: Array) -> None:
        head = [opcode, kind, variant, width, operands.size]
        self._lists["code"].append(np.concatenate([head, operands.ravel()]).astype(np.int32))

    def _put(self, kind: Kind, numbers: Any) -> None:
        values = converted(np.asarray(numbers), kind).ravel()
        self._lists[_POOLS.get(kind, "integers")].append(values)

    def _define(self, roots: list[Array]) -> None:
        """Writes the instructions that compute those of these columns that are not yet defined."""
        for group in _merged(
            self._builder, _needed_parts(self._builder, roots, self._numbers >= 0)
        ):
            self._add(group)

    def _in_place(self, check: Step, source: str) -> Step:
        """Lets a check read its input where it lies, unless that is in columns anyway."""
        if not source or (self._numbers[check.operands] >= 0).all():
            return check
        suspects = check.operands if check.suspects is None else check.suspects
        return replace(check, operands=check.operands[:0], suspects=suspects, source=source)

    def _check(self, check: Step) -> None:
        operands = check.operands
        if check.suspects is not None:
            operands = np.concatenate([operands, check.suspects])
        self._write(Opcode.REQUIRE, check.kind, check.variant, 0, self._numbers[operands])
        self._lists["texts"].append(check.message.encode())
        if check.source:
            self._readers.append((check, self._lists["code"][-1]))
        elif check.blamed is not None:
            self._put(Kind.INTEGER, len(check.operands))
        if check.blamed is not None:
            self._put(Kind.INTEGER, check.blamed)

    def _add(self, group: list[Part]) -> None:
        builder, (step, _) = self._builder, group[0]
        columns = np.concatenate([part.first + places for part, places in group])
        opcode, operands, variant = step.opcode, step.operands, step.variant
        if step.is_by_column:
            operands = np.concatenate([part.operands[places] for part, places in group])

        self._put(Kind.INTEGER, step.integers)
        for array in step.numbers:
            self._put(step.kind, array)
        if step.vectorizer is not None:
            prefix = f"vectorizer_{self._vectorizer_count}_"
            self._models |= {prefix + name: x for name, x in step.vectorizer.items()}
            self._vectorizer_count += 1
            self._lists["texts"] += [self._words[word] for word in step.words]
        elif step.opcode == Opcode.CONSTANT:
            self._put(step.kind, builder.numbers(columns, step.kind))
        elif step.opcode == Opcode.MAP:
            is_literal = builder.codes(operands[0]) == CONSTANT
            variant += int(is_literal @ (256 << np.arange(len(is_literal))))
            self._put(step.kind, builder.numbers(operands.T[is_literal], step.kind))
            operands = operands.T[~is_literal]
        elif step.opcode == Opcode.ENCODE or (step.opcode, step.kind) == (Opcode.LOAD, Kind.CODE):
            self._put_keys(step.kind, columns)
        elif step.opcode == Opcode.SEARCH:
            edges = [part.edges[index] for part, indices in group for index in indices.tolist()]
            self._put(Kind.INTEGER, [len(part) for part in edges])
            self._put(step.kind, np.concatenate(edges))
        elif step.opcode == Opcode.EMBED:
            operands = np.concatenate([part.operands for part, _ in group])
            self._put_tables([part for part, _ in group])
        elif step.shared_table is not None:
            self._put(step.kind, step.shared_table)
        elif step.ending:
            operands, integers, numbers = formulas.stored([(s.ending, p) for s, p in group])
            self._put(Kind.INTEGER, integers)
            for part in numbers:
                self._put(step.kind, part)
        elif step.opcode == Opcode.LOOKUP:
            builder.spend(sum(map(builder.categories, operands[:, 0].tolist())))
            for table in map(builder.table_of, columns.tolist()):
                self._put(step.kind, table.at(np.arange(builder.categories(table.code))))
        elif step.opcode == Opcode.PRODUCT:
            if (earlier := self._put_weights(group)) is not None:
                opcode, variant = Opcode.TIED_PRODUCT, earlier
        elif step.forest is not None:
            forest = step.forest
            if not step.sparse:
                operands, forest = _joined_forests([part for part, _ in group])
            prefix = f"forest_{self._forest_count}_"
            self._models |= {prefix + name: x for name, x in self._stored_forest(forest).items()}
            self._forest_count += 1
            self._put(Kind.INTEGER, builder.kinds(columns[-1]))

        numbered = columns - step.first if step.opcode == Opcode.LOAD else self._numbers[operands]
        self._write(opcode, step.kind, variant, len(columns), numbered)
        self.cost += costs.instruction_cost(step, len(columns), operands.size)
        self.cost_by_row += costs.cost_by_row(step, len(columns), operands.size)
        self.cost_of_products += costs.product_cost(step, len(columns))
        if step.source:
            self._readers.append((step, self._lists["code"][-1]))
        self._numbers[columns] = self._column_count + np.arange(len(columns))
        self._column_count += len(columns)

    def _put_keys(self, kind: Kind, codes: Array) -> None:
        for code in codes.tolist():
            keys: list[Any] = list(self._builder.vocabularies[code])
            self._put(Kind.INTEGER, len(keys))
            if kind == Kind.CODE:
                self._lists["texts"] += [self._words[key] for key in keys]
            else:
                self._put(kind, np.array(keys, object).astype(kind.dtype))

    def _put_tables(self, steps: list[Step]) -> None:
        tables = {id(step.shared_table): np.asarray(step.shared_table) for step in steps}
        indices = {key: index for index, key in enumerate(tables)}
        self._put(Kind.INTEGER, [len(tables), *(n for x in tables.values() for n in x.shape)])
        for table in tables.values():
            self._put(steps[0].kind, table)
        for step in steps:
            self._put(Kind.INTEGER, np.full(len(step.operands), indices[id(step.shared_table)]))

    def _put_weights(self, group: list[Part]) -> int | None:
        """Returns the index of an earlier instruction instead, if that has the same weights."""
        first, kind = group[0][0], group[0][0].kind
        parts = [(step.weights, places) for step, places in group if step.weights]
        matrix = np.hstack([weights.matrix[:, places] for weights, places in parts])
        bias = np.hstack([weights.bias[places] for weights, places in parts])
        if not (first.source or parts[0][0].addends):
            key, index = (kind, matrix.tobytes(), bias.tobytes()), len(self._lists["code"])
            if self._products.setdefault(key, index) != index:
                return self._products[key]
        self._put(kind, matrix)
        self._put(kind, bias)
        for code in parts[0][0].addends:
            tables = []
            for weights, places in parts:
                keys, rows = weights.addends[code]
                self._builder.spend(self._builder.categories(code) * len(places) / 4)
                tables.append(np.zeros((self._builder.categories(code), len(places))))
                tables[-1][keys] = rows[:, places]
            self._put(kind, np.hstack(tables))
        return None

    def _store(self, index: int, shape: list[int], columns: Array, labels: Array | None) -> None:
        self._put(Kind.INTEGER, [len(shape), *shape])
        if labels is not None:
            self._put(Kind.INTEGER, len(labels))
            self._lists["texts"] += [self._words[word] for word in labels.tolist()]
        kind = self._builder.kind(columns)
        if kind == Kind.SPARSE:
            kind = self._builder.step_of(columns[0]).kind
        self._write(Opcode.STORE, kind, index, 0, self._numbers[columns])

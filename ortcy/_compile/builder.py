"""Builds the steps of row programs, and works out at load whatever it can.

A column is a number, and a tensor an array of such numbers, so numpy's indexing does all the
choosing and joining. A column is computed, or constant, or a table over one code. Arithmetic on
constants and on the tables of one code gives another constant or table, and a step runs only if
an output needs it. That is why one-hot columns need never exist.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from ortcy._compile.instructions import MOST_COLUMNS, Fault, Kind, NotFused, Opcode, Step, Table
from ortcy._dtypes import Array
from ortcy._ir.arrays import distinct
from ortcy._ir.ops import LOOPS, Function, evaluate

# In place of the code that a column is a table over.
CONSTANT, COMPUTED = -1, -2
_RECORD = np.dtype([("step", "i4"), ("code", "i4"), ("kind", "i1"), ("real", "f8"), ("int", "i8")])
_BASE_ALLOWANCE, _ALLOWANCE_A_BYTE = 2**22, 16
TABLE_COST = 8  # in columns, for a table is a Python object
NO_OPERANDS = np.empty(0, np.int64)


def converted(values: Array, kind: Kind) -> Array:
    """As the kernel casts."""
    with np.errstate(all="ignore"):
        if values.dtype.kind == "f" and kind.dtype.kind == "i":
            values = np.where(np.abs(values) < 2.0**63, values, -(2.0**63))
        return values.astype(kind.dtype)


def are_floats(values: Array) -> bool:
    return np.array_equal(converted(values, Kind.FLOAT), values, equal_nan=True)


class Builder:
    def __init__(self, model_bytes: int) -> None:
        self._narrowable: set[str] = set()  # inputs of doubles that may be loaded as floats
        self._reloads: dict[tuple[Step, Kind], Array] = {}
        self._allowance = min(_BASE_ALLOWANCE + _ALLOWANCE_A_BYTE * model_bytes, 4 * MOST_COLUMNS)
        self.steps: list[Step] = []
        self.column_count = 0
        # Of the codes that come from data: each key's code. The rest have a fixed number.
        self.vocabularies: dict[int, dict[Hashable, int]] = {}
        self.category_counts: dict[int, int] = {}
        self.code_of_column: dict[int, int] = {}
        self._words: dict[bytes, int] = {}
        self._records = np.zeros(1024, _RECORD)

    def spend(self, count: float) -> None:
        """Call before making so many columns or entries: a small file may declare any width."""
        if count > self._allowance:
            raise NotFused("it has too many columns or categories for a model of this size")
        self._allowance -= int(count)

    def kinds(self, columns: Array) -> Array:
        return self._records["kind"][columns]

    def kind(self, columns: Array) -> Kind:
        return Kind(int(self.kinds(columns.flat[0])))

    def codes(self, columns: Array) -> Array:
        """For each column, the code that it is a table over, or CONSTANT, or COMPUTED."""
        return self._records["code"][columns]

    def step_indices(self, columns: Array) -> Array:
        return self._records["step"][columns]

    def step_of(self, column: int) -> Step:
        return self.steps[int(self._records["step"][column])]

    def numbers(self, constants: Array, kind: Kind) -> Array:
        field = "real" if kind.dtype.kind == "f" else "int"
        return np.asarray(self._records[field][constants]).astype(kind.dtype)

    def table_of(self, column: int) -> Table:
        step = self.step_of(column)
        return step.tables[column - step.first]

    def categories(self, code: int) -> int:
        """Final only once all nodes are lowered, since each may name more keys."""
        return self.category_counts.get(code) or len(self.vocabularies[code]) + 1

    def word_numbers(self, words: Sequence[bytes]) -> Array:
        """A string that is known at load stands in a column as its number."""
        return np.array([self._words.setdefault(w, len(self._words)) for w in words], np.int64)

    def words(self) -> list[bytes]:
        return list(self._words)

    def add(self, step: Step, kind: Kind | Array | None = None) -> Array:
        """Returns the step's columns, which are of its own kind unless another is given."""
        step.first, end = self.column_count, self.column_count + step.width
        self.spend(step.width + step.operands.size)
        if end > MOST_COLUMNS:
            raise NotFused("a program has at most 2^24 columns")
        if end > len(self._records):
            self._records = np.concatenate([self._records, np.zeros(end, _RECORD)])
        earlier = distinct(self.step_indices(step.operands)).tolist()
        step.depth = 1 + max((self.steps[index].depth for index in earlier), default=-1)
        records = self._records[step.first : end]
        records["step"], records["kind"] = len(self.steps), step.kind if kind is None else kind
        records["code"] = step.operands[:, 0] if step.tables else COMPUTED
        self.steps.append(step)
        self.column_count = end
        return step.columns

    def by_column(
        self,
        opcode: Opcode,
        kind: Kind,
        operands: Array,
        variant: int = 0,
        gives: Kind | None = None,
    ) -> Array:
        """A step with one result for each row of `operands`."""
        return self.add(Step(opcode, kind, variant, operands, len(operands)), gives)

    def load(self, source: str, kind: Kind, width: int, may_narrow: bool = False) -> Array:
        """Returns the columns of an input.

        With `may_narrow`, a cast of them to floats is a load of floats. That refuses what is beyond
        the floats, as the training libraries do and ONNX's Cast does not.
        """
        self._narrowable |= {source} if may_narrow else set()
        return self.add(
            Step(Opcode.LOAD, kind, 0, np.empty((width, 0), np.int64), width, source=source)
        )

    def reloaded(self, load: Step, kind: Kind) -> Array:
        """Returns the columns of `load`, as they are if the input is loaded as another kind."""
        if (load, kind) not in self._reloads:
            self._reloads[load, kind] = self.add(replace(load, kind=kind))
        return self._reloads[load, kind]

    def loaded_by(self, columns: Array) -> Step | None:
        """Returns the step that loads all of `columns`, if there is one."""
        if not columns.size or np.ptp(self.step_indices(columns)):
            return None
        step = self.step_of(columns[0])
        return step if step.opcode == Opcode.LOAD else None

    def constants(self, values: Any, kind: Kind) -> Array:
        self.spend(np.size(values) / 4)
        array = converted(np.asarray(values), kind)
        columns = self.by_column(Opcode.CONSTANT, kind, np.empty((array.size, 0), np.int64))
        self._records["code"][columns] = CONSTANT
        self._records["real" if kind.dtype.kind == "f" else "int"][columns] = array.ravel()
        return columns.reshape(array.shape)

    def tables(self, tables: list[Table], kind: Kind, categories: int = 0) -> Array:
        """A table without exceptions is a constant, unless it gives codes."""
        columns = np.empty(len(tables), np.int64)
        varies = np.array([bool(categories or len(table.keys)) for table in tables], bool)
        if not varies.all():
            defaults = [table.default for table in tables if not len(table.keys)]
            columns[~varies] = self.constants(np.array(defaults, kind.dtype), kind)
        if kept := [table for table, keep in zip(tables, varies, strict=True) if keep]:
            codes = np.array([[table.code] for table in kept])
            step = Step(Opcode.LOOKUP, kind, categories, codes, len(kept), tables=kept)
            columns[varies] = self.add(step)
        if categories:
            self.category_counts |= dict.fromkeys(columns.tolist(), categories)
        return columns

    def indices(self, codes: Array, count: int) -> Array:
        """Integer columns for new codes that count up to `count`."""
        self.category_counts |= dict.fromkeys(codes.tolist(), count)
        self.spend(len(codes) * TABLE_COST + count)
        others = np.arange(1, count)
        tables = [Table(code, np.int64(0), others, others) for code in codes.tolist()]
        return self.tables(tables, Kind.INTEGER)

    def codes_behind(self, integers: Array, count: int) -> Array:
        """The codes that all of `integers` were cast from, if those count to `count`. Or none."""
        step = self.step_of(integers.item(0))
        is_cast = step.opcode == Opcode.CAST and not np.ptp(self.step_indices(integers))
        codes = step.operands[integers.ravel() - step.first, 0] if is_cast else NO_OPERANDS
        counts = {self.category_counts.get(code) for code in codes.tolist()}
        return codes if counts == {count} else NO_OPERANDS

    def shared_lookup(self, codes: Array, table: Array, kind: Kind) -> Array:
        """Unlike `tables`, it holds a long table once for all codes, and folds nothing into it."""
        return self.add(
            Step(Opcode.LOOKUP, kind, 1, codes[:, None], len(codes), shared_table=table)
        )

    def embed(self, indices: Array, table: Array, kind: Kind, *, is_checked: bool) -> Array:
        """Copies each index's row of a matrix of reals.

        With `is_checked`, a negative index counts from the end, and one out of range refuses the
        row. Otherwise both give the first row.
        """
        width = len(indices) * table.shape[1]
        return self.add(Step(Opcode.EMBED, kind, is_checked, indices, width, shared_table=table))

    def fold(self, function: Callable[..., Array], operands: Array, kind: Kind) -> Array:
        """Applies `function` to each row of `operands`, or gives -1 where only a run can.

        The function takes one vector for each column of `operands`.
        """
        given, codes = self.kind(operands), self.codes(operands)
        code = codes.max(axis=1)
        is_known = ((codes == CONSTANT) | (codes == code[:, None])).all(axis=1)
        is_known &= (codes != COMPUTED).all(axis=1)
        columns = np.full(len(operands), -1)
        if (fixed := is_known & (code == CONSTANT)).any():
            columns[fixed] = self.constants(function(*self.numbers(operands[fixed].T, given)), kind)
        if (tabled := is_known & (code >= 0)).any():
            columns[tabled] = self._fold_tables(function, operands[tabled], given, kind)
        return columns

    def _fold_tables(
        self, function: Callable[..., Array], operands: Array, given: Kind, kind: Kind
    ) -> Array:
        # Each result gets a run of entries: one for its default, then one for each of its keys.
        is_table = (self.codes(operands) >= 0).tolist()
        members = [
            {place: self.table_of(column) for place, column in enumerate(row) if flags[place]}
            for row, flags in zip(operands.tolist(), is_table, strict=True)
        ]
        keys = [reduce(np.union1d, [t.keys for t in tables.values()]) for tables in members]
        sizes = np.array([len(own) + 1 for own in keys])
        self.spend(sizes.sum() + len(sizes) * TABLE_COST)
        starts = (np.cumsum(sizes) - sizes).tolist()
        entries = np.repeat(self.numbers(operands.T, given), sizes, axis=1)
        for tables, own, start in zip(members, keys, starts, strict=True):
            for place, table in tables.items():
                entries[place, start] = table.default
                values = table.values if table.keys is own else table.at(own)
                entries[place, start + 1 : start + 1 + len(own)] = values
        results = converted(function(*entries), kind)
        bits = results.view(f"i{results.itemsize}")
        differs = bits != np.repeat(bits[starts], sizes)
        folded = []
        for tables, own, start in zip(members, keys, starts, strict=True):
            run = slice(start + 1, start + 1 + len(own))
            code = next(iter(tables.values())).code
            folded.append(
                Table(code, results[start], own[differs[run]], results[run][differs[run]])
            )
        return self.tables(folded, kind)

    def stack(self, *operands: Array) -> Array:
        """Broadcasts the operands, and puts them along a new last axis."""
        spread = np.broadcast_arrays(*operands)
        self.spend(spread[0].size * len(spread) / 4)
        return np.stack(spread, axis=-1)

    def _compute(
        self, opcode: Opcode, variant: int, function: Callable[..., Array], kind: Kind, *given: Any
    ) -> Array:
        stacked = self.stack(*given)
        operands = stacked.reshape(-1, len(given))
        columns = self.fold(function, operands, kind)
        if (unknown := columns < 0).any():
            columns[unknown] = self.by_column(opcode, kind, operands[unknown], variant)
        return columns.reshape(stacked.shape[:-1])

    def cast(self, columns: Array, kind: Kind) -> Array:
        if self.kind(columns) == kind:
            return columns
        if kind == Kind.FLOAT:
            columns = self._as_floats_already(columns)
        results = columns.copy()
        if (others := self.kinds(columns) != kind).any():
            results[others] = self._compute(Opcode.CAST, 0, np.asarray, kind, columns[others])
        return results

    def holds_floats(self, doubles: Array) -> bool:
        """Whether casting these columns to floats is known to change no value."""
        codes = self.codes(doubles)
        steps = (self.steps[i] for i in distinct(self.step_indices(doubles[codes == COMPUTED])))
        tables = map(self.table_of, doubles[codes >= 0].tolist())
        return (
            all(s.opcode == Opcode.CAST and self.kind(s.operands) == Kind.FLOAT for s in steps)
            and all(are_floats(np.append(table.values, table.default)) for table in tables)
            and are_floats(self.numbers(doubles[codes == CONSTANT], Kind.DOUBLE))
        )

    def _as_floats_already(self, columns: Array) -> Array:
        """Replaces the doubles that were cast from floats, or that can be loaded as floats."""
        columns, indices = np.array(columns), self.step_indices(columns)
        for index in distinct(indices[self.kinds(columns) == Kind.DOUBLE]).tolist():
            step, own = self.steps[index], indices == index
            if step.opcode == Opcode.CAST and self.kind(step.operands) == Kind.FLOAT:
                columns[own] = step.operands[columns[own] - step.first, 0]
            elif step.opcode == Opcode.LOAD and step.source in self._narrowable:
                columns[own] = self.reloaded(step, Kind.FLOAT)[columns[own] - step.first]
        return columns

    def map(self, function: Function, *operands: Array | float) -> Array:
        """Arrays are columns of one kind, which broadcast; plain numbers are constants."""
        kind = self.kind(next(x for x in operands if isinstance(x, np.ndarray)))
        if kind == Kind.INTEGER and not LOOPS[function].takes_integers:
            raise NotFused(f"a program has no {function.name} of integers")
        given = [x if isinstance(x, np.ndarray) else self.constants(x, kind) for x in operands]
        return self._compute(Opcode.MAP, function, partial(evaluate, function), kind, *given)

    def reduce(self, function: Function, columns: Array) -> Array:
        """Folds the last axis from first to last, and drops it."""
        kind, group = self.kind(columns), columns.shape[-1]
        operands = columns.reshape(-1, group)
        codes = self.codes(operands)
        is_tabled = (codes.max(axis=1, keepdims=True) == codes) | (codes == CONSTANT)
        # Folding the tables of one code takes quadratic time.
        if (
            group <= 2
            or kind == Kind.INTEGER
            or (group <= 512 and (is_tabled & (codes != COMPUTED)).all())
        ):
            results = reduce(partial(self.map, function), operands.T)
        else:
            results = self.by_column(Opcode.REDUCE, kind, operands, function)
        return results.reshape(columns.shape[:-1])

    def best(self, function: Function, columns: Array) -> Array:
        """The index of the first extreme along the last axis, which it drops."""
        operands = columns.reshape(-1, columns.shape[-1])
        codes = self.by_column(Opcode.BEST, self.kind(columns), operands, function, Kind.CODE)
        return self.indices(codes, columns.shape[-1]).reshape(columns.shape[:-1])

    def search(self, columns: Array, edges: list[Array]) -> Array:
        """Counts, for each real column, how many of its increasing edges are at most its value.

        NaN is above all edges. The results are integers, and never computed: they are tables.
        """
        kind, results = self.kind(columns), np.empty_like(columns)
        edges = [np.asarray(part, kind.dtype) for part in edges]
        is_computed = self.codes(columns) == COMPUTED
        for index in np.flatnonzero(~is_computed).tolist():
            count_edges: Any = partial(np.searchsorted, edges[index], side="right")
            results[index] = self.fold(count_edges, columns[[index], None], Kind.INTEGER).item()
        if not is_computed.any():
            return results
        edges = [edges[index] for index in np.flatnonzero(is_computed).tolist()]
        step = Step(Opcode.SEARCH, kind, 0, columns[is_computed, None], len(edges), edges=edges)
        codes, sizes = self.add(step, Kind.CODE), np.array([len(part) for part in edges])
        counts = np.empty_like(codes)
        for size in np.unique(sizes).tolist():
            counts[sizes == size] = self.indices(codes[sizes == size], size + 1)
        results[is_computed] = counts
        return results

    def require(
        self, tested: Array, suspects: Array | None, blamed: Array, reason: str, finite: bool
    ) -> Step | None:
        """Returns a check for Assembly, or None if it could never fail.

        Args:
            tested: With `finite`, reals that must all be finite. Otherwise floats that hold
                booleans, which must all be true.
            suspects: Further reals, which are computed only for a refused row. The first that is
                not finite is the cause.
            blamed: The user's column, or -1, for each of `suspects`, or else for each of `tested`.
        """
        blamed = np.asarray(blamed, np.int64)
        if suspects is None:
            tested, blamed = self._fallible(tested, blamed, finite)
        else:
            tested, _ = self._fallible(tested, np.zeros(len(tested), np.int64), finite)
            suspects, blamed = self._fallible(suspects, blamed, True)
            if not suspects.size:
                suspects, blamed = None, np.full(len(tested), -1)
        if not tested.size:
            return None
        fault = Fault.NOT_FINITE if finite else Fault.ZERO
        check = Step(Opcode.REQUIRE, self.kind(tested), fault, tested, 0, message=reason)
        check.suspects, check.blamed = suspects, blamed
        return check

    def _fallible(self, columns: Array, blamed: Array, finite: bool) -> tuple[Array, Array]:
        """Drops the columns that pass a check in every row, and joins the tables over one code."""

        def passes(values: Array) -> Array:
            return np.asarray(np.isfinite(values) if finite else values != 0)

        kind, codes = self.kind(columns), self.codes(columns)
        is_kept = (codes == COMPUTED) | ((codes == CONSTANT) & ~passes(self.numbers(columns, kind)))
        alike: dict[tuple[int, int], list[int]] = {}
        for index in np.flatnonzero(codes >= 0).tolist():
            table = self.table_of(columns[index])
            if not (passes(table.default) and passes(table.values).all()):
                alike.setdefault((table.code, blamed[index]), []).append(index)
        columns = columns.copy()
        for indices in alike.values():
            tables = columns[indices]
            if finite and len(indices) > 1:  # each becomes 0 or NaN, so that no product overflows
                tables = self.map(Function.Sub, tables, tables)
            columns[indices[0]] = self.reduce(Function.Mul, tables[None]).item()
            is_kept[indices[0]] = True
        columns, blamed = columns[is_kept], blamed[is_kept]
        if columns.size and not np.ptp(self.step_indices(columns)):
            step = self.step_of(columns[0])
            if step.opcode == Opcode.CAST and self.kind(step.operands) == Kind.FLOAT:
                columns = step.operands[columns - step.first, 0]
        return columns, blamed

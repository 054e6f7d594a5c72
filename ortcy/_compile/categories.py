"""Columns that are matched against keys, or that choose among other columns."""

from collections.abc import Hashable, Iterable

import numpy as np

from ortcy._compile.builder import COMPUTED, CONSTANT, NO_OPERANDS, TABLE_COST, Builder
from ortcy._compile.instructions import Kind, NotFused, Opcode, Step, Table
from ortcy._dtypes import Array
from ortcy._ir.ops import Function
from ortcy.kernels._hashes import city_hash

# In a table of strings, in place of a word's number: whatever text the row has.
OWN_TEXT = np.int64(-1)
ABSENT = np.int64(-1)


def text_columns(builder: Builder, codes: Array) -> Array:
    """The strings that newly loaded `codes` stand for."""
    builder.spend(len(codes) * TABLE_COST)
    builder.vocabularies |= {code: {} for code in codes.tolist()}
    tables = [Table(code, OWN_TEXT, NO_OPERANDS, NO_OPERANDS) for code in codes.tolist()]
    return builder.add(
        Step(Opcode.LOOKUP, Kind.INTEGER, 0, codes[:, None], len(codes), tables=tables)
    )


def _hash_each(texts: Iterable[bytes]) -> Array:
    return np.array([city_hash(text) for text in texts], np.int64)


def hashes(builder: Builder, columns: Array, is_text: bool) -> Array:
    """Returns CatBoost's hash of each column's text, or of each integer's decimal digits."""
    if is_text:
        return _hashes_of_text(builder, columns.ravel()).reshape(columns.shape)
    operands = columns.reshape(-1, 1)
    results = builder.fold(
        lambda integers: _hash_each(b"%d" % integer for integer in integers.tolist()),
        operands,
        Kind.INTEGER,
    )
    if (is_computed := results < 0).any():
        results[is_computed] = builder.by_column(Opcode.HASH, Kind.INTEGER, operands[is_computed])
    return results.reshape(columns.shape)


def _hashes_of_text(builder: Builder, strings: Array) -> Array:
    words = builder.words()

    def hash_words(numbers: Array) -> Array:
        return _hash_each(b"" if n == OWN_TEXT else words[n] for n in numbers.tolist())

    results = builder.fold(hash_words, strings[:, None], Kind.INTEGER)
    for index, column in enumerate(strings.tolist()):
        step, string = builder.step_of(column), strings[index : index + 1]
        if results[index] < 0:
            if (step.opcode, step.variant) != (Opcode.MAP, Function.Where):
                raise NotFused("its strings are chosen by arithmetic")
            operands = step.operands[column - step.first]
            choices = _hashes_of_text(builder, operands[1:])
            results[index] = builder.map(Function.Where, operands[:1], *choices[:, None]).item()
        elif holds_own_text(builder, string):
            table = builder.table_of(column)
            load = builder.step_of(table.code)
            hashed = builder.reloaded(load, Kind.INTEGER)[[table.code - load.first]]
            if len(table.keys):
                is_unchanged = builder.map(Function.Equal, string, OWN_TEXT.item())
                hashed = builder.map(Function.Where, is_unchanged, hashed, results[[index]])
            results[index] = hashed.item()
    return results


def holds_own_text(builder: Builder, strings: Array) -> bool:
    tables = map(builder.table_of, strings[builder.codes(strings) >= 0].tolist())
    return any(table.default == OWN_TEXT or OWN_TEXT in table.values for table in tables)


def check_choice_of_text(builder: Builder, result: Array, *choices: Array) -> None:
    """Raises NotFused if a row's own text ended up in a table over another column."""
    for choice in choices:
        is_moved = builder.codes(choice) != builder.codes(result)
        if holds_own_text(builder, np.broadcast_to(choice, is_moved.shape)[is_moved]):
            raise NotFused("it chooses strings by another column")


def key_of(number: float) -> Hashable:
    """A key for a dict, in which NaN would never find itself."""
    return number if number == number else "nan"


def _codes_for(builder: Builder, code: int, positions: dict[Hashable, int]) -> Table:
    """Adds the keys to a code's vocabulary, and maps their codes to their positions."""
    vocabulary = builder.vocabularies[code]
    codes = np.array([vocabulary.setdefault(key, len(vocabulary) + 1) for key in positions], int)
    order = np.argsort(codes)
    return Table(code, ABSENT, codes[order], np.array(list(positions.values()), np.int64)[order])


def _positions_of(values: Array, positions: dict[Hashable, int]) -> Array:
    return np.array([positions.get(key_of(value), ABSENT) for value in values.tolist()], np.int64)


def _find_text(builder: Builder, table: Table, positions: dict[Hashable, int]) -> Table:
    own = _codes_for(builder, table.code, positions)
    keys = np.union1d(own.keys, table.keys)
    words = table.at(keys)
    found = np.where(words == OWN_TEXT, own.at(keys), _positions_of(words, positions))
    return Table(table.code, np.int64(positions.get(int(table.default), ABSENT)), keys, found)


def find(builder: Builder, columns: Array, positions: dict[Hashable, int], is_text: bool) -> Array:
    """What `positions` has for each column's value, or ABSENT. No result is computed."""
    flat, kind = columns.ravel(), builder.kind(columns)
    builder.spend(flat.size * (len(positions) + TABLE_COST))
    results = np.empty_like(flat)
    for place, (column, code) in enumerate(zip(flat.tolist(), builder.codes(flat), strict=True)):
        own = flat[place : place + 1]
        if code == COMPUTED:
            if is_text:
                raise NotFused("its strings are chosen by arithmetic")
            if column not in builder.code_of_column:
                encoded = builder.by_column(Opcode.ENCODE, kind, own[None], gives=Kind.CODE).item()
                builder.code_of_column[column], builder.vocabularies[encoded] = encoded, {}
            table = _codes_for(builder, builder.code_of_column[column], positions)
        elif is_text and holds_own_text(builder, own):
            table = _find_text(builder, builder.table_of(column), positions)
        else:
            found = builder.fold(lambda x: _positions_of(x, positions), own[None], Kind.INTEGER)
            results[place] = found.item()
            continue
        results[place] = builder.tables([table], Kind.INTEGER).item()
    return results.reshape(columns.shape)


def one_hot(builder: Builder, position: int, count: int) -> Array:
    """`count` float columns, of which the one that a result of `find` names is 1."""
    builder.spend(count * TABLE_COST)
    if builder.codes(np.array(position)) == CONSTANT:
        chosen = builder.numbers(np.array(position), Kind.INTEGER)
        return builder.constants(np.arange(count) == chosen, Kind.FLOAT)
    table = builder.table_of(position)
    order = np.argsort(table.values, kind="stable")
    keys, ones = table.keys[order], np.ones(len(order), np.float32)
    ends = np.searchsorted(table.values[order], np.arange(count + 1)).tolist()
    runs = map(slice, ends, ends[1:])
    tables = [Table(table.code, np.float32(0), keys[run], ones[run]) for run in runs]
    if table.default != ABSENT:
        others = table.keys[table.values != table.default]
        tables[table.default] = Table(table.code, np.float32(1), others, ones[: len(others)] * 0)
    return builder.tables(tables, Kind.FLOAT)


def as_tables(builder: Builder, integers: Array) -> list[Table]:
    """A constant becomes a table over a code that has one category."""

    def constant(column: int) -> Table:
        zero = builder.constants([[0]], Kind.FLOAT)
        code = builder.by_column(Opcode.BEST, Kind.FLOAT, zero, Function.Max, Kind.CODE).item()
        builder.category_counts[code] = 1
        return Table(
            code, builder.numbers(np.array(column), Kind.INTEGER), NO_OPERANDS, NO_OPERANDS
        )

    pairs = zip(integers.tolist(), builder.codes(integers) == CONSTANT, strict=True)
    return [
        (constant if is_constant else builder.table_of)(column) for column, is_constant in pairs
    ]


def as_codes(builder: Builder, integers: Array, count: int) -> Array:
    """Integers that are not computed, as codes below `count`. ABSENT becomes 0."""
    tables = [
        Table(table.code, max(table.default, 0), table.keys, np.maximum(table.values, 0))
        for table in as_tables(builder, integers)
    ]
    return builder.tables(tables, Kind.CODE, count)


def choose(builder: Builder, positions: Array, choices: Array) -> Array:
    """For each result of `find`, the one of `choices` that it names.

    ABSENT names the last of constants, and any of other choices.
    """
    kind = builder.kind(choices)
    if (builder.codes(choices) == CONSTANT).all():
        return builder.fold(builder.numbers(choices, kind).__getitem__, positions[:, None], kind)
    results = np.empty_like(positions)
    is_fixed = builder.codes(positions) == CONSTANT
    results[is_fixed] = choices[builder.numbers(positions[is_fixed], Kind.INTEGER)]
    if not is_fixed.all():
        codes = as_codes(builder, positions[~is_fixed], len(choices))
        step = Step(Opcode.TAKE, kind, 0, np.concatenate([codes, choices]), len(codes))
        results[~is_fixed] = builder.add(step)
    return results

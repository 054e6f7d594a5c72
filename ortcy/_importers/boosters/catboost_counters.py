"""CatBoost's counters: statistics of the target, for a category or a combination of them.

Each is a finite table from a key to a number, so it is worked out here, and only looked up later.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from math import prod

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.boosters.catboost_parts import CATEGORY, Counter, Element
from ortcy._ir.arrays import distinct
from ortcy._ir.ops import FLOAT32, INT64
from ortcy._ir.value import Value, encode, lookup
from ortcy.errors import ModelError

_MIXER = 0x4906BA494954CB65
_NO_HASH = 2**40  # stands for all unseen categories
_FEW_COMBINATIONS = 2**12


def _values(counter: Counter) -> Array:
    """Returns the counter's value for each key of its table, and then for any other key."""
    kind, target, table = counter.kind, counter.target_border, counter.table
    counts = np.concatenate([table.counts, np.zeros((1, table.counts.shape[1]), np.int32)])
    if kind in ("Borders", "Buckets"):
        if not 0 <= target < counts.shape[1] - (kind == "Borders"):
            raise ModelError(
                "a counter needs counts that the file lacks. CatBoost's JSON loses a table if two "
                "counters on the same columns differ in TargetBorderCount; save the model as .cbm"
            )
        by_class = np.ascontiguousarray(counts.T)  # numpy is slow to add up short rows
        good = by_class[target + 1 :].sum(axis=0) if kind == "Borders" else by_class[target]
        whole = by_class.sum(axis=0)
    elif kind in ("Counter", "FeatureFreq"):
        good, whole = counts[:, 0], np.array(table.denominator)
    else:
        good, whole = counts[:, 0], counts[:, 1]
    above, below, shift, scale = np.array([*counter.prior, counter.shift, counter.scale], "f4")
    share = (good.astype(np.float32) + above) / (whole.astype(np.float32) + below)
    return np.asarray((share + shift) * scale)


def counter_table(counters: Sequence[Counter]) -> tuple[Array, Array]:
    """The keys of `counters`, and a row of their values for each, then one for any other key."""
    tables = {counter.table for counter in counters}
    if len(tables) == 1:  # as is usual; its keys need no sorting
        return counters[0].table.keys, np.column_stack(list(map(_values, counters)))
    keys = distinct(np.concatenate([table.keys for table in tables]))
    rows = {table: keys.searchsorted(table.keys) for table in tables}
    values = np.empty((len(keys) + 1, len(counters)), np.float32)
    for column, counter in zip(values.T, counters, strict=True):
        by_key = _values(counter)
        column[:] = by_key[-1]
        column[rows[counter.table]] = by_key[:-1]
    return keys, values


class _Keys:
    """Finds each row's index among a table's keys."""

    def __init__(self, part_of: Callable[[Element], Value], known: dict[Element, Array]) -> None:
        self._part_of = part_of
        self._known = known  # the hashes that some columns are known to have
        self._digits: dict[Element, Value] = {}

    def _choices(self, element: Element) -> Array:
        if element[0] != CATEGORY:
            return np.arange(2)
        return np.append(self._known.get(element, np.empty(0, np.int64)), _NO_HASH)

    def _digit(self, element: Element) -> Value:
        if element not in self._digits:
            part, choices = self._part_of(element), self._choices(element)
            if part.dtype == INT64:
                part = encode(part, choices[:-1])
            self._digits[element] = part.astype(FLOAT32)
        return self._digits[element]

    def look_up(self, elements: tuple[Element, ...], keys: Array, values: Array) -> Value:
        """By counting through all combinations where they are few, which saves hashing the key."""
        order = np.argsort(keys)
        keys, values = keys[order], values[np.append(order, -1)]
        choices = list(map(self._choices, elements))
        if prod(map(len, choices)) <= max(_FEW_COMBINATIONS, 4 * len(keys)) < 2**22:
            every = reduce(
                lambda key, part: ((key[:, None] + part * _MIXER) * _MIXER).ravel(),
                choices,
                np.zeros(1, np.int64),
            )
            if np.isin(keys, every).all():
                index = self._digit(elements[0])
                for element, own in zip(elements[1:], choices[1:], strict=True):
                    index = index * len(own) + self._digit(element)
                rows = np.where(np.isin(every, keys), keys.searchsorted(every), -1)
                return lookup(encode(index, range(len(rows))), values[np.append(rows, -1)])
        first, *others = (self._part_of(element).astype(INT64) * _MIXER for element in elements)
        key = reduce(lambda key, term: (key + term) * _MIXER, others, first * _MIXER)
        return lookup(encode(key, keys), values)


def by_elements(counters: Sequence[Counter]) -> dict[tuple[Element, ...], list[int]]:
    """Groups the indices of the counters that have the same keys."""
    alike = defaultdict(list)
    for index, counter in enumerate(counters):
        alike[counter.elements].append(index)
    return alike


def counter_columns(
    counters: Sequence[Counter], part_of: Callable[[Element], Value]
) -> list[Value]:
    """The value of each counter."""
    alike = by_elements(counters)
    read = {key: counter_table([counters[i] for i in group]) for key, group in alike.items()}
    # The key of one column is its hash times M twice, modulo 2^64, which can be undone.
    unmixer = np.array(pow(_MIXER, -2, 2**64), np.uint64).astype(np.int64)
    finder = _Keys(part_of, {e[0]: keys * unmixer for e, (keys, _) in read.items() if len(e) == 1})
    columns: dict[int, Value] = {}
    for elements, indices in alike.items():
        values = finder.look_up(elements, *read[elements])
        columns |= {index: values[:, column] for column, index in enumerate(indices)}
    return [columns[index] for index in range(len(counters))]

"""CatBoost's counters: statistics of the target, for a category or a combination of them.

Each is a finite table from a key to a number, so it is worked out here, and only looked up later.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from math import prod

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.boosters.documents import Fields
from ortcy._ir.ops import FLOAT32, INT64
from ortcy._ir.value import Value, encode, lookup
from ortcy.errors import ModelError

COUNTER = (
    "borders ctr_type elements identifier prior_denomerator prior_numerator scale shift "
    "target_border_idx"
)
_ELEMENT = "border cat_feature_index combination_element float_feature_index value"
_MIXER, _EMPTY_SLOT = 0x4906BA494954CB65, 2**64 - 1
_NO_HASH = 2**40  # stands for all unseen categories
_FEW_COMBINATIONS = 2**12
# One part of a key: its kind, its feature, and the border or the hash that it is compared with.
Element = tuple[str, int, float]


def elements_of(counter: Fields) -> tuple[Element, ...]:
    elements: list[Element] = []
    for element in counter.children("elements", _ELEMENT):
        kind = element.get("combination_element")
        if kind == "float_feature":
            elements.append((kind, element.get("float_feature_index"), element.get("border")))
        elif kind in ("cat_feature_value", "cat_feature_exact_value"):
            elements.append((kind, element.get("cat_feature_index"), element.get("value", 0)))
        else:
            raise ModelError(f"{element.path} is of the kind {kind!r:.80}, which is unknown")
    return tuple(elements)


def _counts(table: Fields) -> tuple[Array, Array]:
    """The sorted keys, and a row of counts for each, then one for any other key."""
    entries, stride = table.get("hash_map"), int(table.get("hash_stride"))
    if not 1 < stride <= max(len(entries), 2**16):
        raise ModelError(f"{table.path} has a hash_stride of {stride}")
    rows = np.array(entries, object).reshape(-1, stride)
    keys = np.array([int(key) for key in rows[:, 0]], np.uint64)
    is_filled = keys != _EMPTY_SLOT
    keys, firsts = np.unique(keys[is_filled].astype(np.int64), return_index=True)
    counts = rows[is_filled][firsts, 1:].astype(np.float64)
    return keys, np.vstack([counts, np.zeros(stride - 1)])


def _values(counter: Fields, table: Fields, counts: Array) -> Array:
    kind, target = counter.get("ctr_type"), int(counter.get("target_border_idx"))
    if kind in ("Borders", "Buckets"):
        if not 0 <= target < counts.shape[1] - (kind == "Borders"):
            raise ModelError(
                f"{counter.path} needs counts that the file lacks; CatBoost loses a table if two "
                "counters on the same columns differ in TargetBorderCount"
            )
        good = counts[:, target + 1 :].sum(axis=1) if kind == "Borders" else counts[:, target]
        whole = counts.sum(axis=1)
    elif kind in ("Counter", "FeatureFreq"):
        good, whole = counts[:, 0], np.array(table.get("counter_denominator"))
    elif kind in ("BinarizedTargetMeanValue", "FloatTargetMeanValue"):
        good, whole = counts[:, 0], counts[:, 1]
    else:
        raise ModelError(f"{counter.path} is of the type {kind!r:.80}, which is unknown")
    names = ("prior_numerator", "prior_denomerator", "shift", "scale")
    above, below, shift, scale = (np.float32(counter.get(name)) for name in names)
    share = (good.astype(np.float32) + above) / (whole.astype(np.float32) + below)
    return np.asarray((share + shift) * scale)


def _table(counters: Sequence[Fields], tables: dict[str, Fields]) -> tuple[Array, Array]:
    """The keys of `counters`, and a row of their values for each, then one for any other key."""
    read = {name: _counts(tables[name]) for name in {c.get("identifier") for c in counters}}
    keys = np.unique(np.concatenate([own for own, _ in read.values()]))
    values = np.empty((len(keys) + 1, len(counters)), np.float32)
    for column, counter in zip(values.T, counters, strict=True):
        own, counts = read[name := counter.get("identifier")]
        found = _values(counter, tables[name], counts)
        column[:] = found[-1]
        column[keys.searchsorted(own)] = found[:-1]
    return keys, values


class _Keys:
    """Finds each row's index among a table's keys."""

    def __init__(self, part_of: Callable[[Element], Value], known: dict[Element, Array]) -> None:
        self._part_of = part_of
        self._known = known  # the hashes that some columns are known to have
        self._digits: dict[Element, Value] = {}

    def _choices(self, element: Element) -> Array:
        if element[0] != "cat_feature_value":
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


def counter_columns(
    counters: Sequence[Fields], stored: dict[str, object], part_of: Callable[[Element], Value]
) -> list[Value]:
    """The value of each counter."""
    known = "counter_denominator hash_map hash_stride"
    tables = {name: Fields(held, f"ctr_data[{name}]", known) for name, held in stored.items()}
    alike = defaultdict(list)
    for index, counter in enumerate(counters):
        alike[elements_of(counter)].append(index)
    read = {key: _table([counters[i] for i in own], tables) for key, own in alike.items()}
    # The key of one column is its hash times M twice, modulo 2^64, which can be undone.
    unmixer = np.array(pow(_MIXER, -2, 2**64), np.uint64).astype(np.int64)
    finder = _Keys(part_of, {e[0]: keys * unmixer for e, (keys, _) in read.items() if len(e) == 1})
    columns: dict[int, Value] = {}
    for elements, indices in alike.items():
        values = finder.look_up(elements, *read[elements])
        columns |= {index: values[:, column] for column, index in enumerate(indices)}
    return [columns[index] for index in range(len(counters))]

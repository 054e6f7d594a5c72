"""CatBoost's counters: statistics of the target, for a category or a combination of them.

Each is a finite table from a key to a number, so it is worked out here, and only looked up later.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from ortcy._convert.documents import Fields
from ortcy._convert.net import INT64, Tensor, total
from ortcy._dtypes import Array
from ortcy.errors import ModelError

COUNTER = (
    "borders ctr_type elements identifier prior_denomerator prior_numerator scale shift "
    "target_border_idx"
)
_ELEMENT = "border cat_feature_index combination_element float_feature_index value"
_MIXER, _EMPTY_SLOT = 0x4906BA494954CB65, 2**64 - 1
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


def _key(parts: Sequence[Tensor]) -> Tensor:
    """Each part makes the key M * (key + M * part), modulo 2^64. That is a weighted sum."""
    powers = [pow(_MIXER, len(parts) + 1 - place, 2**64) for place in range(len(parts))]
    factors = np.array(powers, np.uint64).astype(np.int64)
    return total([part * factor for part, factor in zip(parts, factors, strict=True)])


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


def _looked_up(key: Tensor, counters: Sequence[Fields], tables: dict[str, Fields]) -> Tensor:
    """A column for each of `counters`, which share their key."""
    read = {name: _counts(tables[name]) for name in {c.get("identifier") for c in counters}}
    keys = np.unique(np.concatenate([own for own, _ in read.values()]))
    values = np.empty((len(keys) + 1, len(counters)), np.float32)
    matters = np.zeros(len(values), bool)
    for column, counter in zip(values.T, counters, strict=True):
        own, counts = read[name := counter.get("identifier")]
        found = _values(counter, tables[name], counts)
        column[:] = found[-1]
        column[keys.searchsorted(own)] = found[:-1]
        bins = np.sort(counter.numbers("borders", np.float32)).searchsorted(column)
        matters |= bins != bins[-1]
    # A key that no border tells from an unseen one need not be stored.
    kept = np.flatnonzero(matters).tolist() or [0] * bool(len(keys))
    return key.positions(keys[kept].tolist() or [0]).pick(values[[*(kept or [-1]), -1]])


def counter_columns(
    counters: Sequence[Fields], stored: dict[str, object], part_of: Callable[[Element], Tensor]
) -> list[Tensor]:
    """The value of each counter."""
    known = "counter_denominator hash_map hash_stride"
    tables = {name: Fields(held, f"ctr_data[{name}]", known) for name, held in stored.items()}
    alike = defaultdict(list)
    for index, counter in enumerate(counters):
        alike[elements_of(counter)].append(index)
    columns = {}
    for elements, indices in alike.items():
        key = _key([part_of(element).cast(INT64) for element in elements])
        values = _looked_up(key, [counters[index] for index in indices], tables)
        columns |= {index: values.take(place) for place, index in enumerate(indices)}
    return [columns[index] for index in range(len(counters))]

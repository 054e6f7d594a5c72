"""CatBoost's .cbm file: a FlatBuffer with the trees, and then one for each table of counts."""

from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.boosters.catboost_parts import (
    ABOVE,
    CATEGORY,
    COUNTER_KINDS,
    EMPTY_SLOT,
    EQUAL,
    Counter,
    Counts,
    Element,
    Feature,
    Features,
    Parts,
    other_features,
)
from ortcy._importers.boosters.catboost_trees import Splits, SymmetricTrees
from ortcy._importers.boosters.documents import Cursor, unknown_release
from ortcy._importers.boosters.flatbuffers import Table
from ortcy._importers.trees import LEAF, MOST_TARGETS, Tree, linked
from ortcy.errors import ModelError

_SIGNATURE, _VERSION = b"CBM1", b"FlabuffersModel_v1"  # CatBoost spells it so
# The fields of each kind of table, in the order of CatBoost's schema.
_CORE = "version model info parts"
_MODEL = (
    "outputs splits sizes starts categories numbers one_hot counters values weights steps "
    "leaf_starts texts estimated scale bias biases packed_splits embeddings"
)
_NUMBER = "has_nans index column borders name nan_side"
_CATEGORY = "index column name is_used"
_ONE_HOT = "index hashes texts"
_COUNTER = "base target_border prior_numerator prior_denominator shift scale"
_BASE = "combination kind target_classifier"
_COUNTS = "base slots counts denominator classes"
_NAN_IS_ABOVE = (False, False, True)
_SLOT = np.dtype([("key", "<u8"), ("row", "<u4")])
_BORDER, _HASH = np.dtype("<i4,<f4"), np.dtype("<i4,<i4")  # each after its feature's index
_SUM_AND_COUNT = np.dtype([("sum", "<f4"), ("count", "<i4")])

# What tells one table of counts from another: its elements, its kind, and its target's classes.
_Identity = tuple[tuple[Element, ...], str, int]


def _buffer(cursor: Cursor, fields: str) -> Table:
    return Table.root(cursor.take(*cursor.unpack("I")), fields)


def _identity(holder: Table) -> _Identity:
    base = holder.table("base", _BASE)
    parts = base.table("combination", "categories borders hashes")
    elements: tuple[Any, ...] = (
        *((CATEGORY, index, 0) for index in parts.array("categories", "<i4").tolist()),
        *((ABOVE, *pair) for pair in parts.array("borders", _BORDER).tolist()),
        *((EQUAL, *pair) for pair in parts.array("hashes", _HASH).tolist()),
    )
    return (
        elements,
        COUNTER_KINDS[base.number("kind", "B")],
        base.number("target_classifier", "<i"),
    )


def _counts(table: Table, kind: str) -> Counts:
    slots, data = table.array("slots", "u1").view(_SLOT), table.array("counts", "u1")
    is_filled = slots["key"] != EMPTY_SLOT
    keys, rows = slots["key"][is_filled].astype(np.int64), slots["row"][is_filled]
    if kind.endswith("MeanValue"):
        pairs = data.view(_SUM_AND_COUNT)
        counts = np.column_stack([pairs["sum"], pairs["count"]])
    else:
        width = table.number("classes", "<i") if kind in ("Borders", "Buckets") else 1
        if not 0 < width <= MOST_TARGETS:
            raise ModelError(f"it is damaged: a counter has {width:,} classes")
        counts = data.view("<i4").reshape(-1, width)
    if len(keys) > len(counts):
        raise ModelError("it is damaged: a counter has more keys than counts")
    return Counts(keys, counts.take(rows, axis=0), table.number("denominator", "<i"))


def _counters(model: Table, cursor: Cursor, has_tables: bool) -> list[Counter]:
    tables = {}
    for _ in range(*cursor.unpack("I") if has_tables else [0]):
        identity = _identity(table := _buffer(cursor, _COUNTS))
        tables[identity] = _counts(table, identity[1])
    counters = []
    for feature in model.tables("counters", "counter borders"):
        identity = _identity(counter := feature.table("counter", _COUNTER))
        if identity not in tables:
            raise ModelError("it lacks the table of one of its counters")
        counters.append(
            Counter(
                elements=identity[0],
                kind=identity[1],
                table=tables[identity],
                target_border=counter.number("target_border", "<i"),
                prior=(
                    counter.number("prior_numerator", "<f"),
                    counter.number("prior_denominator", "<f", 1),
                ),
                shift=counter.number("shift", "<f"),
                scale=counter.number("scale", "<f", 1),
                borders=feature.array("borders", "<f4").copy(),
            )
        )
    return counters


def _feature(table: Table, values: Array, missing_is_above: bool = False) -> Feature:
    column, name = table.number("column", "<i", -1), table.data("name").decode()
    return Feature(column, name, values.copy(), missing_is_above)


def _features(model: Table, counters: list[Counter]) -> Features:
    numbers = {
        table.number("index", "<i", -1): _feature(
            table, table.array("borders", "<f4"), _NAN_IS_ABOVE[table.number("nan_side", "B")]
        )
        for table in model.tables("numbers", _NUMBER)
    }
    # Splits count through the hashes in the order of this list.
    hashes = {
        table.number("index", "<i", -1): table.array("hashes", "<i4")
        for table in model.tables("one_hot", _ONE_HOT)
    }
    tables = {t.number("index", "<i", -1): t for t in model.tables("categories", _CATEGORY)}
    categories = {
        index: _feature(tables[index], hashes.get(index, np.empty(0, np.int32)))
        for index in hashes | tables
    }
    return Features(numbers=numbers, categories=categories, counters=counters)


def _nested_trees(model: Table, splits: Splits, values: Array, weights: Array) -> Tree:
    """A stored node steps forward to each child. A step of 0 leads to the node's own leaf.

    Here node i becomes 2i, and its leaf 2i + 1. A node with two such steps is itself the leaf.
    """
    sizes = model.array("sizes", "<i4").astype(np.int64)
    steps = model.array("steps", "<u4").view("<u2").reshape(-1, 2).T[::-1].astype(np.int64)
    if sizes.min() < 1 or sizes.sum() != steps.shape[1]:
        raise ModelError("its trees have other numbers of nodes than they declare")
    starts, has_leaf = np.cumsum(sizes) - sizes, (steps == 0).any(axis=0)
    nodes = np.arange(sizes.sum()) - np.repeat(starts, sizes)
    children = np.where(steps > 0, 2 * (nodes + steps), 2 * nodes + 1).repeat(2, axis=1)
    indices = np.full(2 * len(nodes), LEAF)
    indices[::2] = np.where(steps.any(axis=0), model.array("splits", "<i4"), LEAF)
    rows = model.array("leaf_starts", "<u4").astype(np.int64) // values.shape[1]
    first_rows = np.minimum.reduceat(np.where(has_leaf, rows, len(values)), starts)
    rows = np.where(has_leaf, rows, 0)
    if len(nodes) > 2 * len(values):
        raise ModelError("its trees have too few leaves")
    covers = None
    if len(weights):
        covers = weights[rows].repeat(2)
        covers[2 * starts] = np.add.reduceat(weights[rows] * has_leaf, starts)
    return splits.tree(
        indices,
        np.stack([linked(side, 2 * sizes) for side in children]),
        values=values[rows].repeat(2, axis=0),
        roots=2 * starts,
        covers=covers,
        ids=(rows - np.repeat(first_rows, sizes)).repeat(2),
    )


def read_binary(content: bytes) -> Parts:
    if not content.startswith(_SIGNATURE):
        raise unknown_release("CatBoost", repr(content[:4]))
    cursor = Cursor(content, len(_SIGNATURE))
    core = _buffer(cursor, _CORE)
    if core.data("version") != _VERSION:
        raise unknown_release("CatBoost", repr(core.data("version")))
    model = core.table("model", _MODEL)
    outputs = model.number("outputs", "<i")
    if not 0 < outputs <= MOST_TARGETS:
        raise ModelError(f"it has {outputs:,} outputs, and may have 1 to {MOST_TARGETS:,}")
    if any(len(model.array(name, "<u4")) for name in ("texts", "estimated", "embeddings")):
        raise other_features()
    features = _features(model, _counters(model, cursor, len(core.array("parts", "<u4")) > 0))
    values = model.array("values", "<f8").reshape(-1, outputs).copy()
    weights, splits = model.array("weights", "<f8").copy(), features.splits()
    trees: SymmetricTrees | list[Tree]
    if len(model.array("steps", "<u4")):
        trees = [_nested_trees(model, splits, values, weights)]
    else:
        splits = splits.select(model.array("splits", "<i4"))
        trees = SymmetricTrees(model.array("sizes", "<i4").copy(), splits, values, weights)
    biases = model.array("biases", "<f8").copy()
    return Parts(
        features=features,
        trees=trees,
        scale=model.number("scale", "<d", 1),
        bias=np.broadcast_to(biases if len(biases) else model.number("bias", "<d"), outputs),
        info={
            entry.data("key").decode(errors="replace"): entry.data("value")
            for entry in core.tables("info", "key value")
        },
    )

"""CatBoost's JSON document."""

from collections.abc import Sequence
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
)
from ortcy._importers.boosters.catboost_trees import Splits, SymmetricTrees
from ortcy._importers.boosters.documents import Fields, Records
from ortcy._importers.trees import LEAF, MOST_TARGETS, Tree
from ortcy.errors import ModelError

_MODEL = "ctr_data features_info model_info oblivious_trees scale_and_bias trees"
_FEATURES = "cat_features_hash categorical_features ctrs float_features"
_COLUMN = "feature_id feature_index feature_name flat_feature_index"
_COUNTER = (
    "borders ctr_type elements identifier prior_denomerator prior_numerator scale shift "
    "target_border_idx"
)
_ELEMENT = "border cat_feature_index combination_element float_feature_index value"
_SPLIT = (
    "border cat_feature_index ctr_target_border_idx float_feature_index split_index split_type "
    "value"
)
_NODE = "left right split value weight"
_MISSING_IS_ABOVE = {"AsIs": False, "AsFalse": False, "AsTrue": True}


def _element(element: Fields) -> Element:
    kind = element.get("combination_element")
    if kind == ABOVE:
        return kind, int(element.get("float_feature_index")), float(element.get("border"))
    if kind in (CATEGORY, EQUAL):
        return kind, int(element.get("cat_feature_index")), int(element.get("value", 0))
    raise ModelError(f"{element.path} is of the kind {kind!r:.80}, which is unknown")


def _counts(entries: Any, name: str) -> Counts:
    table = Fields(entries, f"ctr_data[{name}]", "counter_denominator hash_map hash_stride")
    cells, stride = table.get("hash_map"), int(table.get("hash_stride"))
    if not 1 < stride <= MOST_TARGETS:
        raise ModelError(f"{table.path} has a hash_stride of {stride}")
    rows = np.array(cells, object).reshape(-1, stride)
    keys = np.array([int(key) for key in rows[:, 0]], np.uint64)
    is_filled = keys != EMPTY_SLOT
    counts = rows[is_filled, 1:].astype(np.float64)
    return Counts(
        keys[is_filled].astype(np.int64), counts, int(table.get("counter_denominator", 0))
    )


def _counter(counter: Fields, tables: dict[str, Counts]) -> Counter:
    if (kind := counter.get("ctr_type")) not in COUNTER_KINDS:
        raise ModelError(f"{counter.path} is of the type {kind!r:.80}, which is unknown")
    return Counter(
        elements=tuple(map(_element, counter.children("elements", _ELEMENT))),
        kind=kind,
        table=tables[counter.get("identifier")],
        target_border=int(counter.get("target_border_idx")),
        prior=(float(counter.get("prior_numerator")), float(counter.get("prior_denomerator"))),
        shift=float(counter.get("shift")),
        scale=float(counter.get("scale")),
        borders=counter.numbers("borders", np.float32),
    )


def _features(root: Fields) -> Features:
    info = root.child("features_info", _FEATURES)

    def by_index(name: str, values: str, dtype: Any, others: str = "") -> dict[int, Feature]:
        return {
            int(entry.get("feature_index")): Feature(
                int(entry.get("flat_feature_index")),
                str(entry.get("feature_id", "")),
                entry.numbers(values, dtype) if entry.get(values, None) else np.empty(0, dtype),
                _MISSING_IS_ABOVE[entry.get("nan_value_treatment", "AsIs")],
            )
            for entry in (
                info.children(name, f"{_COLUMN} {values} {others}") if name in info else ()
            )
        }

    tables = {name: _counts(entries, name) for name, entries in root.get("ctr_data", {}).items()}
    counters = info.children("ctrs", _COUNTER) if "ctrs" in info else ()
    return Features(
        numbers=by_index("float_features", "borders", np.float32, "has_nans nan_value_treatment"),
        categories=by_index("categorical_features", "values", np.int32),
        counters=[_counter(counter, tables) for counter in counters],
    )


def _split_index(entries: Any) -> int:
    split = Fields(entries, "a split", _SPLIT)
    if (kind := split.get("split_type")) not in ("FloatFeature", "OneHotFeature", "OnlineCtr"):
        raise ModelError(f"a split is of the type {kind!r:.80}, which is unknown")
    if (index := int(split.get("split_index"))) < 0:
        raise ModelError("a tree names a border that the model lacks")
    return index


def _symmetric_trees(entries: Any, splits: Splits, outputs: int) -> SymmetricTrees:
    trees = Records(entries, "oblivious_trees", "leaf_values leaf_weights splits")
    levels = [tree or [] for tree in trees.each("splits")]
    depths = np.array(list(map(len, levels)), np.int64)
    indices = np.array([_split_index(split) for tree in levels for split in tree], np.int64)
    # Old releases store no bias, which would tell the number of outputs.
    outputs = len(trees[0].get("leaf_values")) >> int(depths[0]) if len(trees) else outputs
    values = trees.joined("leaf_values", np.float64, outputs << depths).reshape(-1, outputs)
    weights = trees.joined("leaf_weights", np.float64, (1 << depths) * ("leaf_weights" in trees))
    return SymmetricTrees(depths, splits.select(indices), values, weights)


def _leaf_order(is_leaf: Sequence[bool], children: Array) -> list[int]:
    """Depth first and false first, but a node's only leaf goes before its sibling."""
    order, pending = [], [0]
    while pending:
        if is_leaf[node := pending.pop()]:
            order.append(node)
            continue
        true, false = children[:, node].tolist()
        pending += [false, true] if is_leaf[true] and not is_leaf[false] else [true, false]
    return order


def _nested_tree(entries: Any, path: str, splits: Splits, outputs: int) -> Tree:
    nodes, indices, links = [Fields(entries, path, _NODE)], [], []
    for node in nodes:
        links.append((len(nodes), len(nodes) + 1))
        indices.append(_split_index(node.get("split")) if "split" in node else LEAF)
        if "split" in node:
            nodes += [Fields(node.get(side), path, _NODE) for side in ("right", "left")]
    children, is_leaf = np.array(links).T, [index == LEAF for index in indices]
    values, covers = np.zeros((len(nodes), outputs)), np.zeros(len(nodes))
    for index, node in reversed(list(enumerate(nodes))):
        if is_leaf[index]:
            values[index] = np.reshape(node.get("value"), outputs)
            covers[index] = node.get("weight", 0)
        else:
            covers[index] = covers[children[:, index]].sum()
    ids = len(nodes) + np.arange(len(nodes))
    order = _leaf_order(is_leaf, children)
    ids[order] = np.arange(len(order))
    return splits.tree(np.array(indices), children, values=values, covers=covers, ids=ids)


def read_json(document: Any) -> Parts:
    root = Fields(document, "the model", _MODEL)
    features, (scale, bias) = _features(root), root.get("scale_and_bias", [1, 0])
    splits, outputs = features.splits(), max(np.size(bias), 1)
    trees: SymmetricTrees | list[Tree]
    if "trees" in root:
        numbered = enumerate(root.get("trees"))
        trees = [_nested_tree(tree, f"trees[{i}]", splits, outputs) for i, tree in numbered]
    else:
        trees = _symmetric_trees(root.get("oblivious_trees"), splits, outputs)
        outputs = trees.values.shape[1]
    return Parts(
        features=features,
        trees=trees,
        scale=float(scale),
        bias=np.broadcast_to(np.array(bias if np.size(bias) else 0, float), outputs),
        info=dict(root.get("model_info", None) or {}),
    )

"""LightGBM's text format. Its JSON dump is no substitute, for that rounds infinite thresholds."""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.boosters.documents import Fields
from ortcy._importers.trees import LEAF, Tree
from ortcy.errors import ModelError

# LightGBM reads any value from -ZERO to ZERO as 0.
ZERO = float(np.float32(1e-35))
_HEADER = (
    "tree version num_class num_tree_per_iteration label_index max_feature_idx objective "
    "average_output feature_names monotone_constraints feature_infos tree_sizes"
)
_TREE = (
    "num_leaves num_cat split_feature split_gain threshold decision_type left_child right_child "
    "leaf_value leaf_weight leaf_count internal_value internal_weight internal_count "
    "cat_boundaries cat_threshold is_linear leaf_const num_features leaf_features leaf_coeff "
    "shrinkage"
)
_VERSIONS = ("v2", "v3", "v4")
# The parts of a `decision_type`.
_CATEGORICAL, _DEFAULT_LEFT, _MISSING_SHIFT = 1, 2, 2
_NONE_MISSING, _ZERO_MISSING, _NAN_MISSING = 0, 1, 2


@dataclass(frozen=True)
class LinearLeaf:
    constant: float
    features: Array
    coefficients: Array


@dataclass(frozen=True)
class ParsedTree:
    """Its branches come first, then its leaves."""

    tree: Tree
    zero_is_missing: Array  # for each node
    linear_leaves: list[LinearLeaf]


@dataclass(frozen=True)
class ParsedModel:
    header: Fields
    trees: list[ParsedTree]
    category_lists: list[list[Any]]  # of the category-typed columns, which it does not name
    categorical: list[int]  # the features that training was told are categorical


def _fields(block: str, path: str, known: str) -> Fields:
    pairs = (line.partition("=")[::2] for line in block.split("\n") if line.strip())
    return Fields(dict(pairs), path, known)


def _sets(block: Fields, nodes: Array, thresholds: Array) -> dict[int, Array]:
    if not len(nodes):
        return {}
    bounds, words = block.numbers("cat_boundaries", int), block.numbers("cat_threshold", int)
    indices = thresholds[nodes].astype(int)
    if (indices < 0).any() or (np.diff(bounds) < 0).any() or bounds[-1] != len(words):
        raise ModelError(f"the categories of {block.path} are out of range")
    if len(np.unique(indices)) < len(indices):
        raise ModelError(f"two branches of {block.path} share a set of categories")
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    return {
        node: np.flatnonzero(bits[32 * bounds[index] : 32 * bounds[index + 1]])
        for node, index in zip(nodes.tolist(), indices, strict=True)
    }


def _linear_leaves(block: Fields) -> list[LinearLeaf]:
    if not int(block.get("is_linear", 0)):
        return []
    counts = block.numbers("num_features", int)
    features, weights = block.numbers("leaf_features", int), block.numbers("leaf_coeff", float)
    if (counts < 0).any() or not counts.sum() == len(features) == len(weights):
        raise ModelError(f"the linear leaves of {block.path} are out of range")
    ends = np.cumsum(counts)[:-1]
    lists = block.numbers("leaf_const", float), np.split(features, ends), np.split(weights, ends)
    return [LinearLeaf(*parts) for parts in zip(*lists, strict=True)]


def _tree(block: Fields, target: int) -> ParsedTree:
    values = block.numbers("leaf_value", float)
    leaves, branches = len(values), len(values) - 1
    if int(block.get("num_leaves")) != leaves:
        raise ModelError(f"{block.path} has another number of leaves than it declares")

    def for_nodes(of_branches: Array, at_leaves: int = 0) -> Array:
        if len(of_branches) != branches:
            raise ModelError(f"the lists of {block.path} differ in length")
        return np.concatenate([of_branches, np.full(leaves, at_leaves)])

    def children(name: str) -> Array:
        links = block.numbers(name, int, "")
        return for_nodes(np.where(links < 0, branches + ~links, links), LEAF)

    kinds = for_nodes(block.numbers("decision_type", int, ""))
    missing = kinds >> _MISSING_SHIFT
    if ((missing < 0) | (missing > _NAN_MISSING)).any():
        raise ModelError(f"{block.path} has a decision_type that this ortcy does not know")
    given = for_nodes(block.numbers("threshold", float, ""))
    # Moving a threshold out of the range that counts as 0 does what flushing the input would.
    beyond_zero = np.where(given < 0, np.nextafter(-ZERO, -1), ZERO)
    counts = [block.numbers(name, float, "") for name in ("internal_count", "leaf_count")]
    covers = np.concatenate(counts) if branches else np.ones(1)
    tree = Tree(
        true_children=children("left_child"),
        false_children=children("right_child"),
        features=for_nodes(block.numbers("split_feature", int, "")),
        thresholds=np.where(np.abs(given) <= ZERO, beyond_zero, given),
        missing_goes_true=np.where(missing == _NONE_MISSING, given >= 0, kinds & _DEFAULT_LEFT),
        values=np.concatenate([np.zeros(branches), values])[:, None],
        target=target,
        sets=_sets(block, np.flatnonzero(kinds & _CATEGORICAL), given),
        covers=covers if len(covers) == len(kinds) else None,
        ids=np.roll(np.arange(len(kinds)), branches),
    )
    zero_is_missing = (missing == _ZERO_MISSING) & (kinds & _CATEGORICAL == 0)
    return ParsedTree(tree, zero_is_missing, _linear_leaves(block))


def parse(text: str) -> ParsedModel:
    body, end, tail = text.replace("\r\n", "\n").partition("\nend of trees")
    if not end:
        raise ModelError("it is cut short, before the line 'end of trees'")
    head, *blocks = re.split(r"\nTree=\d+\n", body)
    header = _fields(head, "the header", _HEADER)
    if header.get("version") not in _VERSIONS:
        raise ModelError(f"its version {header.get('version')!r:.20} is unknown to this ortcy")
    if len(blocks) != len(header.numbers("tree_sizes", int, [0] * len(blocks))):
        raise ModelError("it has other trees than its header lists")
    outputs = int(header.get("num_tree_per_iteration"))
    trees = [_tree(_fields(b, f"tree {i}", _TREE), i % outputs) for i, b in enumerate(blocks)]
    if "\nparameters:" in tail and "\nend of parameters" not in tail:
        raise ModelError("it is cut short, so the names of its categories may be lost")
    lists = json.loads(tail.partition("\npandas_categorical:")[2] or "null")
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]$", tail, re.MULTILINE)
    categorical = list(map(int, declared[1].split(","))) if declared else []
    return ParsedModel(header, trees, list(map(list, lists or [])), categorical)

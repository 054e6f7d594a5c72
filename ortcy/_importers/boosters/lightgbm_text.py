"""LightGBM's text format. Its JSON dump is no substitute, for that rounds infinite thresholds."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.boosters.documents import Fields, Records, unknown_release
from ortcy._importers.trees import LEAF, Tree
from ortcy.errors import ModelError

# LightGBM reads any value of at most this size as 0. Files without a version had a larger one.
_ZERO, _EARLY_ZERO = float(np.float32(1e-35)), float(np.float32(1e-15))
_HEADER = (
    "tree version num_class num_tree_per_iteration label_index max_feature_idx objective "
    "average_output boost_from_average feature_names monotone_constraints feature_infos tree_sizes"
)
_TREE = (
    "num_leaves num_cat split_feature split_gain threshold decision_type left_child right_child "
    "leaf_value leaf_weight leaf_count internal_value internal_weight internal_count "
    "cat_boundaries cat_threshold is_linear leaf_const num_features leaf_features leaf_coeff "
    "shrinkage default_value has_categorical leaf_parent"
)
_VERSIONS = (None, "v2", "v3", "v4")
# The parts of a `decision_type`.
_CATEGORICAL, _DEFAULT_LEFT, _MISSING_SHIFT = 1, 2, 2
_NONE_MISSING, _ZERO_MISSING, _NAN_MISSING = 0, 1, 2


@dataclass(frozen=True)
class LinearLeaf:
    constant: float
    features: Array
    coefficients: Array


@dataclass(frozen=True)
class ParsedTrees:
    """Each tree's branches come first, then its leaves. A linear tree is always alone."""

    tree: Tree
    zero_is_missing: Array  # for each node
    linear_leaves: list[LinearLeaf]


@dataclass(frozen=True)
class ParsedModel:
    """The folds of a cross-validation are one model, in which each has outputs of its own."""

    header: Fields
    trees: list[ParsedTrees]
    rounds: list[int]  # of each fold
    objective: list[str]  # its name, and then its settings
    zero: float
    nan_is_zero: bool  # even as a category, as it was up to release 2.0.4
    category_lists: list[list[Any]]  # of the category-typed columns, which it does not name
    categorical: list[int]  # the features that training was told are categorical


def _blocks(text: str, end: int) -> Iterator[dict[str, str]]:
    """Yields the entries of the header, and then of each tree, up to the line break at `end`."""
    entries: dict[str, str] = {}
    start = 0
    while start < end:
        stop = text.index("\n", start)  # which is several times as quick as `split`
        name, _, value = text[start:stop].rstrip().partition("=")
        start = stop + 1
        if name == "Tree":
            yield entries
            entries = {}
        elif name:
            entries[name] = value
    yield entries


def _sets(block: Fields, indices: Array) -> list[Array]:
    """Returns the categories that go left, for the branches that have these as thresholds."""
    if "cat_boundaries" not in block:  # the first releases test for one category
        return list(indices[:, None])
    bounds, words = block.numbers("cat_boundaries", int), block.numbers("cat_threshold", int)
    if (indices < 0).any() or (np.diff(bounds) < 0).any() or bounds[-1] != len(words):
        raise ModelError(f"the categories of {block.path} are out of range")
    if len(set(indices.tolist())) < len(indices):
        raise ModelError(f"two branches of {block.path} share a set of categories")
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    return [np.flatnonzero(bits[32 * bounds[i] : 32 * bounds[i + 1]]) for i in indices]


def _linear_leaves(block: Fields) -> list[LinearLeaf]:
    if not int(block.get("is_linear", 0)):
        return []
    counts = block.numbers("num_features", int)
    features, weights = block.numbers("leaf_features", int), block.numbers("leaf_coeff", float)
    are_whole = len(counts) == int(block.get("num_leaves")) and (counts >= 0).all()
    if not (are_whole and counts.sum() == len(features) == len(weights)):
        raise ModelError(f"the linear leaves of {block.path} are out of range")
    ends = np.cumsum(counts)[:-1]
    lists = block.numbers("leaf_const", float), np.split(features, ends), np.split(weights, ends)
    return [LinearLeaf(*parts) for parts in zip(*lists, strict=True)]


def _trees(blocks: Records, targets: Array, zero: float) -> ParsedTrees:
    values, leaves = blocks.counted("leaf_value", float)
    if not leaves.all() or leaves.tolist() != list(map(int, blocks.each("num_leaves"))):
        raise ModelError("a tree has another number of leaves than it declares")
    branches, sizes = leaves - 1, 2 * leaves - 1
    roots = np.cumsum(sizes) - sizes
    ids = np.arange(sizes.sum(), dtype=np.int32) - np.repeat(
        (roots + branches).astype(np.int32), sizes
    )
    is_branch, is_leaf = np.flatnonzero(ids < 0), np.flatnonzero(ids >= 0)

    # For each branch, its tree's number of branches and its root.
    limits, firsts = (np.repeat(x.astype(np.int32), branches) for x in (branches, roots))

    def for_nodes(items: Array, nodes: Array = is_branch, default: int = 0) -> Array:
        spread = np.full(len(ids), default, items.dtype)
        spread[nodes] = items
        return spread

    def children(name: str) -> Array:
        links = blocks.joined(name, np.int32, branches)
        if ((links >= limits) | (~links > limits)).any():
            raise ModelError("a tree names a node that it lacks")
        links = np.where(links < 0, limits + ~links, links)
        return for_nodes(links + firsts, default=LEAF)

    kinds = blocks.joined("decision_type", np.int32, branches)
    missing, has_set = kinds >> _MISSING_SHIFT, kinds & _CATEGORICAL != 0
    if ((missing < 0) | (missing > _NAN_MISSING)).any():
        raise ModelError("a tree has a decision_type that this ortcy does not know")
    stored = blocks.joined("threshold", float, branches)
    goes_left = np.where(missing == _NONE_MISSING, stored >= 0, kinds & _DEFAULT_LEFT != 0)
    if "default_value" in blocks:  # which stands in for 0 and NaN
        goes_left = blocks.joined("default_value", float, branches) <= stored
        missing[:] = _ZERO_MISSING
    sets: dict[int, Array] = {}
    owners = np.repeat(np.arange(len(blocks)), branches)[has_set]
    groups = np.split(np.flatnonzero(has_set), np.flatnonzero(np.diff(owners)) + 1)
    for index, group in zip(dict.fromkeys(owners.tolist()), groups, strict=False):
        members = _sets(blocks[index], stored[group].astype(int))
        sets |= zip(is_branch[group].tolist(), members, strict=True)
    # A tree of one leaf may lack its count.
    counts, lengths = blocks.counted("leaf_count", np.int64)
    is_counted, covers = lengths == leaves, None
    if (is_counted | ((leaves == 1) & (lengths == 0))).all():
        covers = for_nodes(counts, is_leaf[np.repeat(is_counted, leaves)])
        covers[roots] = np.where(branches, np.add.reduceat(covers, roots), 1)
    # Moving a threshold out of the range that counts as 0 does what flushing the input would.
    beyond_zero = np.where(stored < 0, np.nextafter(-zero, -1), zero)
    tree = Tree(
        true_children=children("left_child"),
        false_children=children("right_child"),
        features=for_nodes(blocks.joined("split_feature", np.int32, branches)),
        thresholds=for_nodes(np.where(np.abs(stored) <= zero, beyond_zero, stored)),
        missing_goes_true=for_nodes(goes_left),
        values=for_nodes(values, is_leaf)[:, None],
        target=targets,
        roots=roots,
        sets=sets,
        covers=covers,
        ids=ids,
    )
    zero_is_missing = for_nodes((missing == _ZERO_MISSING) & ~has_set)
    return ParsedTrees(tree, zero_is_missing, _linear_leaves(blocks[0]))


def _sections(text: str) -> tuple[Fields, list[dict[str, str]], str]:
    """Returns the header, the entries of each tree, and what follows the trees."""
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    version = match[1] if (match := re.match(r"tree\s+version=(\S*)", text)) else None
    if version not in _VERSIONS:
        raise unknown_release("LightGBM", repr(version))
    # Releases before 2.2 do not mark the end of the trees.
    end = text.rfind("\nend of trees")
    if end < 0 and version in (None, "v2"):
        end = text.rfind("\nfeature importances:")
    if end < 0:
        raise ModelError("it is cut short, before the line 'end of trees'")
    head, *blocks = _blocks(text, end)
    header, tail = Fields(head, "the header", _HEADER), text[end:]
    if len(blocks) != len(header.numbers("tree_sizes", int, [0] * len(blocks))):
        raise ModelError("it has other trees than its header lists")
    if "\nparameters:" in tail and "\nend of parameters" not in tail:
        raise ModelError("it is cut short, so the names of its categories may be lost")
    return header, blocks, tail


def parse(texts: Sequence[str]) -> ParsedModel:
    """Takes the text of a model, or that of each fold of a cross-validation."""
    headers, by_fold, (tail, *_) = zip(*map(_sections, texts), strict=True)
    header, shared = headers[0], ("num_tree_per_iteration", "feature_names", "objective")
    if any(other.get(name, "") != header.get(name, "") for other in headers for name in shared):
        raise ModelError("its folds differ in their features or their objective")
    outputs = int(header.get("num_tree_per_iteration"))
    blocks = [block for fold in by_fold for block in fold]
    targets = np.concatenate(
        [number * outputs + np.arange(len(fold)) % outputs for number, fold in enumerate(by_fold)]
    )
    step = 1 if any(int(block.get("is_linear", 0)) for block in blocks) else max(len(blocks), 1)
    zero = _ZERO if "version" in header else _EARLY_ZERO
    objective = header.get("objective", "custom").split()
    if objective == ["poisson"] and any("leaf_parent" in block for block in blocks):
        objective = ["regression"]  # up to release 2.0.6, the trees gave the mean itself
    lists = json.loads(tail.partition("\npandas_categorical:")[2] or "null")
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]", tail, re.MULTILINE)
    return ParsedModel(
        header=header,
        trees=[
            _trees(Records(blocks[i : i + step], "trees", _TREE), targets[i : i + step], zero)
            for i in range(0, len(blocks), step)
        ],
        rounds=[len(fold) // outputs for fold in by_fold],
        objective=objective,
        zero=zero,
        nan_is_zero=any("default_value" in block for block in blocks),
        category_lists=list(map(list, lists or [])),
        categorical=list(map(int, declared[1].split(","))) if declared else [],
    )

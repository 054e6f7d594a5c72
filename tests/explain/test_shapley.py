"""The kernel against Shapley values from their definition."""

import operator
from collections import Counter, defaultdict
from itertools import product
from math import comb

import numpy as np
import pytest
from onnx import numpy_helper
from tree_models import awkward_rows, classic_attributes, leaf, random_forest, tree_model

import ortcy

TESTS = {"LEQ": "le", "LT": "lt", "GTE": "ge", "GT": "gt", "EQ": "eq", "NEQ": "ne"}
FIELDS = "modes featureids values truenodeids falsenodeids missing_value_tracks_true"


class Reference:
    """A forest of `random_forest`, with the covers of some background rows."""

    def __init__(self, attributes, background):
        def rows(prefix, names):
            return zip(*(attributes[f"{prefix}_{name}"] for name in names.split()), strict=True)

        self.nodes = dict(zip(rows("nodes", "treeids nodeids"), rows("nodes", FIELDS), strict=True))
        self.values = defaultdict(lambda: np.zeros(attributes["n_targets"]))
        for tree, node, target, weight in rows("target", "treeids nodeids ids weights"):
            self.values[tree, node][target] += np.float32(weight)
        self.roots = [key for key in self.nodes if key[1] == 0]
        paths = [self.path(root, row) for root in self.roots for row in background]
        self.covers = Counter(key for path in paths for key in path)

    def fork(self, key, row):
        """The feature, the child that the row takes, and the other. A chain is one test."""
        _, feature, _, true, _, _ = self.nodes[key]
        x, passes = float(row[feature]), False
        while self.nodes[key][0] != "LEAF" and self.nodes[key][3] == true:
            mode, _, threshold, _, false, missing = self.nodes[key]
            passes |= getattr(operator, TESTS[mode[7:]])(x, float(np.float32(threshold)))
            passes |= bool(missing and np.isnan(x))
            key = key[0], false
        return feature, *[(key[0], true), key][:: 1 if passes else -1]

    def path(self, key, row):
        is_leaf = self.nodes[key][0] == "LEAF"
        return [key] if is_leaf else [key, *self.path(self.fork(key, row)[1], row)]

    def expected(self, key, row, known):
        """For each coalition, which is a row of `known`."""
        if self.nodes[key][0] == "LEAF":
            return np.tile(self.values[key], (len(known), 1))
        feature, taken, other = self.fork(key, row)
        share = self.covers[taken] / self.covers[key] if self.covers[key] else 0.5
        chance = np.where(known[:, [feature]], 1, share)
        return chance * self.expected(taken, row, known) + (1 - chance) * self.expected(
            other, row, known
        )

    def contributions(self, row):
        count = len(row)
        known = np.array(list(product([False, True], repeat=count)))
        worth = sum(self.expected(root, row, known) for root in self.roots)
        values = []
        for has in known.T:
            weights = [1 / count / comb(count - 1, size) for size in known[~has].sum(axis=1)]
            values.append(weights @ (worth[has] - worth[~has]))
        return np.array([*values, worth[0]]).T


def predictor_of(attributes, dtype, columns, **options):
    model = tree_model("TreeEnsembleRegressor", attributes, dtype)
    shape = model.graph.input[0].type.tensor_type.shape
    shape.dim.add()
    shape.dim.add(dim_value=columns)
    return ortcy.Predictor(model, **options)


def random_case(seed):
    rng = np.random.default_rng(seed)
    dtype, targets = (np.float32, np.float64, np.int64)[seed % 3], (1, 3)[seed % 2]

    def leaf_weights():
        return [(t, rng.normal()) for t in range(targets) if targets == 1 or rng.random() < 0.5]

    attributes = random_forest(rng, leaf_weights, depth=7, columns=6) | {"n_targets": targets}
    # onnxruntime has its own reading of a flag in the middle of a chain.
    for i, mode in enumerate(attributes["nodes_modes"][1:], 1):
        if mode == attributes["nodes_modes"][i - 1] == "BRANCH_EQ":
            attributes["nodes_missing_value_tracks_true"][i] = 0
    return attributes, dtype, awkward_rows(rng, 150, dtype, 6), awkward_rows(rng, 60, dtype, 6)


@pytest.mark.parametrize("seed", range(12))
def test_every_coalition_of_random_forests(seed):
    attributes, dtype, rows, background = random_case(seed)
    predictor, reference = predictor_of(attributes, dtype, 6), Reference(attributes, background)
    values = predictor.contributions(rows, background).reshape(len(rows), -1, 7)
    expected = [reference.contributions(row) for row in rows[:4]]
    np.testing.assert_allclose(values[:4], expected, atol=3e-6)
    sums = predictor.predict(rows).reshape(len(rows), -1)
    np.testing.assert_allclose(values.sum(axis=2), sums, atol=1e-5)
    leaves = [[reference.path(root, row)[-1][1] for root in reference.roots] for row in rows[:30]]
    np.testing.assert_array_equal(predictor.apply(rows[:30]), leaves)


@pytest.mark.parametrize("seed", [0, 1])
def test_bits_depend_on_no_batch_size_thread_or_instruction_set(seed, isa, monkeypatch):
    rng = np.random.default_rng(seed)
    attributes = random_forest(rng, lambda: [(0, rng.normal())], trees=30, depth=8, columns=12)
    attributes["n_targets"] = 1
    dtype = (np.float32, np.float64)[seed]
    rows = awkward_rows(rng, 150, dtype, 12)
    predictor = predictor_of(attributes, dtype, 12, intra_op_num_threads=3)
    parts = [predictor.contributions(part, rows) for part in np.split(rows, [0, 1, 4, 21, 87])]
    monkeypatch.setenv("ORTCY_ISA", "portable")
    whole = predictor_of(attributes, dtype, 12, intra_op_num_threads=1).contributions(rows, rows)
    np.testing.assert_array_equal(np.concatenate(parts), whole)


@pytest.mark.parametrize(("depth", "columns"), [(40, 40), (300, 300), (1000, 5)])
def test_deep_trees(depth, columns):
    """Each branch has a leaf on its true side. The reference integrates each leaf in doubles."""
    rng = np.random.default_rng(depth)
    features, values = np.arange(depth) % columns, rng.normal(size=depth + 1).astype(np.float32)
    cuts = np.float32(
        np.arange(1, depth + 1) / depth / 3 if depth > columns else [2 / depth] * depth
    )
    nodes = []
    for i in range(depth):
        nodes += [
            (0, 2 * i, "LEQ", features[i], cuts[i], 2 * i + 1, 2 * i + 2, 0),
            leaf(0, 2 * i + 1),
        ]
    ids = np.r_[2 * np.arange(depth) + 1, 2 * depth]
    weights = [(0, node, 0, value) for node, value in zip(ids, values, strict=True)]
    attributes = classic_attributes([*nodes, leaf(0, 2 * depth)], weights) | {"n_targets": 1}
    predictor = predictor_of(attributes, np.float32, columns)
    background = rng.random((2000, columns), np.float32)
    background[0] = 1
    ours = predictor.contributions(background[:20], background)

    reached = np.c_[background[:, features] <= cuts, np.ones(len(background), bool)].argmax(axis=1)
    covers = np.cumsum(np.bincount(reached)[::-1])[::-1]
    points, sizes = np.polynomial.legendre.leggauss(columns // 2 + 1)
    t = (points[:, None] + 1) / 2

    def of_leaf(value, shares, passes):
        factors = shares + (passes - shares) * t
        rest = factors.prod(axis=1, keepdims=True) / np.where(factors == 0, 1, factors)
        return value * (passes - shares) * (sizes / 2 @ rest)

    for row, own in zip(background[:2], ours, strict=False):
        shares, passes, expected = np.ones(columns), np.ones(columns), np.zeros(columns)
        for i, feature in enumerate(features):
            is_own, goes_on = np.arange(columns) == feature, covers[i + 1] / covers[i]
            stops = row[feature] <= cuts[i]
            expected += of_leaf(
                values[i],
                shares * np.where(is_own, 1 - goes_on, 1),
                passes * np.where(is_own, stops, 1),
            )
            shares[feature] *= goes_on
            passes[feature] *= not stops
        expected += of_leaf(values[-1], shares, passes)
        np.testing.assert_allclose(own[:-1], expected, atol=1e-5)
    np.testing.assert_allclose(ours.sum(axis=1), values[reached[:20]], atol=1e-5)


def test_trees_that_share_a_node_are_refused():
    nodes = [(0, 0, "LEQ", 0, 0, 1, 2, 0), (0, 1, "LEQ", 1, 0, 2, 3, 0), leaf(0, 2), leaf(0, 3)]
    attributes = classic_attributes(nodes, [(0, 2, 0, 1), (0, 3, 0, 2)]) | {"n_targets": 1}
    rows = np.zeros((1, 2), np.float32)
    with pytest.raises(ortcy.ModelError, match="share a node"):
        predictor_of(attributes, np.float32, 2).contributions(rows, rows)


@pytest.mark.parametrize("members", [[1, 3], [1, 3, 70, *range(100, 140)]])
def test_sets_of_the_newer_operator(members):
    """onnxruntime truncates a value before it looks it up in a large set."""
    attributes = {
        "n_targets": 1,
        "tree_roots": [0],
        "nodes_modes": numpy_helper.from_array(np.array([6], np.uint8)),
        "nodes_splits": numpy_helper.from_array(np.zeros(1, np.float32)),
        "membership_values": numpy_helper.from_array(np.array([*members, np.nan], np.float32)),
        "leaf_weights": numpy_helper.from_array(np.array([5, 1], np.float32)),
        "leaf_targetids": [0, 0],
    }
    lists = {"featureids": 0, "truenodeids": 0, "falsenodeids": 1, "trueleafs": 1, "falseleafs": 1}
    attributes |= {f"nodes_{name}": [value] for name, value in lists.items()}
    predictor = ortcy.Predictor(tree_model("TreeEnsemble", attributes))
    rows = np.float32([*np.arange(-1, 150, 0.5), np.nan])[:, None]
    sums = predictor.predict(rows)
    expected = np.c_[sums - sums.mean(), np.full(len(rows), sums.mean())]
    for count in (10, len(rows)):
        values = predictor.contributions(rows[:count], rows, by_column=False)
        np.testing.assert_allclose(values, expected[:count], atol=1e-6)

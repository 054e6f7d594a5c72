"""Shapley values and interactions of small forests, from the worth of every coalition."""

from itertools import combinations, product
from math import comb

import numpy as np
from tree_models import THRESHOLDS

import ortcy
from ortcy._dtypes import code_of
from ortcy._explain.trees import Players, TreeExplainer, alone
from ortcy._ir.forest import MISSING_GOES_TRUE, MODE_MASK, Forest, Mode

COMPARISONS = [np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal]


class ForestMaker:
    """Collects nodes, children first. Each method gives the link to its node."""

    def __init__(self, targets=1):
        self.targets, self.branches, self.sets, self.leaves = targets, [], [], []

    def leaf(self, weights):
        """`weights` maps targets to values."""
        self.leaves.append(weights)
        return -len(self.leaves)

    def branch(self, feature, mode, threshold, true, false):
        if mode & MODE_MASK >= Mode.MEMBER:
            self.sets.append(sorted(threshold))
            threshold = 0
        self.branches.append((feature, mode, threshold, true, false))
        return len(self.branches) - 1

    def forest(self, roots, dtype=np.float32):
        features, modes, thresholds, true, false = np.reshape(self.branches[::-1], (-1, 5)).T
        # A forest has parents first.
        roots, true, false = (
            np.where(links < 0, links, len(modes) - 1 - links).astype(int)
            for links in (np.array(roots), true, false)
        )
        return Forest(
            roots=roots,
            features=features.astype(int),
            modes=modes.astype(int),
            thresholds=thresholds.astype(np.float32).astype(dtype),
            true_children=true,
            false_children=false,
            set_offsets=np.cumsum([0, *map(len, self.sets[::-1])]),
            members=np.array([x for members in self.sets[::-1] for x in members], dtype),
            leaf_offsets=np.cumsum([0, *map(len, self.leaves)]),
            leaf_targets=np.array([target for leaf in self.leaves for target in leaf], int),
            leaf_weights=np.array([x for leaf in self.leaves for x in leaf.values()], dtype),
            target_count=self.targets,
        )


def random_forest(rng, features, depth, trees, targets=1, dtype=np.float32):
    """It has every kind of test. A third of the trees are symmetric, and some are lone leaves."""
    maker = ForestMaker(targets)

    def test():
        mode = int(rng.integers(8))
        operand = rng.choice(THRESHOLDS)
        if mode >= Mode.MEMBER:
            operand = rng.choice([0, 1, 2, 3, 31, 32, 33, 64], rng.integers(1, 5), replace=False)
        return rng.integers(features), mode | rng.choice([0, MISSING_GOES_TRUE]), operand

    def grow(levels):
        if not levels or (levels[0] is None and rng.random() < 0.15):
            chosen = [t for t in range(targets) if targets == 1 or rng.random() < 0.5]
            return maker.leaf({target: rng.normal() for target in chosen})
        return maker.branch(*(levels[0] or test()), grow(levels[1:]), grow(levels[1:]))

    symmetric = [[test() for _ in range(min(depth, 6))] for _ in range(trees // 3)]
    plans = symmetric + [[None] * depth] * (trees - len(symmetric))
    return maker.forest([grow(levels) for levels in plans], dtype)


def explainer_of(forest, players, dtype=np.float32, threads=1, margins=None, **reference):
    """By default each target is a margin, and each of `players` a column."""

    def open_node(node):
        model = alone(node, code_of(np.dtype(dtype))).SerializeToString()
        session = ortcy.OrtSession(model, intra_op_num_threads=threads)
        return lambda rows: session.run(rows)[0]

    if not isinstance(players, Players):
        players = Players(np.asarray(players), max(players) + 1)
    margins = margins or [(target, 1.0, 0.0) for target in range(forest.target_count)]
    return TreeExplainer(forest, margins, players, open_node, **reference)


def goes_true(forest, branch, rows):
    x, mode = rows[..., forest.features[branch]], forest.modes[branch] & MODE_MASK
    if mode < Mode.MEMBER:
        passes = COMPARISONS[mode](x, forest.thresholds[branch])
    else:
        index = np.count_nonzero(forest.modes[:branch] & MODE_MASK >= Mode.MEMBER)
        members = forest.members[slice(*forest.set_offsets[index : index + 2])]
        passes = np.isin(x if mode == Mode.MEMBER else np.trunc(x), members)
    return passes | (np.isnan(x) & bool(forest.modes[branch] & MISSING_GOES_TRUE))


def expected_sums(forest, chance_of_true):
    """`chance_of_true(branch)` is an array. The result has one more axis, for the targets."""

    def value(link):
        if link < 0:
            entries = slice(*forest.leaf_offsets[~link : ~link + 2])
            weights = forest.leaf_weights[entries].astype(float)
            return np.bincount(forest.leaf_targets[entries], weights, forest.target_count)
        chance = np.asarray(chance_of_true(link), float)[..., None]
        true, false = value(forest.true_children[link]), value(forest.false_children[link])
        return chance * true + (1 - chance) * false

    return sum(map(value, forest.roots))


def predict(forest, rows):
    zeros = np.zeros((*rows.shape[:-1], forest.target_count))
    return zeros + expected_sums(forest, lambda branch: goes_true(forest, branch, rows))


def coalitions(count):
    return np.array(list(product([False, True], repeat=count)))


def interventional_worth(forest, players, row, background):
    """`[coalitions, background rows, targets]`"""
    known = coalitions(max(players) + 1)[:, players]
    return predict(forest, np.where(known[:, None], row, background))


def path_dependent_worth(forest, players, row, covers):
    """`[coalitions, targets]`"""
    known = coalitions(max(players) + 1)[:, players]

    def cover(link):
        if link < 0:
            return covers[~link]
        return cover(forest.true_children[link]) + cover(forest.false_children[link])

    def chance(branch):
        total = cover(branch)
        share = cover(forest.true_children[branch]) / total if total else 0.5
        return np.where(known[:, forest.features[branch]], goes_true(forest, branch, row), share)

    return np.zeros((len(known), 1)) + expected_sums(forest, chance)


def _index(worth, group):
    """The Shapley interaction index of some players. For one, it is the Shapley value."""
    count = len(worth).bit_length() - 1
    known, others = coalitions(count), count - len(group)
    signs = (-1.0) ** (~known[:, group]).sum(axis=1)
    sizes = np.delete(known, group, axis=1).sum(axis=1)
    return np.tensordot(signs / [(others + 1) * comb(others, size) for size in sizes], worth, 1)


def shapley_values(worth):
    """The players, and then the bias, take the place of the coalitions as the last axis."""
    players = range(len(worth).bit_length() - 1)
    return np.stack([*(_index(worth, [player]) for player in players), worth[0]], axis=-1)


def shapley_interactions(worth):
    values = shapley_values(worth)
    size = values.shape[-1]
    matrix = np.zeros((*values.shape, size))
    for first, second in combinations(range(size - 1), 2):
        matrix[..., first, second] = matrix[..., second, first] = _index(worth, [first, second]) / 2
    matrix[..., range(size), range(size)] = values - matrix.sum(axis=-1)
    return matrix

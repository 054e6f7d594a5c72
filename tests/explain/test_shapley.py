"""The kernels against Shapley values from their definition."""

from math import comb

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from shapley_games import (
    ForestMaker,
    explainer_of,
    goes_true,
    interventional_worth,
    path_dependent_worth,
    predict,
    random_forest,
    shapley_interactions,
    shapley_values,
)
from tree_models import awkward_rows

import ortcy
from ortcy._explain.trees import Players
from ortcy._ir.forest import Mode

SEEDS = range(12)


def random_case(seed):
    """In half of the cases, several features belong to one player."""
    rng = np.random.default_rng(seed)
    dtype, targets = (np.float32, np.float64)[seed % 2], (1, 1, 3)[seed % 3]
    players = np.arange(6) if seed % 4 < 2 else rng.permutation([0, 0, 0, 1, 1, 2, 3, 4, 4])
    forest = random_forest(rng, len(players), 6, rng.integers(1, 7), targets, dtype)
    rows, background = (awkward_rows(rng, n, dtype, len(players)) for n in (90, 1 + 13 * seed))
    return rng, forest, players, rows, background


def random_covers(rng, forest):
    return rng.choice([0, 0, 1, 2, 7, 1000.5], forest.leaf_count)


@pytest.mark.parametrize("seed", SEEDS)
def test_path_dependent_values_of_every_coalition(seed):
    rng, forest, players, rows, _ = random_case(seed)
    covers = random_covers(rng, forest)
    explainer = explainer_of(forest, players, rows.dtype, covers=covers)
    values, interactions = explainer.contributions(rows), explainer.interactions(rows)
    for i in (0, 41, 89):
        worth = path_dependent_worth(forest, players, rows[i], covers)
        assert_allclose(values[i], shapley_values(worth), atol=3e-6)
        assert_allclose(interactions[i], shapley_interactions(worth), atol=3e-6)
    assert_allclose(values.sum(axis=-1), predict(forest, rows), atol=1e-5)
    assert_allclose(interactions.sum(axis=-1), values, atol=3e-6)
    assert_array_equal(interactions, interactions.swapaxes(-1, -2))


@pytest.mark.parametrize("seed", SEEDS)
def test_interventional_values_of_every_coalition(seed):
    rng, forest, players, rows, background = random_case(seed)
    weights = rng.normal(size=(len(rows), len(background), forest.target_count))
    explainer = explainer_of(forest, players, rows.dtype, background=background)
    values, interactions = explainer.contributions(rows), explainer.interactions(rows)
    weighted = explainer.weighted(rows, weights)
    for i in (0, 41, 89):
        worth = interventional_worth(forest, players, rows[i], background)
        pairs = shapley_values(worth)
        assert_allclose(values[i], pairs.mean(axis=0), atol=3e-6)
        assert_allclose(weighted[i], (weights[i, ..., None] * pairs[..., :-1]).mean(0), atol=3e-6)
        assert_allclose(interactions[i], shapley_interactions(worth.mean(axis=1)), atol=3e-6)
    assert_allclose(values.sum(axis=-1), predict(forest, rows), atol=1e-5)
    assert_allclose(interactions.sum(axis=-1), values, atol=3e-6)


def test_margins_and_shared_columns():
    rng, forest, players, rows, background = random_case(5)
    margins = [(2, -0.5, 1.0), (2, 0.5, 0.0), (0, 3.0, -2.0)]
    columns = [[0], [0], [1, 3], [3], [0, 1, 4], [4]]
    parts = np.zeros((7, 6))
    parts[6, 5] = 1
    for player, group in enumerate(columns):
        parts[player, group] = 1 / len(group)
    targets, factors, addends = map(np.array, zip(*margins, strict=True))
    plain = explainer_of(forest, players, rows.dtype, background=background)
    sharing = Players(players, 5, columns.__getitem__)
    shared = explainer_of(forest, sharing, rows.dtype, margins=margins, background=background)

    expected = plain.contributions(rows)[:, targets] * factors[:, None] @ parts
    expected[..., -1] += addends
    assert_allclose(shared.contributions(rows), expected, atol=1e-12)
    interactions = shared.interactions(rows)
    assert_allclose(interactions.sum(axis=-1), expected, atol=1e-5)
    pairs = plain.interactions(rows)[:, targets] * factors[:, None, None] * (1 - np.eye(7))
    apart = 1 - np.eye(6)
    assert_allclose(interactions * apart, parts.T @ pairs @ parts * apart, atol=1e-12)
    scales = rng.normal(size=(len(rows), 1, 3))
    weighted = shared.weighted(rows, scales.repeat(len(background), axis=1))
    assert_allclose(weighted, expected[..., :-1] * scales.swapaxes(1, 2), atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bits_depend_on_no_batch_size_thread_or_instruction_set(dtype, isa, monkeypatch):
    """Some paths here are too long for tables."""
    rng = np.random.default_rng(0)
    forest = random_forest(rng, 14, 11, 6, dtype=dtype)
    rows, background = (awkward_rows(rng, count, dtype, 14) for count in (420, 150))
    covers, weights = random_covers(rng, forest), rng.normal(size=(420, 150, 1))

    def answers(threads, parts):
        by_covers = explainer_of(forest, range(14), dtype, threads, covers=covers)
        by_rows = explainer_of(forest, range(14), dtype, threads, background=background)
        calls = [by_covers.contributions, by_covers.interactions, by_rows.contributions]
        return [
            *(np.concatenate([call(rows[part]) for part in parts]) for call in calls),
            np.concatenate([by_rows.interactions(rows[part]) for part in parts[:4]]),
            np.concatenate([by_rows.weighted(rows[part], weights[part]) for part in parts]),
        ]

    split = answers(3, np.split(np.arange(420), [0, 1, 4, 21, 87]))
    monkeypatch.setenv("ORTCY_ISA", "portable")
    whole = answers(1, [range(21), *[range(0)] * 3, range(21, 420)])
    for ours, expected in zip(split, whole, strict=True):
        assert_array_equal(ours, expected)


def chain(rng, depth, columns):
    """Each branch has a leaf on its true side, so that leaf i is at depth i + 1."""
    maker = ForestMaker()
    leaves = [maker.leaf({0: rng.normal()}) for _ in range(depth + 1)]
    link = leaves[-1]
    for i in reversed(range(depth)):
        cut = (i + 1) / depth / 3 if depth > columns else 2 / depth
        link = maker.branch(i % columns, Mode.LEQ, cut, leaves[i], link)
    return maker.forest([link])


def along_chain(passing, failing, columns):
    """`[leaf, column]`: the product of the factors of each column's tests on the leaf's path."""
    depth = len(passing)
    is_tested = np.arange(depth)[:, None] % columns == np.arange(columns)
    before = np.cumprod(np.r_[np.ones((1, columns)), np.where(is_tested, failing[:, None], 1)], 0)
    return before * np.r_[np.where(is_tested, passing[:, None], 1), np.ones((1, columns))]


def follows(forest, row):
    stops = np.array([goes_true(forest, branch, row) for branch in range(forest.leaf_count - 1)])
    return along_chain(stops, ~stops, len(row))


def product_game(values, known, unknown):
    """The Shapley values and interaction indices of a sum of products, integrated in doubles."""
    points, sizes = np.polynomial.legendre.leggauss(known.shape[1] // 2 + 1)
    t = (points[:, None, None] + 1) / 2
    factors = unknown + (known - unknown) * t
    slopes = ((known - unknown) / np.where(factors == 0, 1, factors)).reshape(-1, known.shape[1])
    masses = (sizes[:, None] / 2 * values * factors.prod(axis=-1)).ravel()
    return masses @ slopes, slopes.T * masses @ slopes


@pytest.mark.parametrize(("depth", "columns"), [(14, 14), (70, 70), (200, 200), (1000, 5)])
@pytest.mark.parametrize("kind", ["covers", "background"])
def test_deep_trees(depth, columns, kind):
    rng = np.random.default_rng(depth)
    forest = chain(rng, depth, columns)
    rows = rng.random((24, columns), np.float32)
    rows[[0, -1]] = 1
    if kind == "covers":
        reference = rng.random(depth + 1)
        below = np.cumsum(reference[::-1])[::-1]
        shares = reference[:-1] / below[:-1]
        unknowns = [along_chain(shares, 1 - shares, columns)]
    else:
        reference = rows[-3:]
        unknowns = [follows(forest, row) for row in reference]
    explainer = explainer_of(forest, range(columns), **{kind: reference})
    values, interactions = explainer.contributions(rows)[:, 0], explainer.interactions(rows)[:, 0]
    apart = 1 - np.eye(columns)
    for i in (0, 1):
        known = follows(forest, rows[i])
        games = [product_game(forest.leaf_weights, known, unknown) for unknown in unknowns]
        singles, pairs = (np.mean(part, axis=0) for part in zip(*games, strict=True))
        assert_allclose(values[i, :-1], singles, atol=1e-5)
        assert_allclose(interactions[i, :-1, :-1] * apart, pairs / 2 * apart, atol=1e-5)
        assert_allclose(values[i].sum(), known.prod(axis=1) @ forest.leaf_weights, atol=1e-5)


@pytest.mark.parametrize("kind", ["covers", "background"])
def test_a_large_constant_in_the_leaves_costs_no_precision(kind):
    rng, forest, players, rows, background = random_case(1)
    reference = {kind: background if kind == "background" else random_covers(rng, forest)}
    expected = explainer_of(forest, players, rows.dtype, **reference).contributions(rows)
    forest.leaf_weights[:] += 1e7
    expected[..., -1] += 1e7 * forest.tree_count
    values = explainer_of(forest, players, rows.dtype, **reference).contributions(rows)
    assert_allclose(values, expected, rtol=0, atol=3e-6)


@pytest.mark.parametrize("reference", [{"covers": [1, 1]}, {"background": np.zeros((2, 1))}])
def test_a_forest_without_branches(reference):
    maker = ForestMaker()
    explainer = explainer_of(
        maker.forest([maker.leaf({0: 2}), maker.leaf({0: 3})]), [0], **reference
    )
    rows = np.zeros((9, 1), np.float32)
    assert_array_equal(explainer.contributions(rows), [[[0, 5]]] * 9)
    assert_array_equal(explainer.interactions(rows), [[[[0, 0], [0, 5]]]] * 9)


def test_a_chain_of_equalities_is_one_test():
    maker = ForestMaker()
    member, link = maker.leaf({0: 5}), maker.leaf({0: 1})
    for category in (1, 3, 70):
        link = maker.branch(0, Mode.EQ, category, member, link)
    forest, rows = maker.forest([link]), np.float32([[1], [2], [3], [70], [np.nan]])
    expected = np.c_[[3, -1, 3, 3, -1], [2] * 5]
    for reference in ({"covers": [1, 3]}, {"background": np.array([[3], [0], [4], [np.nan]])}):
        assert_allclose(explainer_of(forest, [0], **reference).contributions(rows)[:, 0], expected)


def test_trees_that_share_a_node_are_refused():
    maker = ForestMaker()
    shared = maker.leaf({0: 1})
    inner = maker.branch(1, Mode.LEQ, 0, shared, maker.leaf({0: 2}))
    forest, rows = maker.forest([maker.branch(0, Mode.LEQ, 0, inner, shared)]), np.zeros((1, 2))
    with pytest.raises(ortcy.ModelError, match="share a node"):
        explainer_of(forest, [0, 1], np.float64, background=rows).contributions(rows)


def test_sizes_past_the_limits_are_refused():
    rng = np.random.default_rng(0)
    forest, rows = chain(rng, 2100, 2100), np.zeros((1, 2100), np.float32)
    assert comb(2100, 2) > 2**21
    with pytest.raises(ortcy.ModelError, match="too many for interactions"):
        explainer_of(forest, range(2100), background=rows).interactions(rows)
    with pytest.raises(ortcy.ModelError, match=r"limit is 2048 MB; pass a sample"):
        explainer_of(forest, range(2100), background=rows.repeat(2000, 0)).contributions(rows)
    with pytest.raises(ortcy.InputError, match="pass a sample"):
        explainer_of(forest, range(2100), background=np.broadcast_to(rows, (10**5, 2100)))
    wide = explainer_of(chain(rng, 2, 2), Players(np.arange(2), 20_000), covers=[1, 1, 1])
    with pytest.raises(ortcy.ModelError, match="values for each row"):
        wide.interactions(rows)

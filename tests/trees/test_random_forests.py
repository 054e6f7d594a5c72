"""Seeded random forests against onnxruntime, over every corner of the rules."""

import numpy as np
import pytest
from onnx import numpy_helper
from stock import IS_X86, stock_session
from tree_models import (
    THRESHOLDS,
    TRANSFORMS,
    accelerated_session,
    assert_same_answers,
    awkward_rows,
    follows_onnxruntime_1_32,
    random_forest,
    tree_model,
)

SEEDS = range(80)


def compare(model, rows, transform, seed):
    expected = stock_session(model).run(None, {"X": rows})
    session = accelerated_session(model)
    atol = 1e-3 if transform == "PROBIT" else 3e-7  # its approximation cancels near 0.5
    try:
        assert_same_answers(session.run(None, {"X": rows}), expected, atol)
        assert_same_answers(session.run(None, {"X": rows[0]}), [a[:1] for a in expected], atol)
    except AssertionError as error:
        raise AssertionError(f"seed {seed}: {error}") from None


def weigher(rng, targets, low=-1.0, density=None):
    density = density or rng.choice([0.3, 0.8, 1])
    return lambda: [(t, rng.uniform(low, 1)) for t in targets if rng.random() < density]


def give_doubles(rng, attributes, weights):
    """Moves the numbers to tensors, and off the grid of floats."""
    for name in ("nodes_values", weights, "base_values"):
        if name in attributes:
            values = np.array(attributes.pop(name), np.float32).astype(float)
            nudged = np.where(rng.random(len(values)) < 0.3, values * (1 + 1e-12), values)
            attributes[f"{name}_as_tensor"] = numpy_helper.from_array(nudged)


@follows_onnxruntime_1_32
def test_regressors(isa):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        targets, dtype = int(rng.choice([1, 1, 2, 5])), [np.float32, np.float64][seed % 2]
        attributes = random_forest(rng, weigher(rng, [*range(targets), 0]))
        transform = rng.choice(TRANSFORMS)
        aggregate = rng.choice(["SUM", "AVERAGE", "MIN", "MAX"])
        attributes.update(n_targets=targets, post_transform=transform, aggregate_function=aggregate)
        if rng.random() < 0.6:
            attributes["base_values"] = rng.uniform(-1, 1, targets).tolist()
        if seed % 4 == 1:
            give_doubles(rng, attributes, "target_weights")
        model = tree_model("TreeEnsembleRegressor", attributes, dtype)
        compare(model, awkward_rows(rng, 300, dtype), transform, seed)


def random_classifier(rng, classes):
    """The attributes, less the forms on which onnxruntime fails or leaves scores unwritten."""
    ids, density = range(classes), None
    transform, bases = rng.choice(TRANSFORMS), rng.choice([0, classes])
    if classes <= 2:
        ids, bases = (
            [[0], [0], [1], [0, 1]][rng.integers(4 if classes == 2 else 1)],
            rng.integers(3),
        )
    if classes == 2 and bases < 2:
        density = 1 if len(ids) == 2 and bases == 1 else None
        transform = "NONE" if transform == "PROBIT" else transform
    draw = weigher(rng, ids, rng.choice([-1, 0]), density)
    weights = draw if classes < 3 else lambda: draw() or [(rng.integers(classes), rng.normal())]
    attributes = random_forest(rng, weights, prefix="class") | {"post_transform": transform}
    if bases:
        attributes["base_values"] = rng.uniform(-1, 1, bases).tolist()
    if classes > 1 and rng.random() < 0.3:
        return attributes | {"classlabels_strings": [f"é{'x' * 20 * i}" for i in range(classes)]}
    return attributes | {"classlabels_int64s": (rng.permutation(classes) * 2**40 - 3).tolist()}


@follows_onnxruntime_1_32
@pytest.mark.parametrize("classes", [1, 2, 3, 11])
def test_classifiers(classes, isa):
    for seed in range({1: 20, 2: 150}.get(classes, 40)):
        rng = np.random.default_rng([classes, seed])
        dtype = [np.float32, np.float64, np.int32, np.int64, np.float32][seed % 5]
        attributes = random_classifier(rng, classes)
        if seed % 10 == 1:
            give_doubles(rng, attributes, "class_weights")
        model = tree_model("TreeEnsembleClassifier", attributes, dtype)
        compare(model, awkward_rows(rng, 300, dtype), attributes["post_transform"], seed)


def random_opset_5(rng, dtype, targets):
    branches, members, roots, leaves = [], [], [], 0
    for _ in range(rng.integers(1, 6)):
        first, count = len(branches), int(rng.integers(1, 12))
        roots.append(first)
        slots = []
        for branch in range(first, first + count):
            branches.append([None, None])
            if slots:
                parent, side = slots.pop(rng.integers(len(slots)))
                branches[parent][side] = (branch, 0)
            slots += [(branch, 0), (branch, 1)]
        for parent, side in slots:
            branches[parent][side] = (leaves, 1)
            leaves += 1
    modes = rng.choice([0, 1, 2, 3, 4, 5, 6, 6, 6], len(branches)).astype(np.uint8)
    for _ in range(np.sum(modes == 6)):
        pools = [[0, 0.5, 1, 2, 3, 30], [-1, 0, 1, 2, 31, 33, 64], range(31)]
        pool = pools[rng.integers(3)]
        members += [*rng.permutation(pool)[: len(pool) - rng.integers(5)], np.nan]
    sides = np.array(branches)
    tensors = {"nodes_splits": rng.choice(THRESHOLDS, len(modes)).astype(np.float32)}
    tensors |= {"leaf_weights": rng.uniform(-1, 1, leaves)}
    tensors |= {"membership_values": np.array(members)} if members else {}
    return {name: numpy_helper.from_array(a.astype(dtype)) for name, a in tensors.items()} | {
        "tree_roots": roots,
        "nodes_modes": numpy_helper.from_array(modes),
        "nodes_featureids": rng.integers(4, size=len(modes)).tolist(),
        "nodes_missing_value_tracks_true": rng.integers(2, size=len(modes)).tolist(),
        "nodes_truenodeids": sides[:, 0, 0].tolist(),
        "nodes_trueleafs": sides[:, 0, 1].tolist(),
        "nodes_falsenodeids": sides[:, 1, 0].tolist(),
        "nodes_falseleafs": sides[:, 1, 1].tolist(),
        "leaf_targetids": rng.integers(targets, size=leaves).tolist(),
        "n_targets": targets,
        "aggregate_function": int(rng.integers(4)),
        "post_transform": int(rng.integers(5)),
    }


@follows_onnxruntime_1_32
def test_opset_5(isa):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        dtype = [np.float32, np.float64][seed % 2]
        attributes = random_opset_5(rng, dtype, int(rng.integers(1, 4)))
        model = tree_model("TreeEnsemble", attributes, dtype)
        rows = awkward_rows(rng, 300, dtype)
        if not IS_X86 and "membership_values" in attributes:
            rows = rows[~np.isnan(rows).any(axis=1)]
        compare(model, rows, TRANSFORMS[attributes["post_transform"]], seed)


@pytest.mark.parametrize("classes", [2, 7])
@pytest.mark.parametrize("transform", ["LOGISTIC", "SOFTMAX"])
def test_bits_depend_on_no_batch_thread_count_or_instruction_set(
    classes, transform, isa, monkeypatch
):
    rng = np.random.default_rng(classes)
    ids = range(classes) if classes > 2 else [0]
    attributes = random_forest(rng, weigher(rng, ids, density=1), trees=70, prefix="class")
    attributes.update(classlabels_int64s=list(range(classes)), post_transform=transform)
    model, rows = tree_model("TreeEnsembleClassifier", attributes), awkward_rows(rng, 2500)
    sessions = [accelerated_session(model, threads) for threads in (1, 3)]
    monkeypatch.setenv("ORTCY_ISA", "portable")
    expected = accelerated_session(model).run(None, {"X": rows})
    cuts = [1, 2, 5, 22, 87, 600, 1113]
    for session in sessions:
        for parts in ([rows], np.split(rows, cuts)):
            answers = zip(*(session.run(None, {"X": part}) for part in parts), strict=True)
            for pieces, wanted in zip(answers, expected, strict=True):
                assert np.concatenate(pieces).tobytes() == wanted.tobytes()

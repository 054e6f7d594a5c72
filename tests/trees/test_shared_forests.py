"""One engine serves the programs for floats and for doubles, and takes each branch exactly."""

import gc
from concurrent.futures import ThreadPoolExecutor

import forest_programs as programs
import numpy as np
import pytest
import scipy.sparse
from onnx import TensorProto

import ortcy
from ortcy._compile.shared import SharedForests
from ortcy._ir.forest import MISSING_GOES_TRUE, Forest, Mode

WIDTH = 3
THRESHOLDS = {
    "apart": [-1e300, -2.7, -1, -1e-35, 0, 0.1, 0.5, 1 / 3, 7, 2**24 + 1, 1e300],
    "in one gap": [0.1, 0.1 + 1e-12, 0.1 + 2e-12, 1.7e9 + 1, 1.7e9 + 2],
    "denormal": [-1e-300, 1e-42, 0.1],
}
MEMBERS = {"floats": [-3, -1, 0, 1, 2, 2.5, 40, 2**24 - 1], "doubles": [0.1, 1, 2**24 + 1, 2**30]}


def stumps(thresholds, members, orders=(Mode.LEQ, Mode.GT)):
    """A tree for each test: orders on column 0, sets on 1, and truncated sets on 2."""
    tests = [(0, mode, value, []) for mode in orders for value in thresholds]
    tests += [(1, mode, value, []) for mode in (Mode.EQ, Mode.NEQ) for value in members]
    sets = [members[:1], members[::2], members[-3:]]
    tests += [(1 + i, Mode.MEMBER + i, 0, chosen) for i in (0, 1) for chosen in sets]
    features, modes, values, sets = zip(*tests, strict=True)
    indices = np.arange(len(tests))
    return Forest(
        roots=indices,
        features=np.array(features),
        modes=np.array(modes) + MISSING_GOES_TRUE * (indices % 2),
        thresholds=np.array(values, float),
        true_children=~(2 * indices),
        false_children=~(2 * indices + 1),
        set_offsets=np.cumsum([0, *(len(chosen) for chosen in sets if chosen)]),
        members=np.concatenate(sets).astype(float),
        leaf_offsets=np.arange(2 * len(tests) + 1),
        leaf_targets=np.zeros(2 * len(tests), int),
        leaf_weights=np.random.default_rng(0).normal(size=2 * len(tests)),
        target_count=1,
    )


def expected_sums(forest, rows):
    sums, sets = np.zeros(len(rows)), iter(np.split(forest.members, forest.set_offsets[1:-1]))
    orders = np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal
    for index, (missing_goes_true, mode) in enumerate(zip(*divmod(forest.modes, 8), strict=True)):
        x = rows[:, forest.features[index]].astype(float)
        if mode < Mode.MEMBER:
            holds = orders[mode](x, forest.thresholds[index])
        else:
            holds = np.isin(x if mode == Mode.MEMBER else np.trunc(x), next(sets))
        holds |= np.isnan(x) & bool(missing_goes_true)
        sums += np.where(holds, *forest.leaf_weights[2 * index : 2 * index + 2])
    return sums[:, None]


def rows_around(values, dtype):
    with np.errstate(over="ignore"):
        values = np.r_[values, np.add(values, 1), np.add(values, -1), np.nan, np.inf, -0.0]
        near = [values, values.astype("f4")]
        near += [np.nextafter(x, x.dtype.type(side)) for x in near for side in ("inf", "-inf")]
        return np.concatenate(near).astype(dtype).repeat(WIDTH).reshape(-1, WIDTH)


def shared_model(forest, dtype, shared):
    return programs.sums_model([forest], dtype, WIDTH, may_narrow=False, shared=shared)


def session_of(model):
    return ortcy.OrtSession(model.SerializeToString())


def stored_names(model):
    return [a.name for a in model.graph.node[0].attribute if a.name.startswith("forest_")]


@pytest.mark.parametrize("orders", [(Mode.LEQ, Mode.GT), (Mode.LT, Mode.GTE), range(Mode.EQ)])
@pytest.mark.parametrize("dtypes", [("f4", "f8"), ("f8", "f4")], ids="-".join)
@pytest.mark.parametrize("members", MEMBERS.values(), ids=list(MEMBERS))
@pytest.mark.parametrize("thresholds", THRESHOLDS.values(), ids=list(THRESHOLDS))
def test_each_program_takes_every_branch_exactly(thresholds, members, dtypes, orders):
    forest, shared = stumps(thresholds, members, orders), SharedForests()
    models = [shared_model(forest, dtype, shared) for dtype in dtypes]
    assert stored_names(models[1]) == ["forest_0_token"]
    models += [shared_model(forest, dtype, None) for dtype in dtypes]
    assert "forest_0_token" not in stored_names(models[2])
    models += [programs.sums_model([forest], dtype, WIDTH) for dtype in dtypes]

    for session, dtype in zip(list(map(session_of, models)), dtypes * 3, strict=True):
        rows = rows_around(thresholds + members, dtype)
        np.testing.assert_array_equal(session.run_1_1(rows), expected_sums(forest, rows))


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("thresholds", THRESHOLDS.values(), ids=list(THRESHOLDS))
def test_a_program_for_floats_rounds_the_doubles_that_it_is_given(thresholds, form):
    forest = stumps(thresholds, MEMBERS["floats"])
    model = shared_model(forest, "f4", SharedForests())
    (types,) = (a for a in model.graph.node[0].attribute if a.name == "input_types")
    types.ints[0] = model.graph.input[0].type.tensor_type.elem_type = TensorProto.DOUBLE
    rows = rows_around([value for value in thresholds if abs(value) < 1e30], "f8")
    rows = rows[~(np.abs(rows[:, 0]) > 1e30)]
    sums = session_of(model).run_1_1(form(rows))
    np.testing.assert_array_equal(sums, expected_sums(forest, rows.astype("f4")))


def test_another_forest_is_stored_anew():
    shared = SharedForests()
    forests = [stumps([threshold], [1]) for threshold in (0.1, 0.2, 0.1)]
    names = [stored_names(shared_model(forest, "f8", shared)) for forest in forests]
    assert ["forest_0_roots" in stored for stored in names] == [True, True, False]


def test_the_engine_lives_as_long_as_any_of_its_programs():
    forest, shared = stumps(THRESHOLDS["apart"], [1]), SharedForests()
    whole, brief = (shared_model(forest, dtype, shared) for dtype in ("f4", "f8"))
    first, copy = session_of(whole), session_of(whole)
    del first
    gc.collect()
    second = session_of(brief)
    del copy
    gc.collect()
    rows = rows_around([0.1], "f8")
    np.testing.assert_array_equal(session_of(brief).run_1_1(rows), expected_sums(forest, rows))
    del second
    gc.collect()
    with pytest.raises(ortcy.ModelError, match="load that one first"):
        session_of(brief)


def test_threads_share_their_forests_at_once():
    def check(threshold):
        forest, shared = stumps([threshold], [1]), SharedForests()
        sessions = [session_of(shared_model(forest, dtype, shared)) for dtype in ("f4", "f8")]
        rows = rows_around([threshold], "f8")
        np.testing.assert_array_equal(sessions[1].run_1_1(rows), expected_sums(forest, rows))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, np.arange(40) / 7))

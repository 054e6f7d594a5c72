"""Direct calls read a matrix where it lies, and answer as the executor and onnxruntime do."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from input_forms import answers_on_both_paths, array_form, frame_form, numbers, pick, sparse_form
from small_models import add, identity, parse, rows, stumps
from stock import stock_session
from tree_models import classic_attributes, leaf, tree_model

from ortcy import InputError, OrtSession, OrtValue
from ortcy._run import convert

same = np.testing.assert_array_equal


def forest_on(columns, dtype="f4", width=None):
    """Three stumps on each of `columns`, with weights whose sums are exact."""
    nodes, weights = [], []
    splits = [(column, threshold) for column in columns for threshold in (-1, 0.1, 31.5)]
    for tree, (column, threshold) in enumerate(splits):
        nodes += [(tree, 0, "LEQ", column, threshold, 1, 2, tree % 2), leaf(tree, 1), leaf(tree, 2)]
        weights += [(tree, 1, 0, 2**tree), (tree, 2, 0, 0)]
    attributes = classic_attributes(nodes, weights) | {"n_targets": 1}
    model = tree_model("TreeEnsembleRegressor", attributes, dtype)
    if width:
        shape = model.graph.input[0].type.tensor_type.shape
        shape.dim.add(dim_param="N")
        shape.dim.add(dim_value=width)
    return model


@pytest.fixture
def in_place(monkeypatch):
    """Fails any conversion of a whole input."""
    monkeypatch.setattr(convert, "to_array", None)
    monkeypatch.setattr(convert, "frame_matrix", None)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "i8"])
def test_any_form_answers_alike_on_both_paths(dtype, threads):
    rng = np.random.default_rng([threads, *dtype.encode()])
    model = forest_on([0, 1, 3, 7], dtype, width=9)
    session = OrtSession(model, intra_op_num_threads=threads)
    real = "f8" if dtype == "f8" else "f4"  # onnxruntime's regressor takes no integers
    stock = stock_session(forest_on([0, 1, 3, 7], real))
    refused = 0
    for _ in range(120):
        count, kind = pick(rng, [1, 1, 2, 9, 70, 1300]), rng.integers(3)
        if kind == 2:
            columns = {f"c{i}": numbers(rng, count, faults=0.05) for i in range(9)}
            given, nulls = frame_form(rng, columns, null_share=pick(rng, [0, 0.2]))
            x = np.stack([np.where(nulls[name], np.nan, c) for name, c in columns.items()], 1)
        else:
            x = numbers(rng, (count, 9), faults=0.5)
            given = (array_form, sparse_form)[kind](rng, x)
        answers = answers_on_both_paths(session, [given])
        with np.errstate(all="ignore"):
            typed = x.astype(dtype)
        holds = np.isinf(typed) == np.isinf(x) if dtype[0] == "f" else typed == x
        if holds.all():
            same(answers[0], stock.run(None, {"X": typed.astype(real)})[0], strict=True)
        else:
            assert answers.startswith("InputError: input 'X'")
            refused += 1
    assert refused < 80


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_frames_are_read_in_place(frame, in_place):
    x = rows(3000).astype("f8")
    x[:, 2] = x[:, 2].round()
    table = frame(
        {"a": x[:, 0], "b": x[:, 1].astype("f4"), "c": x[:, 2].astype("i1"), "d": x[:, 3]}
    )
    expected = stock_session(stumps()).run(None, {"X": x.astype("f4")})[0]
    same(OrtSession(stumps()).run(table)[0], expected)


def test_the_blocks_of_a_pandas_frame_keep_their_order():
    model = forest_on(range(4))
    session, stock = OrtSession(model), stock_session(model)
    table = pd.DataFrame(40 * rows(50), columns=list("abcd"))
    mixed = table.astype({"b": "f8", "d": "f8"})
    for source in (table, mixed):
        for view in (source.iloc[::-2, ::-1], source[list("cadb")], source[list("aabd")]):
            same(session.run(view)[0], stock.run(None, {"X": view.to_numpy("f4")})[0])


@pytest.mark.parametrize("width", [50_000, 400_000])
def test_a_wide_sparse_matrix_stays_sparse(width):
    rng = np.random.default_rng(width)
    used = [0, 17, width // 2, width - 1]
    values = numbers(rng, (4000, 4), "f8")
    parts = values.ravel(), np.tile(used, 4000), np.arange(0, 16001, 4)
    matrix = scipy.sparse.csr_array(parts, shape=(4000, width))
    matrix.eliminate_zeros()
    session = OrtSession(forest_on(used, width=width))
    tracemalloc.start()
    try:
        (answer,) = session.run([matrix])
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()
    same(
        answer,
        stock_session(forest_on(range(4))).run(None, {"X": matrix[:, used].toarray().astype("f4")})[
            0
        ],
    )


def test_a_wide_matrix_in_columns():
    x = np.asfortranarray(numbers(np.random.default_rng(0), (300, 6000), "f8"))
    model = forest_on([1, 5999])
    same(OrtSession(model).run([x])[0], stock_session(model).run(None, {"X": x.astype("f4")})[0])


@pytest.mark.parametrize("model", [stumps(), add()])
@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize(("part", "value"), [("indices", 10**6), ("indices", -1), ("indptr", 99)])
def test_a_sparse_matrix_with_wrong_indices(model, form, part, value):
    matrix = scipy.sparse.csr_array(rows(3)).asformat(form)
    getattr(matrix, part)[1] = value
    with pytest.raises(InputError, match=r"input 'X'.*indptr and indices"):
        OrtSession(model).run([matrix])


@pytest.mark.parametrize("threads", [1, 2])
def test_string_labels_in_a_long_batch(threads):
    model, x = stumps(["x", "Århus", ""]), rows(140_000)
    session = OrtSession(model, intra_op_num_threads=threads)
    expected = stock_session(model).run(None, {"X": x})
    for pair in zip(session.run([x]), expected, strict=True):
        same(*pair, strict=True)
    scores = np.empty_like(expected[1])
    session.bind([x], {"scores": scores})()
    same(scores, expected[1])


def test_a_batch_of_a_fixed_size():
    model, x = stumps(), rows(2000)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 2000
    answer = OrtSession(model, intra_op_num_threads=2).run([x])[0]
    same(answer, stock_session(model).run(None, {"X": x})[0])


def test_a_record_on_the_executor(in_place):
    session = OrtSession(
        parse("""g (float[N, 1] a, double[N] b, int64[N, 1] c, string[N, 1] d, bool e,
          float[N, 2] f)
        => (float[N, 1] A, double[N] B, int64[N, 1] C, string[N, 1] D, bool E, float[N, 2] F)
        { A = Identity(a) B = Identity(b) C = Identity(c) D = Identity(d) E = Identity(e)
          F = Identity(f) }""")
    )
    record = {"a": 0.1, "b": None, "c": 2**62 + 1, "d": "Århus\0", "e": True, "f": [True, None]}
    expected = [np.float32([[0.1]]), [np.nan], [[2**62 + 1]], np.array([["Århus\0"]], object), True]
    for pair in zip(session.run(record), [*expected, np.float32([[1, np.nan]])], strict=True):
        same(*pair, strict=True)


@pytest.mark.parametrize(
    ("dtype", "shape"), [("i8", ["N", 1]), (object, ["N", 1]), ("f4", ["N", 2])]
)
def test_none_is_only_ever_one_missing_float(dtype, shape):
    with pytest.raises(InputError, match=r"input 'X'.*None"):
        OrtSession(identity(dtype, shape)).run({"X": None})


class Unreadable:
    def __array__(self, *arguments, **keywords):
        raise KeyError("gone")


@pytest.mark.filterwarnings("ignore:Exporting an unversioned DLPack")
@pytest.mark.parametrize("model", [stumps(), add()])
def test_a_foreign_error_becomes_an_input_error(model, capfd):
    session = OrtSession(model)
    huge = pl.DataFrame(rows(2)).cast(pl.Int128)
    for value in (huge, huge.to_series(), Unreadable()):
        with pytest.raises(InputError, match=r"input 'X'.*(Int128|KeyError)"):
            session.run([value])
    for wrap in (OrtValue, lambda value: session.bind([value])):
        with pytest.raises(InputError, match="null"):
            wrap(pa.array([1.0, None]))
    assert not capfd.readouterr().err


def test_an_extension_type_is_not_read_as_its_storage():
    months = pd.DataFrame({name: pd.period_range("2020", periods=2, freq="M") for name in "abcd"})
    for frame in (months, months.apply(lambda column: column.dt.to_timestamp())):
        for table in (frame, pa.table(frame)):
            answers_on_both_paths(OrtSession(stumps()), table)

"""A pipeline's many inputs, of numbers and text, reach its kernel directly in any form."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from input_forms import answers_on_both_paths, array_form, frame_form, numbers, pick
from small_models import parse
from stock import stock_session

from ortcy import InputError, OrtSession
from ortcy._load.model import Model
from ortcy._load.options import Options
from ortcy._load.prepare import prepare
from ortcy._run import convert

same = np.testing.assert_array_equal
TOWNS = ["Oslo", "Århus", "", "ab", "abcdefghijklmnop", "a name of more than sixteen bytes"]
# The last ones differ from a town in a single byte, or only in length.
WORDS = np.array([*TOWNS, "unknown", "Oslo ", "OsloOslo", "abcdefgh-jklmnop", "aab", "abb"], object)
TYPES = {"pay": "f4", "town": object, "age": "i8", "born": object, "rate": "f8"}


def pipeline():
    """Its weights are powers of two, so every sum is exact."""
    towns = json.dumps(TOWNS, ensure_ascii=False)
    return parse(f"""g (float[N, 1] pay, string[N, 1] town, int64[N, 1] age, string[N, 1] born,
            double[N, 1] rate) => (float[N, 1] score, float[N, 1] place)
        <float[10, 1] weights = {{1, 2, 4, 8, 16, 32, 64, 128, 2, 4}}, int64[2] flat = {{-1, 6}}> {{
        filled = ai.onnx.ml.Imputer<imputed_value_floats = [0.5], replaced_value_float = nan>(pay)
        hot = ai.onnx.ml.OneHotEncoder<cats_strings = {towns}>(town)
        towns = Reshape(hot, flat)
        years = Cast<to = 1>(age)
        share = Cast<to = 1>(rate)
        place = ai.onnx.ml.LabelEncoder<keys_strings = {towns},
            values_floats = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0], default_float = -1.0>(born)
        features = Concat<axis = 1>(filled, towns, years, share, place)
        score = MatMul(features, weights)
    }}""")


def customers(rng, count):
    return {
        name: rng.choice(WORDS, count) if dtype is object else numbers(rng, count, dtype)
        for name, dtype in TYPES.items()
    }


def stock_answers(columns):
    feeds = {name: np.asarray(columns[name], dtype)[:, None] for name, dtype in TYPES.items()}
    return stock_session(pipeline()).run(None, feeds)


@pytest.fixture(scope="module", params=[1, 2])
def session(request):
    assert Model(prepare(pipeline(), Options()), Options()).has_plan
    return OrtSession(pipeline(), intra_op_num_threads=request.param, log_severity_level=4)


@pytest.fixture
def in_place(monkeypatch):
    """Fails the general conversion, through which the executor reads all but numpy's columns."""
    monkeypatch.setattr(convert, "to_array", None)
    monkeypatch.setattr(convert, "unnested", None)


def test_any_form_answers_alike_on_both_paths(session):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(250):
        count = pick(rng, [1, 1, 2, 9, 70, 1300])
        columns = customers(rng, count) | {n: numbers(rng, count) for n in ("pay", "age", "rate")}
        columns |= {"extra": numbers(rng, count)}
        if rng.random() < 0.15:
            columns[pick(rng, ["pay", "age"])] = numbers(rng, count, "f8", faults=1)
        if rng.random() < 0.05:
            columns[pick(rng, ["pay", "town"])] = columns[pick(rng, ["born", "rate"])]
        columns = {name: columns[name] for name in rng.permutation(list(columns)).tolist()}
        if rng.random() < 0.6:
            given, nulls = frame_form(rng, columns, null_share=pick(rng, [0, 0, 0.3]))
            columns |= {
                n: np.where(nulls[n], np.nan, c) for n, c in columns.items() if nulls[n].any()
            }
        else:
            given = {name: array_form(rng, columns[name][:, None]) for name in TYPES}
        answers = answers_on_both_paths(session, given)
        if isinstance(answers, str):
            assert answers.startswith("InputError: input")
            refused += 1
        else:
            for pair in zip(answers, stock_answers(columns), strict=True):
                same(*pair, strict=True)
    assert 10 < refused < 100


@pytest.mark.parametrize("count", [1, 40, 1500])
def test_frames_are_read_in_place(session, in_place, count):
    rng = np.random.default_rng(count)
    columns = customers(rng, count)
    expected = stock_answers(columns)
    for unused in [0, 0, 0, 12] * 5:
        frame, _ = frame_form(rng, dict.fromkeys(map(str, range(unused)), columns["pay"]) | columns)
        for pair in zip(session.run(frame), expected, strict=True):
            same(*pair)


def test_a_record(session, in_place):
    record = {"rate": 2, "born": "", "age": 41.0, "town": "Århus", "pay": None}
    expected = stock_answers({name: [value] for name, value in record.items()})
    same(session.run(record), expected)
    same(session.run(["place"], record), expected[1:])
    same(session.run(["place", "place"], record), [expected[1]] * 2)


@pytest.mark.parametrize(
    "change",
    [
        {"pay": 1e39},
        {"pay": "1"},
        {"age": 0.5},
        {"age": None},
        {"age": 2**63},
        {"town": None},
        {"town": 3},
        {"born": "\ud800"},
        {"pay": 1e39, "born": 1},
    ],
)
def test_a_bad_record(session, change):
    record = {"pay": 1.0, "town": "Oslo", "age": 41, "born": "", "rate": 2.0} | change
    message = answers_on_both_paths(session, record)
    assert message.startswith(f"InputError: input '{next(iter(change))}'")


def test_inputs_of_unequal_rows(session):
    columns = customers(np.random.default_rng(0), 5)
    message = answers_on_both_paths(session, columns | {"age": columns["age"][:4]})
    assert message.startswith("OrtError")


def test_a_fault_in_the_last_row_of_a_long_batch(session):
    columns = customers(np.random.default_rng(0), 140_000)
    columns["town"][-1] = None
    with pytest.raises(InputError, match=r"input 'town'.*139999"):
        session.run(columns)


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_long_batch_is_not_copied(session, frame):
    columns = customers(np.random.default_rng(0), 300_000)
    columns["pay"] = columns["pay"].astype("f8")
    given = frame(columns)
    tracemalloc.start()
    try:
        answers = session.run(given)
        assert tracemalloc.get_traced_memory()[1] < sum(a.nbytes for a in answers) + 100_000
    finally:
        tracemalloc.stop()
    same(answers, stock_answers(columns))


@pytest.mark.parametrize("count", [3, 40])
def test_many_bound_inputs(count):
    names = [f"x{index}" for index in range(count)]
    inputs = ", ".join(f"float[N, 1] {name}" for name in names)
    model = parse(f"""g ({inputs}) => (float[N, {count}] Y) {{
        all = Concat<axis = 1>({", ".join(names)})
        Y = ai.onnx.ml.Scaler<offset = [1.0], scale = [2.0]>(all) }}""")
    x = numbers(np.random.default_rng(0), (count, 2000, 1), "f4")
    binding = OrtSession(model, intra_op_num_threads=2).bind(list(x))
    x += 1
    same(binding()[0], 2 * (x[..., 0].T - 1))

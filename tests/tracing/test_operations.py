"""Operations on frames, rows, text and dates give pandas' values, or stay in Python."""

import datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import ortcy

pytestmark = pytest.mark.filterwarnings("ignore")


def rows_of(count, seed, floats, integers, texts, pairs, days):
    random = np.random.default_rng(seed)
    choices = {"x": floats, "y": floats, "z": floats, "n": integers, "m": integers}
    frame = pd.DataFrame({name: random.choice(x, count) for name, x in choices.items()})
    for name, values in (("text", texts), ("pair", pairs)):
        frame[name] = [values[i] for i in random.integers(len(values), size=count)]
    frame["day"] = pd.to_datetime(random.choice(days, count), format="ISO8601")
    return frame.set_axis(random.permutation(count))


DAYS = ["2024-02-29T18:30:00", "2021-01-03T00:00:00", "1969-12-31T23:59:59"]
USUAL = rows_of(40, 0, [0.5, 1.5, 2.0, 37.25], [1, 2, 12], ["a", "b", "a b"], ["1/2", "30/4"], DAYS)
RARE = rows_of(
    48,
    1,
    [0.0, -0.0, -0.04, 0.5, 2.0, 1e16, np.nan, np.nan, np.inf],
    [0, 1, 2, -15, 25, 31],
    ["a", "b", "", " İß c", np.nan],
    ["1/2", "7/8", "1/2/3", "5", "1.5/x", np.nan],
    [*DAYS, "NaT"],
)
XYZ = ["x", "y", "z"]
MEDIANS = pd.Series({("a", 1): 2.5, ("a", 2): 3.5, ("b", 1): 4.5})
BY_PAIR, BY_TEXT = MEDIANS.to_dict(), pd.Series({"a": 1.5, "b": 7.0, "a b": 0.0})
NESTED, KINDS = {"a": {"low": 1}, "b": {"low": 2}, "a b": {"low": 5}}, {"a", "c"}
RATES = pd.DataFrame({"kind": ["a", "b"], "rate": [0.5, 4.0]})
IS_IN_MICROSECONDS = USUAL["day"].dtype == "M8[us]"


def step_for(function):
    def as_floats(X):
        return np.asarray(function(X), float).reshape(len(X), -1)

    return FunctionTransformer(as_floats).fit(USUAL)


def of_rows(function, **options):
    return lambda X: X.apply(function, axis=1, **options)


def filled_by_text(X):
    X = X.copy()
    X.loc[X.x.isna(), "x"] = X.loc[X.x.isna(), "text"].map(BY_TEXT).astype(float)
    X.loc[X.y > 1, "y"] = np.sqrt(X.loc[X.y > 1, "y"]).round(1)
    X.loc[X.n > 1, "z"] = X.text[X.n > 1].str.len().astype(float)
    return X[XYZ]


def named_pieces(X):
    pieces = X.pair.str.split("/", expand=True).astype(float)
    pieces.columns = ["high", "low"]
    return pieces.high - pieces.low


def assigned_pieces(X):
    X = X.copy()
    X[["high", "low"]] = X.pair.str.split("/", expand=True).apply(pd.to_numeric, errors="coerce")
    return X[["high", "low"]]


def with_a_key(X):
    X = X.set_index("text")
    X["x"] = X.x * X.n
    return X.reset_index().assign(text=lambda X: X.text == "a")[["text", "x"]]


def scaled(x, factor, offset=0):
    return x * factor + offset


def tens(x):
    return int(x / 10)


def several(row):
    if row.x > 1:
        return pd.Series({"size": row.x * row.n, "count": 1})
    return pd.Series({"size": 0.5, "count": 2})


OPERATIONS = [
    lambda X: X[[*XYZ, "n", "m"]].diff(axis=1),
    lambda X: X[[*XYZ, "n"]].cumsum(axis=1),
    lambda X: pd.concat([X[XYZ].ffill(axis=1), X[XYZ].bfill(axis=1).add_prefix("b")], axis=1),
    lambda X: X[[*XYZ, "n"]].nunique(axis=1),
    lambda X: X[["n", "m"]].dot([3, 2]) % 4,
    lambda X: X[XYZ].dot(pd.Series({"z": 0.1, "x": 0.2, "y": 0.7})) > 1.23,
    lambda X: X[XYZ].sum(axis=1, min_count=2),
    lambda X: X[XYZ].max(axis=1, skipna=False) + X[XYZ].mean(axis=1, skipna=False),
    lambda X: X[XYZ].std(axis=1, ddof=0),
    lambda X: X.x.rsub(1).mul(X.y, fill_value=1).rdiv(2),
    lambda X: X.round({"x": 1, "n": -1})[["x", "y", "n"]] + X.round(0)[["x", "y", "n"]],
    lambda X: X.x.clip(X.y - 1, X.y + X.z),
    lambda X: X.drop(columns="day").replace([np.inf], np.nan).fillna(0)[XYZ],
    lambda X: X.merge(RATES, how="left", left_on="text", right_on="kind", validate="m:1").rate,
    lambda X: pd.cut(X.x.to_numpy(), pd.Series([0, 1, 5]), labels=False),
    with_a_key,
    filled_by_text,
    named_pieces,
    assigned_pieces,
    lambda X: X.pair.str.split("/", expand=True).astype(int)[1],
    lambda X: X.text.str.split().apply(lambda words: len(words[0]) if words else -1),
    lambda X: X.text.astype("string").str.upper().fillna("A").astype(str) == "A",
    lambda X: X.text.astype("string").isna(),
    lambda X: X.text.astype("string").str.strip().map({"a": 1, "b": 2}).astype(float),
    lambda X: X.x.round(1).astype(str).isin(["0.5", "-0.0", "1e+16", "2", "inf"]),
    lambda X: ((X.n // 10 * 10).astype(str) + "s").isin(["0s", "-20s", "10.0s"]),
    lambda X: (X.day.dt.year // 10 * 10).astype(str) == "2020",
    lambda X: X.day.dt.strftime("%a %b %y %j %V %S").isin(
        ["Thu Feb 24 060 09 00", "Sun Jan 21 003 53 00"]
    ),
    lambda X: X.day.dt.to_period("Q").astype(str) == "2024Q1",
    lambda X: X.day.dt.to_period("M").astype(str) == "1969-12",
    lambda X: X.day.dt.ceil("D").dt.day,
    lambda X: pd.to_datetime(pd.DataFrame({"year": 2023, "month": X.m, "day": X.n})).dt.dayofyear,
    *[lambda X: X.day.astype("int64") // 10**9] * IS_IN_MICROSECONDS,
    lambda X: X.x.apply(scaled, args=(2,), offset=1),
    lambda X: (X.x * 3).apply(lambda x: tens(x) if x < 200 else -1),
    of_rows(lambda r: r.isnull().sum() + (1 if r.isnull()["x"] else r.get("w", r.get("y")))),
    of_rows(lambda r: r[["x", "n"]].sum() + r[["y", "m"]].max()),
    of_rows(lambda r: MEDIANS[r.text, r.n] if r.text == "a" and r.n < 3 else r.x),
    of_rows(lambda r: BY_PAIR.get((r.text, r.n), 0) + MEDIANS.get((r.text, r.m), 1)),
    of_rows(lambda r: BY_TEXT.loc[r.text] + NESTED[r.text]["low"]),
    of_rows(lambda r: r.x if r.text in KINDS or r.n in {2, 25} else len(r.pair)),
    of_rows(lambda r: len(r.text.split()) if r.text.split()[-1] == "b" else 0),
    of_rows(lambda r: (r.x + 1, r.n), result_type="expand"),
    of_rows(several),
    of_rows(lambda r: int(r.pair.split("/")[0]) * r.n + float(r.pair[-1])),
    of_rows(lambda r: (r.day - pd.Timestamp("2020-01-01")).total_seconds() + r.day.toordinal()),
    lambda X: X[XYZ].apply(lambda r: sum(r) / len(r) + r.iloc[-1], axis=1),
    lambda X: X.day.apply(lambda day: day.strftime("%a")) == "Thu",
    lambda X: X.day.dt.hour.map(lambda hour: f"h{hour // 6}") == "h3",
    lambda X: X.day.dt.month.astype(str).str.zfill(2) == "02",
    lambda X: X.day.dt.date.isin([datetime.date(1969, 12, 31)]),
    lambda X: X.day.clip(lower=pd.Timestamp("2022-01-01")).dt.year,
    lambda X: X.text.isin(["a", np.nan]) + X.x.isin([0.5, np.nan]) * 2,
    lambda X: X.text.map({"a": 1, np.nan: 5}) + X.x.map({np.nan: 0.5, 2.0: 1.0}).fillna(9),
    lambda X: X.n.replace({1: "one", 2: "two", 12: "many"}) == "two",
    lambda X: (X.n > 1).replace({True: 5, False: 7}).astype(int),
    lambda X: X.n.clip(upper=5).round().astype(str) == "5",
    lambda X: X.x.round().astype("Int64").astype(str) == "2",
    lambda X: X.text.str.cat([X.pair, X.text], sep="_", na_rep="-").isin(["a_1/2_a", "-_5_-"]),
    lambda X: X.pair.str.partition("/")[2] == "2",
    lambda X: X.text.astype("category").cat.set_categories(["b", "a"]).cat.codes,
    lambda X: X[XYZ].any(axis=1) + X[XYZ].all(axis=1) * 2,
    lambda X: X[XYZ].where(X[XYZ] > 1, pd.Series({"z": 1, "x": 2, "y": 3}), axis=1),
]


def outcome(method, rows):
    try:
        return method(rows)
    except (ValueError, TypeError, KeyError, AttributeError, IndexError, OverflowError):
        return None


@pytest.mark.parametrize("function", OPERATIONS)
def test_an_operation_gives_the_values_of_pandas(function, asked):
    step = step_for(function)
    predictor = ortcy.Predictor(step, sample=USUAL, allow_python=False)
    asked.clear()
    for data in (USUAL, USUAL.to_dict("records")):
        np.testing.assert_allclose(predictor.transform(data), step.transform(USUAL), 1e-12)
    assert not asked
    for rows in (*(pd.concat([RARE[i : i + 1], USUAL[:1]]) for i in range(len(RARE))), RARE):
        expected, result = outcome(step.transform, rows), outcome(predictor.transform, rows)
        assert (expected is None) == (result is None), rows
        if expected is not None:
            np.testing.assert_allclose(result, expected, 1e-12, err_msg=str(rows))


def test_records_spell_integers_and_floats_as_pandas_does(asked):
    def decades(X):
        return (X[["n"]] // 10 * 10).astype(str)

    encoder = OneHotEncoder(handle_unknown="ignore")
    model = make_pipeline(FunctionTransformer(decades), encoder, Ridge())
    predictor = ortcy.Predictor(model.fit(USUAL[["n"]], USUAL.x), allow_python=False)
    for numbers in ([12], [12.0], [2, 12]):
        records = [{"n": n} for n in numbers]
        np.testing.assert_allclose(predictor.predict(records), model.predict(pd.DataFrame(records)))
    assert not asked
    for numbers in ([12, None], [12, 2.5]):
        records = [{"n": n} for n in numbers]
        np.testing.assert_allclose(predictor.predict(records), model.predict(pd.DataFrame(records)))


@pytest.mark.parametrize("sparse", [False, True])
def test_a_frame_becomes_the_records_of_a_vectorizer(sparse, asked, tmp_path):
    def as_records(X):
        X = X.assign(route=X.n.astype(str) + "_" + X.m.astype(str), size=X.x.fillna(0) * 2)
        return X[["route", "size", "text", "n"]].to_dict(orient="records")

    model = make_pipeline(FunctionTransformer(as_records), DictVectorizer(sparse=sparse), Ridge())
    predictor = ortcy.Predictor(model.fit(USUAL, USUAL.y), sample=USUAL, allow_python=False)
    predictor.save(tmp_path / "model.onnx")
    for each in (predictor, ortcy.Predictor(tmp_path / "model.onnx")):
        for rows in (USUAL, RARE[RARE.x < np.inf]):
            np.testing.assert_allclose(each.predict(rows), model.predict(rows), 1e-9)
    assert not asked


def test_a_part_of_dates_is_spelled_without_a_sample(asked):
    def months(X):
        return X.day.dt.month.astype(str).to_frame()

    encoder, days = OneHotEncoder(handle_unknown="ignore"), USUAL[["day"]]
    model = make_pipeline(FunctionTransformer(months), encoder, Ridge()).fit(days, USUAL.x)
    predictor = ortcy.Predictor(model, allow_python=False)
    np.testing.assert_allclose(predictor.predict(days), model.predict(days))
    assert not asked
    np.testing.assert_allclose(predictor.predict(RARE[["day"]]), model.predict(RARE[["day"]]))


def test_a_gap_in_a_row_that_is_left_out_still_makes_floats():
    def spells_some(X):
        X = X.assign(month=X.day.dt.month)
        X.loc[X.n > 1, "text"] = X.loc[X.n > 1, "month"].astype(str)
        return X.text == "2"

    step, rows = step_for(spells_some), USUAL.assign(day=USUAL.day.where(USUAL.n > 1))
    predictor = ortcy.Predictor(step, sample=USUAL, allow_python=False)
    np.testing.assert_array_equal(predictor.transform(rows), step.transform(rows))


def test_the_later_steps_show_which_columns_a_frame_skips():
    def cleaned(X):
        return X.replace([np.inf], np.nan).fillna(0).round(1)

    encoder, rows = (
        make_column_transformer((OneHotEncoder(), ["text"]), remainder="passthrough"),
        USUAL[["x", "text"]],
    )
    model = make_pipeline(FunctionTransformer(cleaned), encoder, Ridge()).fit(rows, USUAL.y)
    predictor = ortcy.Predictor(model, allow_python=False)
    np.testing.assert_allclose(predictor.predict(rows.to_dict("records")), model.predict(rows))


@pytest.mark.skipif(not IS_IN_MICROSECONDS, reason="pandas counts nanoseconds")
def test_a_date_in_another_unit_is_counted_by_the_library():
    step = step_for(lambda X: pd.to_datetime(X.day).astype("int64") // 10**6)
    predictor = ortcy.Predictor(step, sample=USUAL, allow_python=False)
    records = USUAL.astype({"day": "M8[s]"}).to_dict("records")
    np.testing.assert_array_equal(
        predictor.transform(records), step.transform(pd.DataFrame(records))
    )


def sums_the_selected_rows(X):
    X = X.copy()
    X.loc[X.x > 1, "x"] = X.loc[X.x > 1, "y"].sum()
    return X.x


def maps_the_selected_texts(X):
    X = X.copy()
    X.loc[X.x > 1, "x"] = X.loc[X.x > 1, "text"].apply(len)
    return X.x


def fills_the_selected_rows_from_all(X):
    X = X.copy()
    X.loc[X.x > 1, "x"] = X.loc[X.x > 1, "y"].add(X.z)
    return X.x


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda X: X[XYZ].diff(), "over the rows"),
        (lambda X: X.x.cumsum(), "over the rows"),
        (lambda X: X[XYZ].ffill(), "over the rows"),
        (lambda X: X.x * X.text.nunique(), "over the rows"),
        (lambda X: X.x.dot(X.y) + X.x, "a frame by a vector"),
        (lambda X: X.reset_index()["index"], "the index of the batch"),
        (lambda X: X.assign(x=X.set_index(X.index).x).x, "an index of its own"),
        (lambda X: (X.set_index("n").x + X.y).to_numpy(), "different indexes"),
        (lambda X: X.set_index("n")[["x"]].join(X.set_index("n")[["y"]]), "repeat rows"),
        (lambda X: X.x[X.x > 1].round(), "Selection"),
        (maps_the_selected_texts, "cast them"),
        (lambda X: X.x + len(X.to_dict("list")["x"]), "a dict of the batch"),
        (lambda X: X.x + X[XYZ].to_dict("records")[0]["x"], "the records of the batch"),
        (sums_the_selected_rows, "some rows"),
        (fills_the_selected_rows_from_all, "some rows"),
        (lambda X: X.pair.str.split("/", expand=True).astype(float).max(axis=1), "how many"),
        (lambda X: X.text.map({"a": 1}).fillna(0).astype(str) == "1", "as the batch decides"),
        (lambda X: (X.n // X.m).astype(str) == "1", "as the batch decides"),
        (lambda X: X.text.astype("string").str.len(), "nullable"),
        (lambda X: pd.to_numeric(X.text.astype("string"), errors="coerce").isna(), "nullable"),
        (lambda X: pd.to_datetime(X.pair, dayfirst=True, errors="coerce").isna(), "pass `format`"),
        (lambda X: X.day.astype("datetime64[ns]").astype("int64"), "another unit"),
        (of_rows(lambda r: r.name), "a whole row"),
        (of_rows(lambda r: pd.Series({"a" if r.x > 1 else "b": r.y})), "several shapes"),
        (lambda X: X[XYZ].apply(lambda r: r[0], axis=1, raw=True), "further arguments"),
    ],
)
def test_code_that_stays_in_python(function, reason):
    with pytest.raises(ortcy.ModelError, match=reason):
        ortcy.Predictor(step_for(function), sample=USUAL, allow_python=False)

"""Reductions along a row, `eval`, nullable numbers and functions of a row agree with pandas."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import ortcy

pytestmark = pytest.mark.filterwarnings("ignore")

XYZ, NM = ["x", "y", "z"], ["n", "m"]
RATES, NAMES, COUNTS = {"a": 0.5, "b": 2, " B ": np.nan}, {1: "one", 2: "two"}, {"a": 1, "b": 2}


def random_frame(seed, rows, is_rare):
    rng = np.random.default_rng(seed)
    numbers = [1.0, 2.0, 0.3, 7.26, *([np.nan, np.nan, 0.0, -3.0, np.inf, -np.inf] * is_rare)]
    texts = np.array(["a", "b", " B ", "a_1", *(["", "İß", "nan", np.nan] * is_rare)], object)
    days = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9**8, rows), "s"))
    return pd.DataFrame(
        {
            **{name: rng.choice(numbers, rows) for name in XYZ},
            **{name: rng.integers(-3 if is_rare else 1, 5, rows) for name in NM},
            "flag": rng.random(rows) < 0.5,
            "text": pd.Series(rng.choice(texts, rows)),
            "digits": pd.Series(rng.choice(np.array(["1", "-20", "007", np.nan], object), rows)),
            "start": days.mask(rng.random(rows) < 0.1 * is_rare),
            "end": days.to_numpy()[::-1],
        }
    ).set_axis(rng.permutation(rows))


USUAL, RARE = random_frame(0, 40, False), random_frame(1, 60, True)


def of_rows(function, columns=USUAL.columns):
    names = list(columns)
    return lambda X: X[names].apply(function, axis=1)


def numeric(function):
    return FunctionTransformer(lambda X: np.asarray(function(X), float).reshape(len(X), -1))


def encoded(function):
    step = FunctionTransformer(lambda X: function(X).to_frame("key"))
    return make_pipeline(step, OneHotEncoder(handle_unknown="ignore", sparse_output=False))


def assert_agrees(model, asked, can_save=True, folder=None):
    """The usual rows need no library. A rare one has its answer or its error, even in a file."""
    predictor = ortcy.Predictor(model.fit(USUAL), sample=USUAL, allow_python=False)
    asked.clear()
    for data in (USUAL, USUAL.to_dict("records")):
        np.testing.assert_allclose(predictor.transform(data), model.transform(USUAL), 1e-12, 1e-15)
    assert not asked
    predictors = [predictor, ortcy.Predictor(model, allow_python=False)]
    if can_save:
        predictor.save(folder / "model.onnx")
        predictors.append(ortcy.Predictor(folder / "model.onnx"))
    for rows in (RARE, *(RARE[i : i + 1] for i in range(len(RARE)))):
        try:
            expected = model.transform(rows)
        except Exception:
            expected = None
        for index, each in enumerate(predictors):
            try:
                result = each.transform(rows)
            except Exception:
                assert expected is None or index == 2
            else:
                assert expected is not None
                np.testing.assert_allclose(result, expected, 1e-12, 1e-15)


def in_place(X):
    X = X.copy()
    X.eval("ratio = x / (n + 9)", inplace=True, engine="python")
    return X.ratio


def floored(X):
    logs = np.log(X[XYZ].to_numpy())
    logs[logs < 0] = 0
    return logs


def by_dtypes(X):
    return X[XYZ].assign(is_big=X.x > 1).pipe(lambda X: X[X.dtypes[X.dtypes != "bool"].index])


def filled_bins(X):
    bins = pd.cut(X.x, [0, 1, 5], labels=["low", "high"])
    return bins.cat.add_categories("other").fillna("other").cat.codes


@pytest.mark.parametrize(
    "function",
    [
        lambda X: X[XYZ].median(axis=1),
        lambda X: X[XYZ + NM].median(axis="columns"),
        lambda X: np.c_[X[XYZ].prod(axis=1), X[NM].prod(axis=1), np.prod(X[XYZ].values, axis=1)],
        lambda X: np.c_[X[XYZ].var(axis=1), X[XYZ].values.var(axis=1), X[XYZ].std(axis=1)],
        lambda X: X[XYZ].agg("mean", axis=1),
        lambda X: X[XYZ + NM].aggregate(["sum", "median", "min", "std"], axis=1),
        lambda X: X[NM].agg(["max", "sum"], axis=1)["sum"] // 2,
        lambda X: np.c_[np.isclose(X.x, X.y), np.isclose(X.x, 0.29, atol=0.02)],
        lambda X: X.x.round().clip(-9, 9).astype("Int64").astype(float),
        lambda X: X.n.where(X.flag).astype("Int8").fillna(7).astype(int),
        lambda X: X.x.astype("Float64").isna(),
        lambda X: 10 ** np.log1p(X.x),
        lambda X: np.log(X.x).pipe(lambda x: x.where(x > 0.5, 0.5)),
        lambda X: np.log(X.x).pipe(lambda x: np.where(x >= X.y, x, X.y)),
        lambda X: np.c_[np.searchsorted([0, 1, 1, 2], X.x), np.searchsorted([1, 1], X.x, "right")],
        lambda X: X.text.map(lambda text: COUNTS.get(text, 0)),
        in_place,
        floored,
        by_dtypes,
        filled_bins,
        of_rows(lambda r: RATES.get(r.text, r.x)),
        of_rows(lambda r: COUNTS[r.text] if r.text in COUNTS else -1),  # noqa: SIM401
        of_rows(lambda r: int(r.x / 2) + float(r.n)),
        of_rows(lambda r: r.x**-1.2 + 0.99**r.n),
        of_rows(lambda r: round(r.x * r.y, 1)),
        of_rows(lambda r: (r.end - r.start).days if r.end > r.start else r.start.weekday()),
        lambda X: X.start.apply(lambda date: date.hour + date.month),
    ],
)
def test_numbers(function, asked, tmp_path):
    assert_agrees(numeric(function), asked, folder=tmp_path)


@pytest.mark.parametrize(
    "function",
    [
        lambda X: X[XYZ + NM].idxmax(axis=1),
        lambda X: X[XYZ].idxmin(axis=1),
        lambda X: X[NM].astype(str).agg("-".join, axis=1),
        lambda X: X[["text", "digits"]].fillna("?").apply("_".join, axis=1),
        of_rows(lambda r: f"{r.text}_{r['n']}"),
        of_rows(lambda r: f"{r.flag}{r.text}" if r.x > 1 else f"{r.text}"),
        of_rows(lambda r: "{0}/{n}/{0}".format(r.text, n=r.n)),  # noqa: UP032
        of_rows(lambda r: str(r.n) + "-".join([r.text, "x"])),
        of_rows(lambda r: NAMES.get(r.n, "many")),
    ],
)
def test_texts_that_become_tables(function, asked, tmp_path):
    assert_agrees(encoded(function), asked, folder=tmp_path)


@pytest.mark.parametrize(
    "function",
    [
        lambda r: f"{r.n:03d} {r.x:.1f} {r.text.strip().lower()}",
        lambda r: f"{r.text[:1]}{r.y}",
        lambda r: "{:+}{}".format(r.n, r.text.upper()),  # noqa: UP032
        lambda r: "gap" if pd.isna(r.text) else "in" if "_" in r.text else r.text[0],
        lambda r: "yes" if r.text.startswith(("a", " ")) and r.x > 1 else "no",
    ],
)
def test_texts_that_the_reader_computes(function, asked):
    assert_agrees(encoded(of_rows(function)), asked, can_save=False)


def test_nullable_numbers_are_handed_on(asked):
    def nullable(X):
        return pd.DataFrame(
            {"a": X.digits.astype("Int64"), "b": X.x.clip(-9, 9).astype("Float64").fillna(0)}
        )

    model = make_pipeline(FunctionTransformer(nullable), SimpleImputer(add_indicator=True))
    assert_agrees(model, asked, can_save=False)


@pytest.mark.parametrize("columns", [["n", "x"], ["n", "x", "text"], ["n", "x", "flag"]])
def test_the_other_columns_decide_how_an_integer_is_spelled(columns):
    model = encoded(of_rows(lambda r: f"{r.n}_{r.x}", columns)).fit(USUAL)
    for predictor in (ortcy.Predictor(model), ortcy.Predictor(model, sample=USUAL)):
        for rows in (USUAL, RARE):
            for data in (rows, rows.to_dict("records")):
                np.testing.assert_array_equal(predictor.transform(data), model.transform(rows))


def random_expression(rng, depth):
    if not depth:
        return rng.choice(["x", "`y`", "n", "m"])
    a, b = random_expression(rng, depth - 1), random_expression(rng, rng.integers(depth))
    forms = ["{} + {}", "{} - {} * 2", "({}) * ({})", "({}) / ({})", "-({}) + abs({})"]
    return rng.choice([*forms, "({}) ** 2 - {} / 0.3"]).format(a, b)


@pytest.mark.parametrize("seed", range(12))
def test_random_expressions_for_eval(seed, asked, tmp_path):
    rng = np.random.default_rng(seed)
    a, b = random_expression(rng, 2), random_expression(rng, 2)
    code = f"a = {a}\n b = 0 < a <= {b} | ~flag & n != 2\n x = n % 3"
    step = numeric(lambda X: X.eval(code, engine="python")[["a", "b", "x"]])
    assert_agrees(step, asked, folder=tmp_path)


def reason_for(function):
    step = FunctionTransformer(lambda X: function(X).to_frame("key")).fit(USUAL)
    (report,) = ortcy.Predictor(step, sample=USUAL).explain()
    return report.reason


def label(row):
    return f"{row.text}_"


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda X: X.eval("x - x.mean()", engine="python"), "more than arithmetic"),
        (lambda X: X.eval("n in m", engine="python"), "more than arithmetic"),
        (lambda X: X.x - X[XYZ].agg("mean")["x"], "over the rows"),
        (lambda X: X[XYZ].agg("skew", axis=1), "names of reductions"),
        (lambda X: X.n.astype("Int64") // 0, "a column of Int64"),
        (lambda X: pd.Series(X.n.astype("Int64").to_numpy()), "nullable"),
        (lambda X: np.tan(X.x).pipe(lambda x: x.where(x > 0.5, 0.0)), "only to rounding"),
        (lambda X: np.tan(X.x) > 0, "only to rounding"),
        (of_rows(lambda r: f"{r.n}_{r.x}", ["n", "x"]), "a row that has no text"),
        (of_rows(lambda r: f"{r.n + 1}"), "a number that it has computed"),
        (of_rows(lambda r: f"{r.text}_".upper()), "more with the text"),
        (of_rows(lambda r: f"{len(f'{r.text}')}_"), "more with the text"),
        (of_rows(lambda r: f"{max('b', f'{r.text}')}_"), "more with the text"),
        (of_rows(lambda r: f"{r.text}" == "a"), "more with the text"),
        (of_rows(lambda r: label(r)[:2]), "more with the text"),
        (of_rows(lambda r: r.n**r.m), "power of a single integer"),
    ],
)
def test_code_that_stays_in_python(function, reason):
    assert reason in reason_for(function)


def test_eval_stays_in_python_beside_numexpr(monkeypatch):
    monkeypatch.setitem(sys.modules, "numexpr", np)
    assert "numexpr" in reason_for(lambda X: X.eval("x / 3"))


def test_a_replacement_in_all_columns_needs_no_sample():
    def cleaned(X):
        X = X.replace({"a_1": "a"})
        return X.assign(text=X.text.map(COUNTS))

    rows = USUAL[["text", "x"]]
    model = make_pipeline(FunctionTransformer(cleaned), SimpleImputer()).fit(rows)
    result = ortcy.Predictor(model, allow_python=False).transform(rows.to_dict("records"))
    np.testing.assert_allclose(result, model.transform(rows))


class Blend(ClassifierMixin, BaseEstimator):
    def __init__(self, parts, cut=None):
        self.parts, self.cut = parts, cut

    def fit(self, X, y):
        self.fitted_, self.classes_ = [part.fit(X, y) for part in self.parts], np.unique(y)
        return self

    def predict_proba(self, X):
        return np.average([x.predict_proba(X) for x in self.fitted_], axis=0, weights=[1, 1, 1])

    def predict(self, X):
        if self.cut:
            return (self.predict_proba(X)[:, 1] >= self.cut).astype(int)
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@pytest.mark.parametrize("cut", [None, 0.3])
@pytest.mark.parametrize("has_ties", [False, True])
def test_a_blend_leaves_its_ties_to_the_library(cut, has_ties, asked):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 3)), rng.integers(2, size=400)
    forests = [RandomForestClassifier(10, random_state=seed) for seed in range(3)]
    model = Blend(forests if has_ties else [*forests[1:], LogisticRegression()], cut)
    predictor = ortcy.Predictor(model.fit(X[:100], y[:100]), allow_python=False)
    asked.clear()
    labels = [predictor.predict(row[None]).item() for row in X[100:]]
    assert labels == model.predict(X[100:]).tolist()
    assert bool(asked) == has_ties

"""Traced code gives what numpy and pandas give, also for values that break careless arithmetic."""

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import FunctionTransformer

import ortcy
from ortcy._ir.description import MISSING_TEXT

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
RNG = np.random.default_rng(0)
ROWS = 48
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, 0.5, -2.5, 1e-30, 3.0]
FRAME = pd.DataFrame(
    {
        "a": RNG.permutation(np.r_[SPECIAL, RNG.normal(0, 4, ROWS - 8)]),
        "b": RNG.permutation(np.r_[SPECIAL, RNG.normal(0, 4, ROWS - 8).round(1)]),
        "narrow": RNG.permutation(np.r_[SPECIAL, RNG.normal(0, 4, ROWS - 8)]).astype(np.float32),
        "n": RNG.integers(-9, 9, ROWS),
        "small": RNG.integers(-9, 9, ROWS).astype(np.int8),
        "flag": RNG.random(ROWS) < 0.5,
        "text": pd.Series(RNG.choice(np.array(["x", "y", "z", np.nan], object), ROWS)),
    }
).set_axis(RNG.permutation(ROWS) + 5)
MATRIX = FRAME[["a", "b", "n"]].to_numpy()


def compiled(function, data):
    step = FunctionTransformer(function).fit(data)
    return ortcy.Predictor(step, sample=data, allow_python=False, intra_op_num_threads=1)


def assert_compiles_to_the_same(function, data, rtol=0.0):
    """The session has no library to fall back on, so every answer is the program's own."""
    predictor = compiled(function, data)
    is_frame = hasattr(data, "columns")
    feeds = {}
    for x in predictor.session.get_inputs():
        values = data.to_numpy() if is_frame and x.name == "X" else data
        if x.name != "X":
            values = data[[x.name]].to_numpy() if is_frame else data[:, [int(x.name[1:])]]
        is_text = x.type == "tensor(string)"
        feeds[x.name] = (
            np.where(pd.isna(values), MISSING_TEXT, values) if is_text else values.astype(float)
        )
    expected = np.asarray(function(data), float)
    np.testing.assert_allclose(predictor.session.run(None, feeds)[0], expected, rtol, 0)
    np.testing.assert_allclose(predictor.transform(data), expected, rtol, 0)


def arithmetic(X):
    return pd.DataFrame(
        {
            "ratio": X.a / X["b"],
            "square": X.a**2 - X.n**3,
            "narrow": X.narrow * 0.1 + X.small,
            "widened": X.narrow * X.n,
            "integers": 1 / (-X.small * (X.small // 3)),
            "floor": X.n // 4 + X.n % -3,
            "either": X.flag + (X.a > 0),
            "logic": (X.flag ^ (X.b <= X.a)) | ~(X.n != 3) & X.narrow.between(-1, 2.5),
            "largest": np.maximum(X.a, X.b),
            "least": np.fmin(X.a, X.b),
            "rounded": X.a.round(2) + np.trunc(X.b) + np.sign(X.a) + np.ceil(X.b),
            "root": np.sqrt(X.a.abs()),
            "cast": X.a.clip(-5, 5).fillna(1).astype(int),
            "truth": X.a.astype(bool),
        }
    )


def choices(X):
    return pd.DataFrame(
        {
            "where": np.where(X.a > X.b, X.n, 0.5),
            "select": np.select([X.a < 0, X.b < 0], [X.a, X.b], -1.0),
            "kept": X.n.where(X.flag),
            "masked": X.a.mask(X.a.isna(), X.b),
            "clipped": X.n.clip(upper=2.5),
            "replaced": X.a.replace([np.inf, -np.inf], np.nan),
            "among": X.n.isin([1, 2.0, -3]),
            "mapped": X.n.map({1: 10, 2: 0.5}),
            "finite": np.nan_to_num(X.a, nan=-1.0),
            "total": X[["a", "b"]].sum(axis=1),
            "mean": X[["a", "b"]].mean(axis="columns"),
            "top": X[["a", "b", "n"]].max(axis=1),
            "gaps": X[["a", "b", "narrow"]].isna().sum(axis=1),
            "any": (X[["a", "b"]] > 0).any(axis=1),
        },
        index=X.index,
    )


def texts(X):
    size = np.where(X.n > 0, "large", "small")
    X = X.assign(size=size, filled=X.text.fillna("none"))
    return pd.DataFrame(
        {
            "is_x": X.text == "x",
            "is_not_y": X.text != "y",
            "among": X.text.isin(["y", "z", "w"]),
            "mapped": X.text.map({"x": 1, "z": 7}),
            "lacks": X.text.isna(),
            "filled": X["filled"].map({"none": 1.5, "x": 2}).fillna(0),
            "size": X["size"] == "large",
            "kept": X.text.where(X.text.isin(["x", "y"]), "other") == "other",
        }
    )


def categories(X):
    bands = pd.cut(X.a, [-4, 0, 3, np.inf], labels=["low", "middle", "high"]).astype(str)
    dummies = pd.get_dummies(X[["n", "text"]].apply(lambda column: column))
    return pd.DataFrame(
        {
            "band": bands.map({"low": 1, "middle": 2, "high": 3, "nan": 4}),
            "lacks": bands.isna(),
            "code": pd.cut(X.n, [-3, 0, 4], labels=False, include_lowest=True),
            "left": pd.cut(X.b, (0, 0.5, 3), right=False, labels=False),
            "number": X[["a"]].apply(pd.to_numeric, errors="coerce")["a"],
            "n": dummies.reindex(columns=["n"], fill_value=0)["n"],
        }
    )


def with_share(X, of):
    return X.assign(share=lambda frame: frame[of] / frame["n"])


def editing(X):
    X = X.drop(columns=["text"]).rename(columns={"a": "b", "b": "a"}).pipe(with_share, of="a")
    X.loc[X.a < 0, "a"] = X.b
    X.loc[X.flag, "new"] = 1.0
    X[["p", "q"]] = X[["a", "n"]].div(X.b, axis=0)
    X["one"], X["n"] = 1, X.pop("small") * 2
    X["n"] += 1
    if "narrow" in X:
        del X["narrow"]
    X.columns = [f"{name}_" for name in X.columns]
    return pd.concat([X.iloc[:, ::-1], (X.loc[:, "a_"] - 1).rename("last")], axis=1)


def on_arrays(X):
    X = np.array(X, dtype=float)
    X[np.isnan(X)] = 2
    X[:, 0] = X[:, 1] * 3
    X[:, 1] *= 2
    X -= [1, 2, 3]
    first = np.stack([X[:, 0], X[:, :2].sum(axis=1), X.min(axis=1)], axis=1)
    second = np.c_[X[:, -1], np.clip(X, -1, [1, 2, 3])]
    return np.hstack([first, second, X[:, 2].reshape(-1, 1), X[:, [0]] / X[:, 1][:, None]])


def approximations(X):
    X = X[["a", "b"]]
    return np.hstack([f(X) for f in (np.log1p, np.exp, np.tanh, np.cbrt, lambda x: x**1.5)])


@pytest.mark.parametrize("function", [arithmetic, choices, texts, categories, editing])
def test_frames(function):
    assert_compiles_to_the_same(lambda X: function(X).astype(float), FRAME)


def test_arrays():
    assert_compiles_to_the_same(on_arrays, MATRIX)


def test_functions_that_round():
    assert_compiles_to_the_same(approximations, FRAME, rtol=1e-13)


def evaluate(X, tree):
    if isinstance(tree, str):
        return X[tree]
    if not isinstance(tree, tuple):
        return tree
    name, a, b = tree[0], evaluate(X, tree[1]), evaluate(X, tree[2])
    if name == "where":
        return np.where(a > 0, a, b) * X["small"]
    if name == "maximum":
        return np.maximum(a, b)
    if name == "less":
        return (a < b).astype(np.int8)
    return a + b if name == "+" else a - b if name == "-" else a * b if name == "*" else a / b


def random_tree(rng, depth):
    if not depth:
        return str(rng.choice(["a", "b", "narrow", "n", "small"]))
    name = str(rng.choice(["+", "-", "*", "/", "where", "maximum", "less"]))
    other = (
        random_tree(rng, rng.integers(depth)) if rng.random() < 0.7 else [2, 0.25][rng.integers(2)]
    )
    return name, random_tree(rng, depth - 1), other


@pytest.mark.parametrize("seed", range(2))
def test_random_expressions(seed):
    rng = np.random.default_rng(seed)
    trees = tuple(random_tree(rng, rng.integers(1, 4)) for _ in range(12))

    def function(X):
        return np.column_stack([evaluate(X, tree).astype(float) for tree in trees])

    data = FRAME.assign(small=FRAME.small // 3)
    assert_compiles_to_the_same(function, data)
    # These overflow, and so the library answers.
    large = data.assign(small=FRAME.small * 14, n=FRAME.n * 2**59)
    np.testing.assert_array_equal(compiled(function, data).transform(large), function(large))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "float32", "bool"])
def test_each_dtype_of_a_batch_has_its_own_arithmetic(dtype):
    def function(X):
        return (X[:, :1] + X[:, 1:]) * X[:, :1] / 3

    predictor = ortcy.Predictor(FunctionTransformer(function).fit(np.ones((2, 2))))
    for values in ([[1, 1], [2, 0]], [[100, 120], [2**30 + 1, 5], [2**61, 7]]):
        batch = np.array(values).astype(dtype)
        np.testing.assert_array_equal(predictor.transform(batch), function(batch))


@pytest.mark.parametrize("values", [(True, True), (2**40, 2**40), (1.5, None), (3, 4)])
def test_records_keep_their_types_without_a_sample(values):
    def function(X):
        return ((X.a + X.b) * X.a / 1).to_frame("c")

    predictor = ortcy.Predictor(FunctionTransformer(function).fit(FRAME[["a", "b"]]))
    record = dict(zip("ab", values, strict=True))
    frame = pd.DataFrame([{k: np.nan if x is None else x for k, x in record.items()}])
    assert predictor.explain()[0].compiled
    np.testing.assert_array_equal(predictor.transform(record), function(frame))


def test_pipe_hands_on_other_functions():
    def flagged(frame, measure):
        return frame[["a"]].assign(flag=(measure(frame.n) == 1) * 1.0)

    assert_compiles_to_the_same(lambda X: X.pipe(flagged, np.abs), FRAME)


def test_clip_keeps_the_sign_of_a_zero():
    frame = pd.DataFrame({"a": [-0.0, 0.0, -1.0], "b": [2.0, -0.0, 9.0]})
    assert_compiles_to_the_same(lambda X: 1 / X.clip(lower=0), frame)
    assert_compiles_to_the_same(lambda X: 1 / X.clip(upper=0), frame)


@pytest.mark.parametrize(
    "function", [lambda X: X.a.map({1: 5.0}).to_frame(), lambda X: X.replace(1, 5) * 1.0]
)
def test_true_in_a_record_is_not_looked_up_as_one(function):
    predictor = ortcy.Predictor(FunctionTransformer(function).fit(FRAME[["a", "b"]]))
    assert predictor.explain()[0].compiled
    for value in (3, True, 1):
        records = [{"a": value, "b": 2}]
        np.testing.assert_array_equal(predictor.transform(records), function(pd.DataFrame(records)))

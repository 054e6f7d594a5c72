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
            "finite": np.nan_to_num(X.a.to_numpy(), nan=-1.0),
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
    if name == "branch":
        return a.apply(lambda x: 1 if x > 1 else 0 if x > -1 else x) * b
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
    name = str(rng.choice(["+", "-", "*", "/", "where", "maximum", "less", "branch"]))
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


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_floats_are_divided_with_numpys_bits(dtype):
    rng = np.random.default_rng(0)
    divisors = rng.choice([0.1, -0.3, 2.5, 7, -24, np.pi], 500)
    multiples = divisors * rng.integers(-999, 999, 500)  # whose remainders are tiny, or nearly all
    x = np.r_[multiples, rng.normal(0, 99, 496), 0.0, -0.0, -1e-30, np.nan]
    data = np.c_[x, np.tile(divisors, 2)].astype(dtype)

    def function(X):
        a, b = X[:, :1], X[:, 1:]
        return np.hstack([a // b, a % b, 1 / (a % b), a % 3, a // -2])

    assert_compiles_to_the_same(function, data)


def test_angles():
    def function(X):
        a, b = X[:, :1], X[:, 1:2]
        inverses = np.arctan(a), np.arcsin(b / 5), np.arccos(b / 5)
        return np.hstack([np.arctan2(a, b), np.arctan2(a, a), np.hypot(a, b), *inverses])

    assert_compiles_to_the_same(function, np.r_[MATRIX, [[0, -0.0, 0], [-0.0, 5, 0]]], rtol=1e-14)


TEXT_STEPS = [
    lambda x: x.str.lower(),
    lambda x: x.str.title().str.strip(),
    lambda x: x.str.upper().str.capitalize().str.swapcase(),
    lambda x: x.str.rstrip("a. ").str.removeprefix("A"),
    lambda x: x.str.replace(".", "-").str.replace(r"[\s_]+|^a", "", regex=True),
    lambda x: x.str.replace(r"(\d)", r"<\1>", regex=True),
    lambda x: x.str.extract(r"(\w+)\W", expand=False),
    lambda x: x.str.split().str[0],
    lambda x: x.str.split(".").str.get(-1),
    lambda x: x.str.split(r"[-_]+", n=1).str[-1],
    lambda x: x.str[1:4],
    lambda x: x.str.zfill(4),
    lambda x: x.fillna("?"),
    lambda x: x.where(x != "", "empty").replace("a", "b"),
    lambda x: x.map(lambda text: text[::-1], na_action="ignore"),
]
TEXT_ENDS = [
    lambda x: x.str.len(),
    lambda x: x.str.count(r"\w"),
    lambda x: x.str.count("[A-Z]") + x.str.findall(r"\d+").str.len(),
    lambda x: x.str.contains(r"\ba|B$", na=False),
    lambda x: x.str.contains("A.", case=False, regex=False, na=True),
    lambda x: x.str.startswith(("a", "1"), na=False),
    lambda x: x.fillna("").str.isalpha() * 1 + x.fillna("").str.istitle() * 2,
    lambda x: x.isin(["a", "A", ""]) * 1 + x.isna() * 2,
    lambda x: pd.to_numeric(x, errors="coerce"),
]


def random_texts(rng, count):
    letters = list("aaAB11.. _-") * 6 + list("\n\tßİé٣")
    texts = ["".join(rng.choice(letters, rng.integers(7))) for _ in range(count)]
    return [np.nan if rng.random() < 0.1 else text for text in texts]


@pytest.mark.parametrize("dtype", [None, object])
def test_random_functions_of_unseen_text(dtype, asked):
    rng = np.random.default_rng(0)
    first = [*TEXT_STEPS, *TEXT_STEPS]
    chains = tuple(
        (step, TEXT_STEPS[rng.integers(len(TEXT_STEPS))], TEXT_ENDS[index % len(TEXT_ENDS)])
        for index, step in enumerate(first)
    )

    def function(X, chains):
        return np.column_stack([c(b(a(X["text"]))).astype(float) for a, b, c in chains])

    sample, rows = (pd.DataFrame({"text": random_texts(rng, n)}, dtype=dtype) for n in (40, 400))
    step = FunctionTransformer(function, kw_args={"chains": chains}).fit(sample)
    predictor = ortcy.Predictor(step, sample=sample, allow_python=False)
    expected = function(rows, chains)
    for row in np.flatnonzero(rows.text.notna())[:20]:
        np.testing.assert_array_equal(predictor.transform(rows[row : row + 1])[0], expected[row])
    np.testing.assert_array_equal(predictor.transform(rows), expected)
    assert not asked


DATE_STEPS = [
    lambda x, X: x,
    lambda x, X: x + pd.Timedelta(days=40, microseconds=1),
    lambda x, X: x.dt.normalize() - pd.to_timedelta(X.n, unit="D"),
    lambda x, X: x.dt.floor("h").fillna(X.end),
    lambda x, X: x.where(X.n > 0, pd.Timestamp("2000-02-29")),
]
DATE_ENDS = [
    lambda x, X: x.dt.year * 10_000 + x.dt.month * 100 + x.dt.day,
    lambda x, X: x.dt.day_of_year // 7 + x.dt.weekday % 5 + x.dt.is_month_end,
    lambda x, X: x.dt.hour + x.dt.minute / 60 + x.dt.second,
    lambda x, X: (x - X.end).dt.days + (X.end - x).abs().dt.seconds,
    lambda x, X: (X.end - x).dt.total_seconds(),
    lambda x, X: (x - X.end) / pd.Timedelta(hours=7),
    lambda x, X: (x < X.end) * 1 + (x != X.end) * 2 + (x >= pd.Timestamp(1970, 1, 1)) * 4,
    lambda x, X: x.dt.month_name().isin(["May", "June"]) * 1 + x.isna() * 2,
]


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_random_functions_of_dates(unit, asked):
    rng = np.random.default_rng(0)
    chains = tuple((step, end) for step in DATE_STEPS for end in DATE_ENDS if rng.random() < 0.4)

    def dates():
        moments = rng.integers(-(2**51), 2**51, ROWS).astype("M8[us]").astype(f"M8[{unit}]")
        return pd.Series(moments, FRAME.index).mask(rng.random(ROWS) < 0.15)

    def function(X, chains):
        return np.column_stack([end(step(X.start, X), X).astype(float) for step, end in chains])

    rows = FRAME[["n"]].assign(start=dates(), end=dates())
    step = FunctionTransformer(function, kw_args={"chains": chains}).fit(rows)
    predictor = ortcy.Predictor(step, sample=rows[:4], allow_python=False)
    np.testing.assert_array_equal(predictor.transform(rows), function(rows, chains))
    assert not asked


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

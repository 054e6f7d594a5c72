"""Validation, logging, settings and helpers around the data compile, unless they could matter.

The traced functions need Python's own `assert`, hence PYTEST_DONT_REWRITE.
"""

import enum
import functools
import itertools
import json
import logging
import math
import operator
import random
import sys
import time
import warnings
from collections import OrderedDict, defaultdict
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    PowerTransformer,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils.validation import check_array

import ortcy

pytestmark = pytest.mark.filterwarnings("ignore")

log = logging.getLogger("ortcy.tests.features")
needs_3_11 = pytest.mark.skipif(sys.version_info < (3, 11), reason="the bytecode shows no call")


def frame(seed, rows=40):
    rng = np.random.default_rng(seed)
    numbers = {name: rng.uniform(1, 9, rows).round(1) for name in "ab"}
    return pd.DataFrame(
        numbers | {"n": rng.integers(1, 6, rows), "t": rng.choice(["x", "y"], rows)}
    )


USUAL, AB = frame(0), ["a", "b"]
TENTHS, CENTERS = {x / 10 for x in range(100)}, np.array([[1.0, 2.0], [5.0, 5.5], [8.0, 3.0]])


def as_floats(function):
    def floats(X):
        return np.asarray(function(X), float).reshape(len(X), -1)

    return FunctionTransformer(floats)


def compiled(step, **options):
    return ortcy.Predictor(step.fit(USUAL), allow_python=False, **options)


def reason_for(step):
    (report,) = ortcy.Predictor(step.fit(USUAL), sample=USUAL).explain()
    assert not report.compiled
    return report.reason


class SchemaError(Exception):
    pass


def raising(is_bad):
    """Returns a function that raises if an expression of X is true."""
    source = f"def check(X):\n if {is_bad}:\n  raise SchemaError(X.a.head())\n return X.a * 2"
    exec(source, space := dict(globals()))
    return space["check"]


@pytest.mark.parametrize(
    ("is_bad", "value"),
    [
        ("X.a.isna().any()", np.nan),
        ("X[AB].isna().any().any()", np.nan),
        ("X[AB].isna().any(axis=None)", np.nan),
        ("X[AB].isnull().values.any()", np.nan),
        ("X[AB].isna().any(axis=1).any()", np.nan),
        ("X[AB].isna().sum().sum() > 0", np.nan),
        ("X.a.isna().sum()", np.nan),
        ("not np.isfinite(X[AB].to_numpy()).all()", np.inf),
        ("not np.all(X[AB] > 0)", 0),
        ("np.any(X.a < 0) or X.empty or len(X) == 0 or not len(X)", -1),
        ("(X.b < 0).any() | (X.a < 0).any()", -1),
        ("np.count_nonzero(X.a > 100) != 0", 101),
        ("not X.a.between(0, 10).all()", 11),
        ("X.a.min() < 0", -1),
        ("not X[X.a < 0].empty", -1),
        ("len(X.loc[X.a < 0]) > 0", -1),
        pytest.param("set(X.a.dropna().unique()) - TENTHS", 0.05, marks=needs_3_11),
        pytest.param("not set(X.a).issubset(TENTHS)", np.nan, marks=needs_3_11),
        ("not X[AB].max().max() <= 10", 11),
        ("np.max(X[AB].values) > 10", 11),
        pytest.param("int((X.a < 0).sum()) > 0", -1, marks=needs_3_11),
        pytest.param("bool((X.a < 0).any())", -1, marks=needs_3_11),
    ],
)
def test_a_check_of_the_data_leaves_only_bad_batches_to_the_library(is_bad, value, asked, tmp_path):
    step, rows = as_floats(raising(is_bad)), frame(1)
    predictor = compiled(step, sample=USUAL)
    predictor.save(tmp_path / "model.onnx")
    both = predictor, ortcy.Predictor(tmp_path / "model.onnx")
    for each in both:
        np.testing.assert_array_equal(each.transform(rows), step.transform(rows))
    assert not asked
    rows.loc[17, "a"] = value
    for each in both:
        with pytest.raises(ortcy.InputError, match="checks its data"):
            each.transform(rows)


def warns_and_repairs(X):
    if (X.a < 0).any():
        log.warning("%d negative values", (X.a < 0).sum())
        X = X.assign(a=X.a - X.a.min())
    return X.a


def test_the_library_runs_a_branch_that_warns(caplog):
    step, rows = as_floats(warns_and_repairs), frame(1)
    predictor = compiled(step)
    predictor.transform(rows)
    rows.loc[3, "a"] = -2
    caplog.clear()
    answers = predictor.transform(rows)
    assert caplog.messages == ["1 negative values"]
    np.testing.assert_array_equal(answers, step.transform(rows))


def timed(function):
    @functools.wraps(function)
    def wrapper(*arguments, **options):
        start = time.perf_counter()
        result = function(*arguments, **options)
        log.debug(f"{function.__name__} took {(time.perf_counter() - start) * 1000:.1f} ms")
        return result

    return wrapper


@timed
def logs(X):
    log.info("%d rows of %s, mean %f", len(X), X.shape, X.a.mean())
    log.debug(f"{len(X):,} rows of {X.shape}, " + f"{X.a.isna().sum() / len(X):.0%} missing")
    log.debug("%d by %d" % X.shape, extra={"rows": len(X)})  # noqa: UP031
    log.debug("{} rows".format(X.shape[0]))  # noqa: UP032
    for name in AB:
        logging.getLogger("ortcy.tests.other").log(logging.INFO, f"{name}: {X[name].max()}")
        if (X[name] > 5).any():
            log.debug("%d are large", (X[name] > 5).sum())
    log.debug("%s", X[AB].isna().sum().to_dict())
    if log.isEnabledFor(logging.DEBUG):
        log.debug(X.head())
    return X.a + 1


def test_a_logger_loses_no_record(caplog, asked):
    predictor = compiled(as_floats(logs))
    np.testing.assert_array_equal(predictor.transform(USUAL).ravel(), USUAL.a + 1)
    assert not asked
    with caplog.at_level(logging.INFO, log.name):
        predictor.transform(USUAL[:7])
        assert caplog.messages[-1].startswith("7 rows of (7, 4)")
        assert "INFO is enabled" in reason_for(as_floats(logs))
    asked.clear()
    predictor.transform(USUAL)
    assert not asked


def parsed(text):
    log.debug("parsing %s", text)
    try:
        if text == "z":
            log.warning("cannot parse %s", text)
            raise ValueError(text)
        return len(json.loads(f'["{text}"]')[0])
    except ValueError:
        return -1


def test_a_function_of_values_loses_no_record(caplog, asked):
    predictor = compiled(as_floats(lambda X: X.t.map(parsed)), sample=USUAL)
    predictor.transform(USUAL)
    assert not asked
    caplog.clear()
    for _ in range(2):
        assert predictor.transform(USUAL[:1].assign(t="z")).item() == -1
    assert caplog.messages == ["cannot parse z"] * 2
    with caplog.at_level(logging.DEBUG, log.name):
        predictor.transform(USUAL[:1])
    assert caplog.messages[-1] == f"parsing {USUAL.t[0]}"


class Letter(str, enum.Enum):
    X = "x"
    Y = "y"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 3


class Noisy(enum.Enum):
    ONE = 1

    def draw(self):
        return random.random() * 0


class Bounds(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Rule:
    column: str
    limit: float

    @property
    def doubled(self):
        return self.limit * 2


class Scale:
    def __init__(self, factor):
        self._factor, self.calls = factor, 0

    def __call__(self, x):
        return self._times(x)

    def _times(self, x):
        return x * self._factor

    def debug(self, seen):
        seen.append(1)

    def counted(self, x):
        self.calls += 1
        return x


BOUNDS, RULE, SCALE = Bounds(2, 7), Rule("a", 3), Scale(3)
RULES, WEIGHTS = [RULE, Rule("b", 2)], MappingProxyType({"x": 2.0, "y": 5.0})
FEATURES = {"sum": lambda X: X.a + X.b, "root": lambda X: np.sqrt(X.a)}


def asserts(X):
    assert isinstance(X, pd.DataFrame | pd.Series), f"got {type(X).__name__}"
    assert (X.n > 0).all() and len(X.a) == len(X), "no count"
    assert pd.api.types.is_float_dtype(X.a) and np.issubdtype(X.a.dtype, np.floating)
    assert X.a.dtype.kind == "f" and not isinstance(X.a.dtype, pd.CategoricalDtype)
    return X.a


def raises_again(X):
    try:
        return X.a / X.b
    except KeyError as error:
        log.exception("failed")
        raise SchemaError(error.args) from error
    finally:
        log.debug("done")


def quiet(X):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.log(X.a)


def collects(X):
    parts, groups = OrderedDict(), defaultdict(list)
    for function, name in itertools.chain(zip([np.sin, np.round], AB, strict=True)):
        parts[function.__name__] = function(X[name])
        groups[len(name)].append(X[name])
    return pd.DataFrame(parts).assign(total=functools.reduce(operator.add, groups[1]))


def unpacks(X):
    a, b = X[AB].to_numpy().T
    result = np.empty((len(X), 2))
    result[:, 0], result[:, 1] = a / b, np.full_like(a, 2.5)
    return result


def masked(X):
    a, b, both = X.a.to_numpy(), X.b.to_numpy(), X[AB].to_numpy(copy=True)
    ratio, is_large = np.zeros(len(X)), b > 4
    ratio[is_large] = a[is_large] / b[is_large]
    both[both[:, 0] > 5, 1] *= -1
    return np.c_[both, ratio]


def numbers(X):
    return X[["a", "b", "n"]].to_numpy()


@pytest.mark.parametrize(
    "function",
    [
        asserts,
        raises_again,
        quiet,
        collects,
        unpacks,
        masked,
        lambda X: np.linalg.norm(X[AB].values[:, None, :] - CENTERS[None], axis=2),
        lambda X: np.sqrt(((CENTERS - X[AB].values[:, np.newaxis]) ** 2).sum(axis=-1)),
        lambda X: cdist(X[AB], CENTERS) + cdist(X[AB].values, CENTERS, "cityblock"),
        lambda X: rbf_kernel(X[AB], CENTERS) + rbf_kernel(X[["a", "n"]].values, CENTERS, gamma=0.1),
        lambda X: np.c_[np.eye(6)[X.n.values], np.outer(X.a, [1, 2]), CENTERS[X.n.values % 3]],
        lambda X: CENTERS[1] @ np.array([X.a, X.b]) + np.percentile(numbers(X), 30, axis=1),
        lambda X: X[[name for name in X if X[name].dtype.kind in "iuf"]],
        lambda X: X.a * Level.HIGH + (X.t == Letter.X.value) + X.n.isin(list(Level)),
        lambda X: X.a.clip(*BOUNDS) + BOUNDS.low + X.t.map(WEIGHTS),
        lambda X: sum(X[rule.column] > rule.doubled for rule in RULES),
        lambda X: X.assign(**{name: f(X) for name, f in FEATURES.items()}).drop(columns="t"),
        lambda X: SCALE(X.a) * getattr(SCALE, "other", 2) * math.hypot(3, 4),
        lambda X: X.a.map(lambda x: x if x > RULE.limit else SCALE(x)),
        lambda X: X.t.map(lambda x: len(x * RULES[1].limit) + Letter(x).name.count("X")),
        lambda X: np.logical_or.reduce([X.a > 5, X.b > 5]) + np.maximum.reduce([X.a, X.b]),
        lambda X: np.hstack([np.sort(numbers(X)), np.diff(numbers(X)), numbers(X).cumsum(axis=1)]),
        lambda X: np.c_[np.ptp(numbers(X), axis=1), np.argmin(numbers(X), axis=1)],
        lambda X: np.std(numbers(X), axis=1, ddof=1) + np.var([X.a, X.b], axis=0),
        lambda X: (
            np.delete(numbers(X), [0], axis=1) + np.count_nonzero(numbers(X) > 4, axis=1)[:, None]
        ),
        lambda X: np.polyval([0.5, -2.0, 1.0], X.a.values),
        lambda X: special.softmax(numbers(X), axis=1),
        lambda X: check_array(X[AB], dtype=[np.float64, np.float32], ensure_2d=True),
    ],
)
def test_code_that_compiles(function, asked):
    step = as_floats(function)
    predictor = compiled(step, sample=USUAL)
    for rows in (frame(1), frame(2, 1)):
        for data in (rows, rows.to_dict("records")):
            np.testing.assert_allclose(
                predictor.transform(data), step.transform(rows), 1e-12, 1e-14
            )
    assert not asked


def repairs_silently(X):
    if X.a.isna().any():
        X = X.assign(a=X.a.fillna(0))
    return X.a


def keeps_the_message(X):
    message = f"{len(X)}"
    log.debug(message)
    return X.a * len(message)


def names_the_message(X):
    log.debug(message := f"{len(X)}")
    return X.a * len(message)


def passes_the_message_on(X):
    seen = []
    log.debug(seen.append(f"{X.shape}"))
    return X.a * len(seen[0])


def logs_and_keeps_in_turn(X):
    seen, count = [], len(X)
    for write in (seen.append, log.debug):
        write(f"{count}")
    return X.a * len(seen[0])


def does_more_than_log(X):
    names = list(AB)
    if (X.a < 0).any():
        log.debug(names.pop())
    return X[names]


def logs_elsewhere(X):
    seen = []
    if (X.a < 0).any():
        SCALE.debug(seen)
    return X.a * len(seen)


def shifts_through_a_third_axis(X):
    array = np.array(X[AB])
    cube = array[:, None]
    cube -= 1
    return array


def swallows_some_errors(X):
    for _ in AB:
        try:
            return X.a.astype(int)
        except ValueError:
            if X is None:
                raise
    return X.b


def makes_warnings_errors(X):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return X.a


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (repairs_silently, "any over the rows"),
        (raising("not (X.a > 0).any()"), "any over the rows"),
        (raising("(X.a < 0).sum() > 5"), "sum over the rows"),
        (raising("X.a.isna().mean() > 0.5"), "mean over the rows"),
        (raising("len(X) > 1000"), "length of the batch"),
        (lambda X: X.a * (X.a < 0).any(), "any over the rows"),
        (lambda X: X.a * int((X.a < 0).sum()), "sum over the rows"),
        (lambda X: X.a * float(X.a.max()), "max over the rows"),
        (lambda X: X.a * len(f"{len(X)}"), "length of the batch"),
        (lambda X: X.a * len(str(X.a.mean())), "mean over the rows"),
        (does_more_than_log, "any over the rows"),
        (logs_elsewhere, "any over the rows"),
        (lambda X: X.a * len(X[X.a > 2]), "picks some rows"),
        (lambda X: X.a * len(set(X.t)), "values"),
        (lambda X: X.a * X.a.values[X.a.values > 0].sum(), "picks some rows"),
        (shifts_through_a_third_axis, "three dimensions"),
        (lambda X: cdist(X[AB], X[AB]).min(axis=1), "between the rows"),
        (lambda X: rbf_kernel(X[AB]).mean(axis=1), "fixed points"),
        (lambda X: rbf_kernel(X[AB], CENTERS + 1e9), "rounding spoils"),
        (lambda X: rbf_kernel(X[AB], CENTERS) > 0.5, "round"),
        (lambda X: np.outer(X.a, X.b).sum(axis=1), "with one another"),
        (lambda X: X.a - np.percentile(X.a, 50), "over the rows"),
        (lambda X: X.a * USUAL.index.equals(X.index), "`equals`"),
        (keeps_the_message, "length of the batch"),
        (names_the_message, "length of the batch"),
        (passes_the_message_on, "length of the batch"),
        (logs_and_keeps_in_turn, "length of the batch"),
        (lambda X: log.warning("hello") or X.a, "WARNING is enabled"),
        (lambda X: log.setLevel(0) or X.a, "looks into a logger"),
        (lambda X: X.a + (time.time() - time.time()) * 0, "module time"),
        (lambda X: time.sleep(0) or X.a, "module time"),
        (lambda X: warnings.warn("hello", stacklevel=1) or X.a, "warnings.warn"),
        (lambda X: warnings.simplefilter("ignore") or X.a, "what warnings do"),
        (makes_warnings_errors, "what warnings do"),
        (swallows_some_errors, "`try`"),
        (lambda X: X.t == Letter.X, "member of an Enum"),
        (lambda X: X.a + Noisy.ONE.draw(), "`Noisy`"),
        (lambda X: SCALE.counted(X.a), "sets the attribute `calls`"),
        (lambda X: X.a * (type(X.a.max()).__name__ == "float64"), "`type`"),
        (lambda X: X.a * len(X.__class__.__name__), "`__class__`"),
        (lambda X: operator.attrgetter("a")(X), "operator.attrgetter"),
        (lambda X: np.cumsum(X.a.values), "over the rows"),
        (lambda X: np.sort(numbers(X), axis=0), "over the rows"),
        (lambda X: np.diff(numbers(X), axis=0, prepend=0), "does not support"),
        (lambda X: np.squeeze(X[["a"]].values), "squeezes the rows"),
        (lambda X: special.softmax(numbers(X)), "over the rows"),
        (lambda X: np.unique(X.a, return_inverse=True)[1], "numpy's unique"),
        (lambda X: np.maximum.reduce(numbers(X)) + numbers(X), "over the rows"),
    ],
)
def test_code_that_stays_in_python(function, reason):
    assert reason in reason_for(as_floats(function))


@pytest.mark.parametrize("change", ["list", "dict", "object", "attribute"])
def test_a_helper_that_changes_is_noticed(change, monkeypatch):
    rules, features, scale = list(RULES), dict(FEATURES), Scale(2)
    step = as_floats(lambda X: scale(features["sum"](X)) * rules[0].limit * getattr(scale, "by", 1))
    predictor = compiled(step)
    before = predictor.transform(USUAL)
    if change == "list":
        rules.reverse()
    elif change == "dict":
        features["sum"] = FEATURES["root"]
    else:
        setattr(scale, "_factor" if change == "object" else "by", 5)
    np.testing.assert_array_equal(predictor.transform(USUAL), step.transform(USUAL))
    assert (predictor.transform(USUAL) != before).any()


class Base(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.feature_names_in_, self.n_features_in_ = X.columns.to_numpy(), X.shape[1]
        self.logger, self.scale_ = log, Scale(2)
        self.names_, self.calls_ = list(AB), 0
        self.scalers_ = [kind().fit(X[AB]) for kind in (StandardScaler, MinMaxScaler, RobustScaler)]
        self.pipeline_ = make_pipeline(StandardScaler(), Ridge()).fit(X[AB], X.n)
        self.power_, self.pca_ = PowerTransformer().fit(X[AB]), PCA(1).fit(X[AB])
        return self


class Named(OneToOneFeatureMixin, Base):
    def transform(self, X):
        self.logger.debug(f"{self.__class__.__name__} or {type(self).__name__} got {len(X)} rows")
        result = self.scale_(X[self.get_feature_names_out()[:2]])
        self.names_ = list(result.columns)
        return result * len(self.__class__.__name__ + type(self).__name__)


class Holds(Base):
    def transform(self, X):
        parts = [scaler.inverse_transform(X[AB]) for scaler in self.scalers_]
        parts += [
            self.power_.inverse_transform(X[AB] / 9),
            self.pca_.inverse_transform(X[["a"]].values),
        ]
        if self.pipeline_ and isinstance(self.pipeline_[-1], Ridge):
            scaled = self.pipeline_.named_steps["standardscaler"].transform(X[AB])
            parts.append(scaled * self.pipeline_[-1].alpha * (1 + len(self.get_params())))
        return np.hstack(parts)


class CountsCalls(Base):
    def transform(self, X):
        self.calls_ += 1
        return X[AB]


class ChangesWhatItHasSet(Base):
    def transform(self, X):
        self.names_ = names = ["a", "b"]
        names.append("n")
        return X[self.names_]


@pytest.mark.parametrize("kind", [Named, Holds])
def test_classes_that_compile(kind, asked):
    step, rows = kind(), frame(3)
    np.testing.assert_allclose(compiled(step).transform(rows), step.transform(rows), 1e-10)
    assert not asked


@pytest.mark.parametrize(
    ("kind", "reason"),
    [(CountsCalls, "sets the attribute `calls_`"), (ChangesWhatItHasSet, "changes `names_`")],
)
def test_classes_that_stay_in_python(kind, reason):
    assert reason in reason_for(kind())


class Unrecorded(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.is_fitted_ = True
        return self

    def transform(self, X):
        if missing := [name for name in AB if name not in X.columns]:
            log.error("missing: %s", missing)
            raise SchemaError(f"missing: {missing}")
        try:
            return X[[*AB, "n"]] * 2.0
        except Exception as error:
            raise RuntimeError("failed") from error


class Skips(Unrecorded):
    def transform(self, X):
        X = X[["a"]].assign(**{name: X[name] for name in X.columns if name in AB})
        for name in AB:
            if name not in X.columns:
                log.warning("missing: %s", name)
                continue
            X[name] = X[name] * 2
        return X


@pytest.mark.parametrize("kind", [Unrecorded, Skips])
def test_objections_of_the_users_own_show_which_columns_it_needs(kind):
    step = kind()
    np.testing.assert_array_equal(compiled(step).transform(USUAL), step.transform(USUAL))


class Stacks(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.encoder_ = OneHotEncoder(handle_unknown="ignore").fit(X[["t"]])
        return self

    def transform(self, X):
        parts = [self.encoder_.transform(X[["t"]]), sparse.csr_matrix(X[["n"]] - 2), X[AB].values]
        return sparse.hstack(parts).tocsr()


def test_the_zeros_of_a_stacked_sparse_matrix_are_missing_to_xgboost(asked):
    booster = pytest.importorskip("xgboost").XGBRegressor(n_estimators=8, n_jobs=1)
    train, rows = frame(4, 300), frame(5).assign(a=0.0)
    model = make_pipeline(Stacks(), booster).fit(train, (train.n == 2) * 5 + train.a)
    predictor = ortcy.Predictor(model, allow_python=False)
    for data in (rows, rows.to_dict("records")):
        np.testing.assert_allclose(predictor.predict(data), model.predict(rows), 1e-5)
    assert not asked


def test_a_gap_is_told_from_a_text_by_its_type():
    step = as_floats(lambda X: X.t.map(lambda x: 0 if type(x) is float else 1))
    rows = USUAL.assign(t=USUAL.t.where(USUAL.n > 2))
    np.testing.assert_array_equal(compiled(step).transform(rows), step.transform(rows))

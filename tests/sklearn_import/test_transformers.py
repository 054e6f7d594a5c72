"""Each transformer against scikit-learn itself."""

import numpy as np
import pandas as pd
import pytest
from sklearn import decomposition, feature_selection, impute
from sklearn import preprocessing as pre
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn_data import assert_agrees, assert_same, dense, fitted, name_of, numbers, people

import ortcy
from ortcy._importers.sklearn.registry import release

DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])
# These have scikit-learn's very bits, as the trees after them need.
EXACT = [
    pre.StandardScaler(),
    pre.StandardScaler(with_mean=False),
    pre.MinMaxScaler((-1, 3), clip=True),
    pre.MaxAbsScaler(),
    pre.RobustScaler(),
    pre.Binarizer(threshold=0.1),
    pre.PolynomialFeatures(3),
    pre.PolynomialFeatures((2, 3), interaction_only=True, include_bias=False),
    pre.KBinsDiscretizer(7, encode="ordinal", strategy="uniform"),
    pre.KBinsDiscretizer(4, quantile_method="linear"),
    pre.KBinsDiscretizer(9, encode="onehot-dense", strategy="uniform", dtype=np.float32),
    pre.QuantileTransformer(n_quantiles=100),
    pre.FunctionTransformer(np.square),
    pre.FunctionTransformer(np.clip, kw_args={"a_min": 0, "a_max": None}),
    feature_selection.SelectKBest(feature_selection.f_regression, k=2),
    feature_selection.SelectFromModel(Ridge()),
    FeatureUnion([("a", pre.MaxAbsScaler()), ("b", "passthrough")], transformer_weights={"a": 0.3}),
]
CLOSE = [
    *(pre.Normalizer(norm) for norm in ("l1", "l2", "max")),
    pre.QuantileTransformer(n_quantiles=50, output_distribution="normal"),
    pre.PowerTransformer(),
    make_pipeline(pre.MinMaxScaler((1, 2), clip=True), pre.PowerTransformer("box-cox")),
    *(
        pre.SplineTransformer(extrapolation=e)
        for e in ("constant", "linear", "continue", "periodic")
    ),
    pre.SplineTransformer(degree=1, include_bias=False, knots="quantile"),
    pre.SplineTransformer(degree=2, sparse_output=True),
    decomposition.PCA(3, whiten=True),
    decomposition.TruncatedSVD(2),
    *(
        pre.FunctionTransformer(f)
        for f in (np.sin, np.floor, np.ceil, np.cbrt, np.arcsinh, np.sign)
    ),
    make_pipeline(*map(pre.FunctionTransformer, (np.abs, np.log1p, np.sqrt, np.expm1))),
]


@DTYPES
@pytest.mark.parametrize("trained_on", [np.float32, np.float64])
@pytest.mark.parametrize("step", EXACT, ids=name_of)
def test_the_same_bits(step, trained_on, dtype):
    step, x = fitted(step, *numbers(dtype=trained_on)), numbers(seed=1, dtype=dtype)[0]
    ours = assert_same(step, x, fused=not hasattr(step, "get_support")).transform(x)
    np.testing.assert_array_equal(ours.astype("f4"), dense(step.transform(x)).astype("f4"))


@DTYPES
@pytest.mark.parametrize("step", CLOSE, ids=name_of)
def test_close_values(step, dtype):
    x = np.vstack([numbers(seed=1, dtype=dtype)[0], numbers(dtype=dtype)[0]])
    assert_same(fitted(step, *numbers(dtype=dtype)), x, tolerance=1e-9 if dtype == "f8" else 1e-5)


@DTYPES
@pytest.mark.parametrize(
    "step",
    [
        impute.SimpleImputer(add_indicator=True),
        impute.SimpleImputer(strategy="constant", fill_value=-0.1),
        impute.MissingIndicator(),
        pre.StandardScaler(),
        pre.PowerTransformer(),
        pre.QuantileTransformer(n_quantiles=20),
        *([pre.SplineTransformer(handle_missing="zeros")] if release() >= (1, 8) else []),
    ],
    ids=name_of,
)
def test_gaps(step, dtype):
    step = fitted(step, *numbers(dtype=dtype, gaps=0.2))
    assert_same(step, numbers(seed=1, dtype=dtype, gaps=0.2)[0])


@pytest.mark.filterwarnings("ignore:Skipping features")
@pytest.mark.parametrize("keeps", [False, True])
def test_a_column_without_values_and_another_marker(keeps):
    x, y = numbers()
    x[:, 1] = x[::5, 0] = -1
    step = impute.SimpleImputer(missing_values=-1, keep_empty_features=keeps, add_indicator=True)
    assert_same(fitted(step, x, y), x)


TEXT, CATEGORIES = ["city", "plan"], ["city", "plan", "shop", "member"]
ENCODERS = [
    pre.OneHotEncoder(handle_unknown="ignore"),
    pre.OneHotEncoder(handle_unknown="ignore", drop="first", sparse_output=False),
    pre.OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=20, drop="if_binary"),
    pre.OneHotEncoder(handle_unknown="ignore", max_categories=3, dtype=np.float32),
    pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan),
    pre.OrdinalEncoder(
        handle_unknown="use_encoded_value",
        unknown_value=-1,
        encoded_missing_value=-2,
        min_frequency=20,
    ),
    pre.TargetEncoder(),
    make_pipeline(
        impute.SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder(handle_unknown="ignore")
    ),
]


@pytest.mark.parametrize("step", ENCODERS, ids=name_of)
def test_categories(step):
    (frame, y), new = people(), people(seed=1)[0]
    if release() < (1, 8) and hasattr(step, "steps"):  # whose imputer fails on text beside booleans
        frame, new = frame.astype(object), new.astype(object)
    assert_same(fitted(step, frame[CATEGORIES], y), new[CATEGORIES])


def test_a_target_of_several_classes_and_fractional_categories():
    frame = pd.DataFrame({"size": np.float32([0.1, 2.5, -7, np.nan] * 30)})
    step = fitted(pre.TargetEncoder(), frame, np.arange(120) % 3)
    assert_same(step, pd.DataFrame({"size": np.float32([0.1, 2.5, 3, np.nan])}))


def test_text_with_a_marker_and_indicators():
    frame = people()[0][TEXT].fillna("?").astype(object)
    imputer = impute.SimpleImputer(missing_values="?", strategy="constant", add_indicator=True)
    encode = make_column_transformer((pre.OneHotEncoder(), [0, 1]), remainder="passthrough")
    assert_same(fitted(make_pipeline(imputer, encode), frame), frame)


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("remainder", ["drop", "passthrough", pre.MinMaxScaler()], ids=name_of)
def test_a_textbook_column_transformer(remainder, output):
    text = make_pipeline(
        impute.SimpleImputer(strategy="constant", fill_value="unknown"),
        pre.OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    columns = make_column_transformer(
        (make_pipeline(impute.SimpleImputer(strategy="median"), pre.StandardScaler()), slice(0, 3)),
        (text, make_column_selector(pattern="city|plan")),
        (pre.StandardScaler(), []),
        remainder=remainder,
    ).set_output(transform=output)
    pipeline = fitted(make_pipeline(columns, RandomForestRegressor(5, random_state=0)), *people())
    new = people(seed=1)[0]
    predictor, expected = assert_same(pipeline, new), pipeline.predict(new)
    records = new.astype(object).where(new.notna(), None).to_dict("records")
    assert_agrees(predictor.predict(records), expected)
    assert_agrees(predictor.predict(new[new.columns[::-1]]), expected)
    assert list(predictor.feature_names_in_) == list(new.columns)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_each_branch_has_the_precision_of_its_own_columns(library):
    if library != "pandas" and release() < (1, 9):
        pytest.skip("this scikit-learn cannot read the columns of such a frame")
    frame = pd.DataFrame(numbers()[0], columns=list("abcd"))
    scaled = [(pre.StandardScaler(), list(names)) for names in ("ab", "c", "d")]
    step = fitted(make_column_transformer(*scaled), frame)
    predictor = ortcy.Predictor(step)
    for narrow in ("", "a", "ab", "abd", "abcd"):
        mixed = frame.astype(dict.fromkeys(narrow, "float32"))
        module = pytest.importorskip(library)
        given = getattr(module, "table", None) or module.DataFrame
        expected = step.transform(given(mixed))
        np.testing.assert_array_equal(predictor.transform(given(mixed)), expected)
        columns = {name: given(mixed)[name].to_numpy() for name in mixed}
        np.testing.assert_array_equal(predictor.transform(columns), step.transform(mixed))


def test_an_accelerated_model_serves_both_precisions():
    x, y = numbers()
    pipeline = fitted(make_pipeline(pre.StandardScaler(), RandomForestRegressor(9)), x, y)
    predictor = ortcy.Predictor(ortcy.accelerate(ortcy.convert(pipeline, x)))
    wide = numbers(2000, seed=1)[0]
    for rows in (wide, wide.astype(np.float32)):
        np.testing.assert_array_equal(predictor.predict(rows), pipeline.predict(rows))
    assert (pipeline.predict(rows) != pipeline.predict(rows.astype(float))).any()

import numpy as np
import pandas as pd
import pytest
from package_models import (
    NUMBERS,
    TEXTS,
    assert_same,
    compare,
    is_bad,
    loans,
    runs_in_python,
    with_dates,
)
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

import ortcy

pytest.importorskip("feature_engine")
from feature_engine import creation, encoding, imputation, outliers, pipeline, scaling, selection
from feature_engine import datetime as dates
from feature_engine import discretisation as bins
from feature_engine import transformation as curves
from feature_engine.preprocessing import MatchVariables
from feature_engine.wrappers import SklearnTransformerWrapper as Wrapper

TREE = {"cv": 2, "param_grid": {"max_depth": [3]}}
EDGES = {"age": [18, 30, 50, 100], "debt": [-np.inf, 3, np.inf]}


def numbers_only():
    return selection.DropFeatures(TEXTS)


def ordinal():
    return encoding.OrdinalEncoder(unseen="encode")


# The columns with gaps, and the steps.
STEPS = {
    "imputers": (
        ["job", "city", "age", "income", "debt"],
        imputation.AddMissingIndicator(),
        imputation.CategoricalImputer(variables=["job"]),
        imputation.CategoricalImputer("frequent", variables=["city"]),
        imputation.MeanMedianImputer("mean", variables=["age"]),
        imputation.EndTailImputer(variables=["income"]),
        imputation.ArbitraryNumberImputer(-1),
        encoding.OneHotEncoder(drop_last=True),
    ),
    "rare labels after gaps": (
        ["job"],
        MatchVariables(missing_values="ignore", verbose=False),
        imputation.CategoricalImputer(variables=["job"]),
        encoding.RareLabelEncoder(0.08, 2),
        encoding.OrdinalEncoder(),
    ),
    "rare labels": ([], encoding.RareLabelEncoder(0.08, 2), encoding.MeanEncoder()),
    "gaps that are ignored": (
        ["job"],
        encoding.RareLabelEncoder(0.08, 2, missing_values="ignore"),
        encoding.CountFrequencyEncoder("frequency", missing_values="ignore", unseen="encode"),
    ),
    "top categories": (
        [],
        encoding.OneHotEncoder(2, variables=[*TEXTS, "age"], ignore_format=True),
    ),
    "tree encoder": ([], encoding.DecisionTreeEncoder(unseen="raise", **TREE)),
    "bins": (
        [],
        bins.EqualFrequencyDiscretiser(["age"], q=5, return_object=True),
        bins.EqualWidthDiscretiser(["income"], bins=4, return_boundaries=True),
        bins.GeometricWidthDiscretiser(["debt"], bins=4),
        ordinal(),
    ),
    "rare bins": (
        [],
        bins.EqualWidthDiscretiser(bins=6, return_object=True),
        encoding.RareLabelEncoder(0.05, 1),
        encoding.MeanEncoder(unseen="encode"),
    ),
    "fixed bins": ([], bins.ArbitraryDiscretiser(EDGES, errors="raise"), numbers_only()),
    "tree bins": ([], bins.DecisionTreeDiscretiser(**TREE), numbers_only()),
    "bins of logarithms": (
        [],
        curves.LogTransformer(["age", "income"]),
        bins.EqualFrequencyDiscretiser(q=7),
        numbers_only(),
    ),
    "caps": (
        [],
        outliers.Winsorizer("quantiles", "both", 0.1, True, variables=["age", "debt"]),
        outliers.ArbitraryOutlierCapper({"income": 30}, missing_values="ignore"),
        ordinal(),
    ),
    "powers": (
        [],
        curves.BoxCoxTransformer(["age"]),
        curves.YeoJohnsonTransformer(["debt"]),
        curves.PowerTransformer(["income"]),
        numbers_only(),
    ),
    "other curves": (
        [],
        curves.LogCpTransformer(["age"], base="10", C=3),
        curves.ReciprocalTransformer(["debt"]),
        scaling.MeanNormalizationScaler(["income"]),
        numbers_only(),
    ),
    "relations": (
        [],
        creation.RelativeFeatures(["age", "income"], ["debt"], ["add", "sub", "mul", "div"]),
        creation.RelativeFeatures(["income"], ["age"], ["floordiv", "mod"], fill_value=-1),
        creation.CyclicalFeatures(["age"], drop_original=True),
        numbers_only(),
    ),
    "aggregates": (
        ["income"],
        creation.MathFeatures(
            NUMBERS, ["sum", "mean", "min", "max", "prod", "median", "std"], missing_values="ignore"
        ),
        selection.DropFeatures([*TEXTS, "income"]),
    ),
    "tree features": (
        [],
        creation.DecisionTreeFeatures(features_to_combine=[2], precision=2, **TREE),
        numbers_only(),
    ),
    "selectors": (
        [],
        ordinal(),
        selection.DropCorrelatedFeatures(threshold=0.05),
        selection.DropConstantFeatures(tol=0.5),
    ),
    "wrappers": (
        ["income"],
        Wrapper(SimpleImputer(), ["income"]),
        Wrapper(StandardScaler(), ["age", "debt"]),
        Wrapper(PolynomialFeatures(include_bias=False), ["income", "debt"]),
        Wrapper(OneHotEncoder(sparse_output=False, handle_unknown="ignore"), TEXTS),
    ),
}


@pytest.mark.parametrize("name", STEPS)
def test_steps(name):
    gaps, *steps = STEPS[name]
    X, rows, y = loans(*gaps)
    compare(make_pipeline(*steps, Ridge()).fit(X, y), rows)


def test_trees_that_cut_at_a_logarithm_of_training(tmp_path):
    xgboost = pytest.importorskip("xgboost")
    X, _, y = loans()
    steps = curves.LogTransformer(), outliers.Winsorizer("iqr"), encoding.WoEEncoder(["city"])
    model = pipeline.make_pipeline(*steps, ordinal(), xgboost.XGBClassifier(n_estimators=9))
    compare(model.fit(X, is_bad(y)), X, tmp_path)


@pytest.mark.parametrize("max_values", [None, {"month": 12}])
def test_trees_that_cut_between_sines_which_differ_by_rounding(max_values, tmp_path):
    X = pd.DataFrame({"month": np.arange(120) % 12 + 1})
    waves = creation.CyclicalFeatures(max_values=max_values, drop_original=True)
    trees = HistGradientBoostingRegressor(max_iter=9, min_samples_leaf=2)
    model = make_pipeline(waves, trees).fit(X, X.month * 7 % 12)
    compare(model, X, tmp_path, [X + 12])
    assert_same(ortcy.Predictor(model).predict(X / 4), model.predict(X / 4))


def test_a_file_refuses_to_aggregate_an_infinity():
    X, rows, y = loans()
    spread = creation.MathFeatures(NUMBERS, ["mean", "std"], missing_values="ignore")
    model = make_pipeline(spread, numbers_only(), HistGradientBoostingRegressor(max_iter=3))
    model, rows = model.fit(X, y), rows[:2].assign(debt=[1, np.inf])
    assert_same(ortcy.Predictor(model).predict(rows), model.predict(rows))
    with pytest.raises(ortcy.InputError, match="row 1, column 'debt'"):
        ortcy.Predictor(ortcy.convert(model)).predict(rows)


def test_a_registered_function_comes_before_our_importer(monkeypatch):
    monkeypatch.setattr("ortcy._importers.tracing.registered._REGISTERED", {})
    X, rows, y = loans()
    X, rows = X[NUMBERS], rows[NUMBERS]
    model = make_pipeline(creation.MathFeatures(["age", "debt"], ["count"]), Ridge()).fit(X, y)
    runs_in_python(model, rows, "MathFeatures")
    ortcy.register(creation.MathFeatures)(lambda step, X: X.assign(count_age_debt=2))
    compare(model, rows, others=[], sample=X)


@pytest.mark.parametrize("as_text", [False, True])
def test_dates(as_text, tmp_path):
    X, rows, y = loans()
    X, rows = (with_dates(x)[["day"]].assign(due=np.datetime64("2021-03-04")) for x in (X, rows))
    X, rows = (part.astype(str) if as_text else part for part in (X, rows))
    steps = (
        dates.DatetimeSubtraction("due", "day", output_unit="W"),
        dates.DatetimeOrdinal(["due"], start_date="2020-01-01"),
        dates.DatetimeFeatures(["day"], "all"),
    )
    model = make_pipeline(*steps, StandardScaler(), Ridge()).fit(X, y)
    compare(model, rows, tmp_path, [rows[:2].assign(day=rows.day[:1])])


def test_float32_is_not_computed_as_float64():
    X, rows, y = loans("income")
    steps = imputation.ArbitraryNumberImputer(), scaling.MeanNormalizationScaler(), numbers_only()
    model = make_pipeline(*steps, HistGradientBoostingRegressor(max_iter=5)).fit(X, y)
    runs_in_python(model, rows.dropna().astype({"debt": "float32"}), "MeanNormalizationScaler")


def test_small_integers_overflow_as_in_pandas():
    X, rows, y = loans()
    X, rows = (x[["age"]].assign(years=1).astype("int8") for x in (X, rows))
    model = make_pipeline(creation.RelativeFeatures(["age"], ["years"], ["mul"]), Ridge()).fit(X, y)
    predictor = ortcy.Predictor(model)
    for table in (rows, rows.assign(years=np.int8(3))):
        assert_same(predictor.predict(table), model.predict(table))


def test_a_step_that_drops_rows_runs_in_python():
    X, rows, y = loans("income")
    model = pipeline.make_pipeline(imputation.DropMissingData(), numbers_only(), Ridge())
    runs_in_python(model.fit(X, y), rows, "DropMissingData")

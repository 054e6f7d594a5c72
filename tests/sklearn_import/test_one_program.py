"""Among ordinary neighbours, every supported step leaves a record's call to one program.

A step that sent the call to onnxruntime's executor, or to Python, would cost a hundred times more.
"""

import numpy as np
import pytest
from sklearn import decomposition, feature_selection, impute
from sklearn import preprocessing as pre
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_extraction import text
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn_data import assert_agrees, fitted, name_of, people
from xgboost import XGBRegressor

import ortcy
from ortcy._importers.sklearn import registry

FRAME, Y = people(120)
FRAME = FRAME.assign(debt=FRAME.debt.abs() + 1, note=FRAME.plan + " in " + FRAME.city.fillna("no"))
SELECTORS = [
    *(feature_selection.SelectKBest(k=2), feature_selection.SelectPercentile(percentile=70)),
    *(feature_selection.SelectFromModel(Ridge()), feature_selection.VarianceThreshold()),
    *(feature_selection.RFE(Ridge()), feature_selection.RFECV(Ridge(), cv=2)),
    feature_selection.SequentialFeatureSelector(Ridge(), cv=2),
]
ON_NUMBERS = [
    *(pre.StandardScaler(), pre.MinMaxScaler(), pre.MaxAbsScaler(), pre.RobustScaler()),
    *(pre.PowerTransformer(), pre.QuantileTransformer(n_quantiles=9), pre.Normalizer()),
    *(pre.Binarizer(threshold=2), pre.KBinsDiscretizer(3), pre.PolynomialFeatures()),
    *(pre.SplineTransformer(), pre.FunctionTransformer(np.rint), pre.FunctionTransformer(np.tanh)),
    *(decomposition.PCA(2), decomposition.TruncatedSVD(2), *SELECTORS),
    KMeans(3, n_init=1),
    make_union(pre.StandardScaler(), pre.MinMaxScaler()),
]
NUMBERS = ["age", "debt", "score"]
BRANCHES = [
    *((make_pipeline(impute.SimpleImputer(), step), NUMBERS) for step in ON_NUMBERS),
    *((kind(), NUMBERS) for kind in (impute.MissingIndicator, KNNImputer, IterativeImputer)),
    *((kind(), ["shop", "plan"]) for kind in (pre.OrdinalEncoder, pre.TargetEncoder)),
    *((kind(), "note") for kind in (text.TfidfVectorizer, text.CountVectorizer)),
    (make_pipeline(text.HashingVectorizer(n_features=64), text.TfidfTransformer()), "note"),
]
LAST = [Ridge(), XGBRegressor(n_estimators=3), MLPRegressor(hidden_layer_sizes=200, max_iter=2)]


@pytest.mark.parametrize(
    ("number", "branch"), [*enumerate(BRANCHES)], ids=lambda x: name_of(x)[-60:]
)
def test_a_record_takes_one_program(number, branch):
    neighbours = (pre.OneHotEncoder(), ["city"]), (impute.SimpleImputer(), ["net income"])
    columns = make_column_transformer(branch, *neighbours)
    model = fitted(make_pipeline(columns, LAST[number % len(LAST)]), FRAME, Y)
    predictor, record = ortcy.Predictor(model, allow_python=False), FRAME.iloc[0].to_dict()
    record = {key: x.item() if hasattr(x, "item") else x for key, x in record.items()}
    (answer,) = predictor._model.dispatcher.plan_for(record).run_directly(record, [0])
    assert_agrees(answer, model.predict(FRAME[:1]), 1e-6)


def test_no_transformer_is_left_out():
    ortcy.Predictor(Ridge().fit([[0], [1]], [0, 1]))  # which loads the importers
    importers, listed = registry.transformer.importers, repr(BRANCHES) + "OneHotEncoder("
    tried = {importer for name, importer in importers.items() if f"{name}(" in listed}
    missing = {name for name, importer in importers.items() if importer not in tried}
    missing -= {name for name in missing if name.endswith(("SearchCV", "Estimator"))}  # wrappers
    # The last two need records and classes.
    assert missing == {"ColumnTransformer", "DictVectorizer", "LinearDiscriminantAnalysis"}

import numpy as np
import pytest
from package_models import TEXTS, assert_same, compare, grade, is_bad, loans, runs_in_python
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import ortcy

ce = pytest.importorskip("category_encoders")
wrapper = pytest.importorskip("category_encoders.wrapper")

ENCODERS = [
    ("BackwardDifferenceEncoder", {}),
    ("BaseNEncoder", {"base": 3}),
    ("BinaryEncoder", {"drop_invariant": True}),
    ("CatBoostEncoder", {}),
    ("CountEncoder", {"normalize": True, "min_group_size": 25}),
    ("GrayEncoder", {}),
    ("HelmertEncoder", {"handle_unknown": "error"}),
    ("JamesSteinEncoder", {}),
    ("LeaveOneOutEncoder", {"handle_missing": "return_nan"}),
    ("MEstimateEncoder", {}),
    ("OneHotEncoder", {"use_cat_names": True, "handle_unknown": "indicator"}),
    ("OrdinalEncoder", {"cols": [*TEXTS, "age"]}),
    ("PolynomialEncoder", {}),
    ("QuantileEncoder", {}),
    ("RankHotEncoder", {}),
    ("SumEncoder", {}),
    ("SummaryEncoder", {}),
    ("TargetEncoder", {"handle_unknown": "return_nan", "return_df": False}),
    ("WOEEncoder", {}),
]


def boosting():
    return HistGradientBoostingClassifier(max_iter=5)


@pytest.mark.parametrize(("name", "options"), ENCODERS, ids=[name for name, _ in ENCODERS])
def test_encoder(name, options):
    X, rows, y = loans("job")
    last = boosting() if "return_nan" in options.values() else Ridge()
    compare(make_pipeline(getattr(ce, name)(**options), last).fit(X, is_bad(y)), rows)


def test_what_an_encoder_refuses_is_refused(tmp_path):
    X, rows, y = loans()
    encoder = ce.TargetEncoder(handle_missing="error", handle_unknown="error")
    compare(make_pipeline(encoder, Ridge()).fit(X, y), rows, tmp_path)


def test_an_encoder_for_each_class(tmp_path):
    X, rows, y = loans()
    encoder = wrapper.PolynomialWrapper(ce.MEstimateEncoder())
    compare(make_pipeline(encoder, boosting()).fit(X, grade(y)), rows)


@pytest.mark.parametrize("dtype", ["category", object])
def test_other_dtypes_of_text_beside_an_encoder_that_tells_none_apart(dtype):
    X, rows, y = loans("job")
    X, rows = (part.astype(dict.fromkeys(TEXTS, dtype)) for part in (X, rows))
    rows.loc[rows.index[:5], "job"] = None
    both = make_column_transformer(
        (ce.CountEncoder(), TEXTS), (OneHotEncoder(handle_unknown="ignore"), ["job"])
    )
    model = make_pipeline(both, LogisticRegression(max_iter=500)).fit(X, is_bad(y))
    predictor = ortcy.Predictor(model, allow_python=False)
    assert_same(predictor.predict_proba(rows), model.predict_proba(rows))


def test_an_encoder_fitted_on_an_array(tmp_path):
    X, rows, y = loans()
    model = make_pipeline(ce.TargetEncoder(cols=[0]), Ridge())
    model.fit(X[["age", "debt"]].to_numpy(), y.to_numpy())
    compare(model, rows[["age", "debt"]].to_numpy(), tmp_path, [np.array([[140.0, 1]])])


def test_hashing_runs_in_python():
    X, rows, y = loans()
    model = make_pipeline(ce.HashingEncoder(max_process=1), Ridge()).fit(X, y)
    runs_in_python(model, rows, "HashingEncoder")


def test_a_subclass_is_not_taken_for_its_base():
    class Doubling(ce.TargetEncoder):
        def transform(self, X, y=None, **options):
            return super().transform(X, y, **options) * 2

    class Ranking(ce.TargetEncoder):
        def transform(self, X, y=None, **options):
            return super().transform(X, y, **options).rank()

    X, rows, y = loans()
    runs_in_python(make_pipeline(Ranking(), Ridge()).fit(X, y), rows, "Ranking")
    # The tracer may follow this one into the package's own code.
    model = make_pipeline(Doubling(), Ridge()).fit(X, y)
    for table in (rows, rows.assign(job="diver")):
        assert_same(ortcy.Predictor(model).predict(table), model.predict(table))

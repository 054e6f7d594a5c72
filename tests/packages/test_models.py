"""The models of imbalanced-learn, interpret, NGBoost and FLAML."""

import numpy as np
import pytest
from package_models import NUMBERS, assert_same, compare, grade, is_bad, loans, records_of, unusual
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import ortcy

QUICK = {"outer_bags": 1, "max_rounds": 20, "smoothing_rounds": 0, "n_jobs": 1}
QUICK["interaction_smoothing_rounds"] = 0


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("BalancedRandomForestClassifier", {}),
        ("BalancedBaggingClassifier", {"max_features": 2}),
        ("BalancedBaggingClassifier", {"estimator": LogisticRegression()}),
        ("EasyEnsembleClassifier", {"estimator": AdaBoostClassifier(n_estimators=3)}),
        ("RUSBoostClassifier", {}),
    ],
)
def test_balanced_ensemble(name, options):
    kind = getattr(pytest.importorskip("imblearn.ensemble"), name)
    X, rows, y = loans()
    model = kind(n_estimators=3, random_state=0, **options).fit(X[NUMBERS], y > 4)
    compare(model, rows[NUMBERS], None, [])


def test_a_resampling_pipeline_inside_another_model(tmp_path):
    imblearn = pytest.importorskip("imblearn")
    X, rows, y = loans()
    steps = StandardScaler(), imblearn.over_sampling.SMOTE(), LogisticRegression()
    model = CalibratedClassifierCV(imblearn.pipeline.make_pipeline(*steps), cv=2)
    compare(model.fit(X[NUMBERS], y > 4), rows[NUMBERS], tmp_path)


@pytest.mark.parametrize(
    ("name", "target", "options"),
    [
        ("Classifier", is_bad, {"interactions": 4}),
        ("Classifier", grade, {"interactions": 0}),
        ("Regressor", np.asarray, {"interactions": [(0, 3), (1, 3), (0, 2, 5)]}),
        ("Regressor", np.abs, {"interactions": 1, "objective": "poisson_deviance"}),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_explainable_boosting(name, target, options, tmp_path):
    kind = getattr(pytest.importorskip("interpret.glassbox"), f"ExplainableBoosting{name}")
    X, rows, y = loans("job", "income")
    X, rows = (part.assign(is_young=part.age < 30) for part in (X, rows))
    model = kind(**QUICK, **options).fit(X, target(y))
    on_cuts = rows[:9].assign(debt=[*model.bins_[4][0][:7], -np.inf, np.inf])
    compare(model, rows, tmp_path, [*unusual(rows), on_cuts])


@pytest.mark.filterwarnings("ignore")
def test_explainable_boosting_of_text_that_looks_like_numbers(tmp_path):
    glassbox = pytest.importorskip("interpret.glassbox")
    X, rows, y = loans()
    X, rows = (part[["debt"]].assign(band=(part.age // 20).astype(str)) for part in (X, rows))
    types = ["continuous", "nominal"]
    model = glassbox.ExplainableBoostingRegressor(feature_types=types, **QUICK).fit(X, y)
    predictor = ortcy.Predictor(model, allow_python=False)
    for table in (rows, rows.astype({"band": int}), rows.assign(band="01")):
        assert_same(predictor.predict(table), model.predict(table))
    compare(model, rows, tmp_path, sample=X)


@pytest.mark.parametrize("law", ["Normal", "LogNormal", "Gamma", "classes"])
def test_ngboost(law, tmp_path):
    ngboost = pytest.importorskip("ngboost")
    X, rows, y = loans()
    options = {"n_estimators": 5, "verbose": False, "col_sample": 0.7, "random_state": 0}
    options["learning_rate"] = 0.3
    if law == "classes":
        model = ngboost.NGBClassifier(ngboost.distns.k_categorical(3), **options)
        model.fit(X[NUMBERS], np.unique(grade(y), return_inverse=True)[1])
    else:
        model = ngboost.NGBRegressor(getattr(ngboost.distns, law), **options)
        model.fit(X[NUMBERS], abs(y))
    predictor = compare(model, rows[NUMBERS], tmp_path)
    assert_same(predictor.predict(records_of(rows[NUMBERS])), model.predict(rows[NUMBERS]))


@pytest.mark.parametrize(("law", "start"), [("LogNormal", [0, np.log(30)]), ("Gamma", [720, 30])])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_diverged_ngboost_overflows_as_the_library_does(law, start, tmp_path):
    ngboost = pytest.importorskip("ngboost")
    X, rows, y = loans()
    model = ngboost.NGBRegressor(getattr(ngboost.distns, law), n_estimators=2, verbose=False)
    model.fit(X[NUMBERS], abs(y)).init_params = np.array(start, float)
    assert np.isinf(model.predict(rows[NUMBERS])).all()
    compare(model, rows[NUMBERS], tmp_path, [])


@pytest.mark.parametrize(
    ("learner", "task"),
    [("lgbm", "classification"), ("xgboost", "regression"), ("rf", "classification")],
)
@pytest.mark.filterwarnings("ignore")
def test_flaml(learner, task):
    model = pytest.importorskip("flaml").AutoML(verbose=0, n_jobs=1, eval_method="holdout")
    X, rows, y = loans("job", "income")
    y = y if task == "regression" else grade(y)
    model.fit(X, y, task=task, max_iter=2, estimator_list=[learner])
    compare(model, rows)

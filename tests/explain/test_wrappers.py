"""Explanations through wrappers, links and steps in Python."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from booster_data import classes
from brute_force import shapley_values
from scipy.special import expit
from sklearn import ensemble, linear_model, naive_bayes, preprocessing, svm, tree
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor, RegressorChain
from sklearn.pipeline import make_pipeline, make_union
from sklearn_data import name_of, numbers, people

import ortcy

X, Y = numbers()
ROWS, TYPICAL = numbers(3, seed=1)[0], X[:7]
FEW = {"n_estimators": 5, "random_state": 0}
TWO = np.c_[Y, X[:, 0] * X[:, 1]]


def boosted(kind="Classifier", **options):
    return getattr(lightgbm, f"LGBM{kind}")(verbose=-1, **FEW, **options)


def forest(kind="Classifier"):
    return getattr(ensemble, f"RandomForest{kind}")(max_depth=4, **FEW)


def logistic():
    return linear_model.LogisticRegression(max_iter=500)


def regressors():
    return [("a", boosted("Regressor")), ("b", linear_model.Ridge()), ("c", forest("Regressor"))]


def assert_close(ours, theirs, tolerance=1e-5):
    assert ours.shape == np.shape(theirs)
    np.testing.assert_allclose(ours, theirs, atol=tolerance, rtol=tolerance)


def probabilities(model, rows):
    """Of two classes, only the second's."""
    answers = model.predict_proba(rows)
    each = answers if isinstance(answers, list) else [answers]
    joined = np.hstack([x[:, 1:] if x.shape[1] == 2 else x for x in each])
    return joined[:, 0] if joined.shape[1] == 1 else joined


class Blend(RegressorMixin, BaseEstimator):
    def fit(self, x, y):
        self.n_features_in_ = x.shape[1]
        self.first_, self.second_ = boosted("Regressor").fit(x, y), linear_model.Ridge().fit(x, y)
        return self

    def predict(self, x):
        return 0.7 * self.first_.predict(x) + self.second_.predict(x) / 4 - 1


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    ("model", "y", "method"),
    [
        (ensemble.VotingRegressor(regressors(), weights=[3, 1, 2]), Y, "predict"),
        (ensemble.StackingRegressor(regressors(), cv=2), Y, "predict"),
        (ensemble.StackingRegressor(regressors(), cv=2, passthrough=True), Y, "predict"),
        (ensemble.BaggingRegressor(linear_model.Ridge(), max_features=3, **FEW), Y, "predict"),
        (ensemble.GradientBoostingRegressor(init=linear_model.Ridge(), **FEW), Y, "predict"),
        (MultiOutputRegressor(xgboost.XGBRegressor(**FEW)), TWO, "predict"),
        (GridSearchCV(forest("Regressor"), {"max_depth": [2, 3]}, cv=2), Y, "predict"),
        (RegressorChain(linear_model.Ridge()), TWO, "predict"),
        (Blend(), Y, "predict"),
        (OneVsRestClassifier(svm.LinearSVC()), classes(Y, 3), "decision_function"),
        (FixedThresholdClassifier(logistic(), threshold=0.2), classes(Y, 2), "decision_function"),
        (
            ensemble.StackingClassifier([("a", forest()), ("b", svm.LinearSVC())], cv=2),
            classes(Y, 2),
            "decision_function",
        ),
        (forest(), classes(Y, 2), "predict_proba"),
        (forest(), np.c_[classes(Y, 2), classes(X[:, 0], 3)], "predict_proba"),
        (
            ensemble.VotingClassifier(
                [("a", forest()), ("b", tree.DecisionTreeClassifier(max_depth=3))], voting="soft"
            ),
            classes(Y, 3),
            "predict_proba",
        ),
    ],
    ids=lambda value: name_of(value)[:30] if hasattr(value, "fit") else "",
)
def test_weighted_sums_keep_the_exact_values(model, y, method):
    predictor = ortcy.Predictor(model.fit(X, y))
    is_probability = method == "predict_proba"
    function = (lambda x: probabilities(model, x)) if is_probability else getattr(model, method)
    output = "probability" if is_probability else "margin"
    expected = shapley_values(function, ROWS, TYPICAL)
    assert_close(predictor.contributions(ROWS, TYPICAL, output=output), expected)
    if not is_probability:
        assert_close(predictor.interactions(ROWS, TYPICAL).sum(axis=-1), expected)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibration_has_the_mean_of_its_folds_margins(method):
    model = CalibratedClassifierCV(xgboost.XGBClassifier(**FEW), cv=3, method=method)
    predictor = ortcy.Predictor(model.fit(X, classes(Y, 2)))
    folds = [fold.estimator.get_booster() for fold in model.calibrated_classifiers_]
    for ours, kind in (
        (predictor.contributions, "contribs"),
        (predictor.interactions, "interactions"),
    ):
        theirs = [fold.predict(xgboost.DMatrix(X), **{f"pred_{kind}": True}) for fold in folds]
        assert_close(ours(X), np.mean(theirs, axis=0))
    assert predictor.contribution_outputs() == ["uncalibrated margin of class 1"]


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (xgboost.XGBClassifier(**FEW), classes(Y, 2)),
        (boosted(), classes(Y, 5)),
        (logistic(), classes(Y, 3)),
        (naive_bayes.BernoulliNB(), classes(Y, 3)),
        (CalibratedClassifierCV(boosted(), cv=3, method="isotonic"), classes(Y, 2)),
        (CalibratedClassifierCV(forest(), cv=2, method="isotonic"), classes(Y, 3)),
        (MultiOutputClassifier(boosted()), np.c_[classes(Y, 2), classes(X[:, 0], 3)]),
        (ensemble.VotingClassifier([("a", boosted()), ("b", logistic())], voting="soft"), Y > 2),
        (ensemble.StackingClassifier([("a", boosted()), ("b", forest())], cv=2), Y > 2),
    ],
    ids=lambda value: name_of(value)[:30] if hasattr(value, "fit") else "",
)
def test_values_add_up_to_the_probability(model, y):
    predictor = ortcy.Predictor(model.fit(X, y))
    values = predictor.contributions(X, TYPICAL, output="probability")
    assert_close(values.sum(axis=-1), probabilities(model, X))
    assert_close(values[0, ..., -1], probabilities(model, TYPICAL).mean(axis=0))
    parts = [predictor.contributions(x, TYPICAL, output="probability") for x in np.split(X, [0, 1])]
    np.testing.assert_array_equal(np.concatenate(parts), values)
    if "Logistic" not in repr(model) and "NB" not in repr(model):
        sums = predictor.contributions(X, output="probability").sum(axis=-1)
        assert_close(sums, probabilities(model, X))
    # Where two rows differ in one column, rescaling loses nothing.
    nearly = ROWS[:1] + np.array([0, 1.5, 0, 0])
    expected = shapley_values(lambda x: probabilities(model, x), ROWS[:1], nearly)
    assert_close(predictor.contributions(ROWS[:1], nearly, output="probability"), expected)


def test_the_probability_is_rescaled_as_shap_does():
    model = xgboost.XGBClassifier(**FEW).fit(X, classes(Y, 2))
    theirs = shap.TreeExplainer(model, TYPICAL + 0.01, model_output="probability")
    ours = ortcy.Predictor(model).contributions(X + 0.02, TYPICAL + 0.01, output="probability")
    assert_close(ours[:, :-1], theirs.shap_values(X + 0.02))


def test_without_a_background_the_probability_keeps_the_margins_proportions():
    predictor = ortcy.Predictor(xgboost.XGBClassifier(**FEW).fit(X, classes(Y, 2)))
    values = predictor.contributions(X)
    margins, bias = values.sum(axis=1), values[:, -1]
    slopes = (expit(margins) - expit(bias)) / (margins - bias)
    expected = np.c_[values[:, :-1] * slopes[:, None], expit(bias)]
    assert_close(predictor.contributions(X, output="probability"), expected)


def test_members_that_each_read_one_column_are_exact_through_any_link():
    members = [
        (f"m{i}", make_pipeline(make_column_transformer(("passthrough", [i])), logistic()))
        for i in range(4)
    ]
    model = ensemble.StackingClassifier(members, cv=2).fit(X, classes(Y, 2))
    expected = shapley_values(lambda x: probabilities(model, x), ROWS, TYPICAL)
    assert_close(
        ortcy.Predictor(model).contributions(ROWS, TYPICAL, output="probability"), expected
    )


def test_columns_that_cancel_keep_their_values():
    model = logistic().fit(X, classes(Y, 2))
    model.coef_[:], model.intercept_[:] = [1, -1, 0, 0], 0
    values = ortcy.Predictor(model).contributions([[2, 2, 0, 0]], [[0] * 4], output="probability")
    assert_close(values, [[0.5, -0.5, 0, 0, 0.5]])


def test_a_transformed_target_is_explained_in_its_units():
    model = TransformedTargetRegressor(forest("Regressor"), func=np.log, inverse_func=np.exp)
    predictor = ortcy.Predictor(model.fit(X, np.exp(Y)))
    assert_close(predictor.contributions(X).sum(axis=1), model.predict(X))
    assert predictor.contribution_outputs() == ["prediction"]
    assert not hasattr(predictor, "interactions")
    with pytest.raises(ortcy.ModelError, match="no output 'probability'"):
        predictor.contributions(X, output="probability")
    with pytest.raises(ValueError, match="must be one of"):
        predictor.contributions(X, output="odds")


def test_an_isolation_forest():
    model = ensemble.IsolationForest(**FEW).fit(X)
    predictor = ortcy.Predictor(model)
    assert_close(predictor.contributions(X)[:, :-1], shap.TreeExplainer(model).shap_values(X))
    scores = predictor.contributions(X, output="decision").sum(axis=1)
    assert_close(scores, model.decision_function(X))
    outliers = predictor.reasons(X[np.argsort(scores)[:5]], 1)
    assert {reason.toward for (reason,) in outliers} == {"lower"}


def test_an_explainable_boosting_machine_gives_its_own_terms():
    glassbox = pytest.importorskip("interpret.glassbox")
    quick = {"outer_bags": 1, "max_rounds": 9, "smoothing_rounds": 0, "n_jobs": 1}
    model = glassbox.ExplainableBoostingClassifier(
        interactions=[(1, 2)], interaction_smoothing_rounds=0, **quick
    )
    predictor = ortcy.Predictor(model.fit(X, classes(Y, 2)))
    assert predictor.contribution_names()[4:] == model.term_names_[4:]
    expected = np.c_[model.eval_terms(X), np.repeat(model.intercept_, len(X))]
    assert_close(predictor.contributions(X), expected)
    (pair,) = [x for x in predictor.reasons(X, 5)[np.argmax(expected[:, 4])] if "&" in x.column]
    assert list(pair.value) == ["x1", "x2"]


def test_a_chain_of_trees_names_the_earlier_output():
    model = RegressorChain(forest("Regressor"), order=[1, 0]).fit(X, TWO)
    predictor = ortcy.Predictor(model)
    assert predictor.contribution_names() == ["x0", "x1", "x2", "x3", "output 1"]
    assert_close(predictor.contributions(X).sum(axis=2), model.predict(X))


def test_a_formula_of_statsmodels_adds_up_to_its_prediction():
    formulas = pytest.importorskip("statsmodels.formula.api")
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = formulas.logit("late ~ a + b * c", frame.assign(late=classes(Y, 2))).fit(disp=0)
    values = ortcy.Predictor(model).contributions(frame, frame[:5], output="prediction")
    assert_close(values.sum(axis=1), model.predict(frame))


def test_the_folds_of_lightgbm():
    options = {"objective": "binary", "verbose": -1}
    rows = lightgbm.Dataset(X, classes(Y, 2))
    folds = lightgbm.cv(options, rows, 3, nfold=2, return_cvbooster=True)["cvbooster"]
    expected = np.mean(folds.predict(X, pred_contrib=True), axis=0)
    assert_close(ortcy.Predictor(folds).contributions(X), expected)


def encoded():
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer((encoder, ["city", "shop"]), remainder="passthrough")


def customers(**options):
    frame, y = people(**options)
    return frame[["city", "age", "shop", "debt"]].fillna({"age": 5, "debt": 0}), y


def test_an_input_column_is_one_player():
    frame, y = customers()
    model = make_pipeline(encoded(), forest("Regressor")).fit(frame, y)
    expected = shapley_values(model.predict, frame[:3], frame[3:9])
    assert_close(ortcy.Predictor(model).contributions(frame[:3], frame[3:9]), expected)


@pytest.mark.parametrize("kind", ["calibrated", "stacked"])
def test_a_saved_wrapper_explains_alike(kind, tmp_path):
    frame, y = customers(dtype=np.float32)
    if kind == "calibrated":
        model = CalibratedClassifierCV(make_pipeline(encoded(), forest()), cv=2)
    else:
        members = [("a", forest()), ("b", logistic())]
        model = make_pipeline(
            encoded(), ensemble.StackingClassifier(members, cv=2, passthrough=True)
        )
    trained = ortcy.Predictor(model.fit(frame, classes(y, 2)))
    trained.save(tmp_path / "model.onnx")
    saved = ortcy.Predictor(tmp_path / "model.onnx")
    for options in ({"by_column": False}, {"output": "probability"}):
        expected = trained.contributions(frame, frame[:5], **options)
        assert_close(saved.contributions(frame, frame[:5], **options), expected)
    assert saved.contribution_names() == list(frame)
    assert "onehotencoder__city_Oslo" in saved.contribution_names(by_column=False)


@pytest.mark.parametrize(
    "change", [{"output": "elsewhere"}, {"origins": [9]}, {"margins": 1}], ids=str
)
def test_a_damaged_member(change):
    model = ortcy.convert(ensemble.VotingRegressor(regressors()[1:]).fit(X, Y))
    (entry,) = [entry for entry in model.metadata_props if entry.key == "ortcy.explained"]
    record = json.loads(entry.value)
    record["members"][0] |= change
    entry.value = json.dumps(record)
    with pytest.raises(ortcy.ModelError, match=r"ortcy\.explained"):
        ortcy.Predictor(model).contributions(X, X)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (ensemble.VotingRegressor([("a", forest("Regressor")), ("b", svm.SVR())]), "not made of"),
        (ensemble.VotingClassifier([("a", forest()), ("b", logistic())]), "not made of"),
        (ensemble.AdaBoostRegressor(linear_model.Ridge(), **FEW), "chooses or counts"),
        (ensemble.StackingRegressor(regressors()[1:], forest("Regressor"), cv=2), "chooses or"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_wrapper_that_cannot_be_explained_says_why(model, cause):
    predictor = ortcy.Predictor(model.fit(X, classes(Y, 2)))
    with pytest.raises(ortcy.ModelError, match=f"{type(model).__name__}: .*{cause}.*shap"):
        predictor.contributions(X, X)


def with_ratio(frame):
    return frame.assign(ratio=frame["debt"] / frame["age"])


def test_a_traced_feature_of_two_columns_comes_with_both_values():
    frame, _ = customers()
    frame = frame[["age", "debt", "shop"]].assign(age=frame.age + 5)
    model = make_pipeline(preprocessing.FunctionTransformer(with_ratio), forest("Regressor"))
    predictor = ortcy.Predictor(model.fit(frame, frame.debt / frame.age), allow_python=False)
    assert predictor.contribution_names() == ["age", "debt", "shop", "ratio"]
    expected = shap.TreeExplainer(model[-1]).shap_values(with_ratio(frame))
    assert_close(predictor.contributions(frame)[:, :-1], expected)
    row = (frame.debt / frame.age).argmax()
    reason = predictor.reasons(frame)[row][0]
    assert reason[:2] == ("ratio", {"age": frame.age[row], "debt": frame.debt[row]})


class Ranks(TransformerMixin, BaseEstimator):
    """It works across rows, so it runs in Python."""

    def fit(self, frame, y=None):
        self.feature_names_in_ = np.array(frame.columns, object)
        return self

    def transform(self, frame):
        return frame.assign(age=frame.age.rank(), worst=frame.debt.cummin() - frame.age)

    def get_feature_names_out(self, names=None):
        return np.array([*self.feature_names_in_, "worst"], object)


@pytest.mark.parametrize("place", ["first", "branch", "union"])
def test_the_results_of_a_step_in_python(place):
    frame, y = customers()
    if place == "first":
        steps = make_pipeline(Ranks(), encoded())
    elif place == "branch":
        steps = make_column_transformer((Ranks(), ["debt", "age"]), encoded().transformers[0][1:])
    else:
        frame = frame[["age", "debt"]]
        steps = make_union(Ranks(), preprocessing.StandardScaler())
    features = steps.fit_transform(frame)
    model = make_pipeline(steps, forest("Regressor")).fit(frame, y - Ranks().transform(frame).worst)
    predictor = ortcy.Predictor(model)
    assert not all(step.compiled for step in predictor.explain())
    assert predictor.contribution_names() == [*frame, "worst"]
    owners = [x.split("__")[1].split("_")[0] for x in steps.get_feature_names_out()]
    expected = shap.TreeExplainer(model[-1]).shap_values(np.asarray(features, float))
    expected = expected @ np.equal.outer(owners, [*frame, "worst"])
    assert_close(predictor.contributions(frame)[:, :-1], expected)
    np.testing.assert_array_equal(predictor.apply(frame), model[-1].apply(features))
    table = frame.assign(worst=Ranks().transform(frame).worst)
    for row, reasons in enumerate(predictor.reasons(frame, 9)):
        for reason in reasons:
            cell = table[reason.column][row]
            assert reason.value == (None if pd.isna(cell) else cell)


def test_a_step_that_does_not_record_its_columns_keeps_the_users_values():
    frame, y = customers()
    model = make_pipeline(Ranks(), encoded(), forest("Regressor")).fit(frame, y)
    del model[0].feature_names_in_
    reasons = ortcy.Predictor(model).reasons(frame, 9)
    ages = {row: x.value for row, listed in enumerate(reasons) for x in listed if x.column == "age"}
    assert ages and ages == frame.age[list(ages)].to_dict()

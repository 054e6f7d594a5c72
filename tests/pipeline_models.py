"""Small scikit-learn pipelines, exported by skl2onnx, with rows to try them on."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from skl2onnx import convert_sklearn
from skl2onnx.common import data_types
from sklearn import (
    cluster,
    compose,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    mixture,
    multiclass,
    multioutput,
    naive_bayes,
    neural_network,
    tree,
)
from sklearn import preprocessing as prep
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import make_pipeline, make_union

OPSETS = {"": 18, "ai.onnx.ml": 3}
NUMBERS, WORDS, INTEGERS = ["a", "b", "c"], ["city", "plan"], ["month"]
TYPES = {
    "float32": data_types.FloatTensorType,
    "float64": data_types.DoubleTensorType,
    "int64": data_types.Int64TensorType,
    "object": data_types.StringTensorType,
}


def logistic():
    return linear_model.LogisticRegression()


def forest():
    return ensemble.RandomForestClassifier(5, max_depth=6, random_state=0)


def stump():
    return tree.DecisionTreeRegressor(max_depth=3, random_state=0)


def mlp(kind=neural_network.MLPClassifier, **more):
    return kind(hidden_layer_sizes=(20, 9), max_iter=20, random_state=0, **more)


def one_hot(**more):
    return prep.OneHotEncoder(**{"handle_unknown": "ignore", "sparse_output": False, **more})


def bins(encode):
    return prep.KBinsDiscretizer(4, encode=encode, strategy="uniform")


def calibrated(estimator, method):
    return CalibratedClassifierCV(estimator, method=method, cv=2)


def members():
    return [("linear", logistic()), ("forest", forest()), ("bayes", naive_bayes.GaussianNB())]


def regressors():
    return [("ridge", linear_model.Ridge()), ("tree", stump())]


# Name: the steps, and what they learn: "numbers", "pairs" of them, "words", or so many classes.
ON_MATRIX = {
    "scaler": (lambda: [prep.StandardScaler(), logistic()], 2),
    "robust": (lambda: [prep.RobustScaler(), prep.MinMaxScaler(clip=True), logistic()], "words"),
    "max_abs": (lambda: [prep.MaxAbsScaler(), prep.Binarizer(), linear_model.Ridge()], "pairs"),
    "normalizers": (lambda: [make_union(*map(prep.Normalizer, ("l1", "l2", "max")))], 2),
    "normalized_forest": (lambda: [prep.Normalizer(), forest()], 3),
    "scaled_forest": (lambda: [prep.StandardScaler(), forest()], "words"),
    "bins": (lambda: [bins("onehot-dense"), logistic()], 3),
    "bins_forest": (lambda: [bins("onehot-dense"), forest()], 2),
    "ordinal_bins": (lambda: [bins("ordinal"), linear_model.Ridge()], "numbers"),
    "polynomial": (lambda: [prep.PolynomialFeatures(3), linear_model.Ridge()], "numbers"),
    "pca": (lambda: [decomposition.PCA(3, whiten=True), logistic()], 3),
    "svd": (lambda: [decomposition.TruncatedSVD(2), linear_model.Lasso(0.01)], "numbers"),
    "selection": (lambda: [feature_selection.SelectKBest(k=3), logistic()], 2),
    "ridge_classifier": (lambda: [prep.StandardScaler(), linear_model.RidgeClassifier()], 3),
    "binary_ridge": (lambda: [prep.StandardScaler(), linear_model.RidgeClassifier()], 2),
    "sgd": (lambda: [linear_model.SGDClassifier(loss="log_loss", random_state=0)], 3),
    "huber_sgd": (lambda: [linear_model.SGDClassifier(loss="modified_huber", random_state=0)], 3),
    "poisson": (lambda: [linear_model.PoissonRegressor()], 3),
    "lda": (lambda: [discriminant_analysis.LinearDiscriminantAnalysis()], 3),
    "mlp": (lambda: [mlp()], "words"),
    "binary_mlp": (lambda: [mlp(activation="tanh")], 2),
    "mlp_regressor": (lambda: [mlp(neural_network.MLPRegressor, activation="logistic")], "numbers"),
    "gaussian_nb": (lambda: [naive_bayes.GaussianNB()], 3),
    "bernoulli_nb": (lambda: [naive_bayes.BernoulliNB()], "words"),
    "multinomial_nb": (lambda: [prep.MinMaxScaler(), naive_bayes.MultinomialNB()], 3),
    "complement_nb": (lambda: [prep.MinMaxScaler(), naive_bayes.ComplementNB()], 3),
    "categorical_nb": (lambda: [bins("ordinal"), naive_bayes.CategoricalNB()], 3),
    "kmeans": (lambda: [prep.StandardScaler(), cluster.KMeans(4, random_state=0)], 2),
    "mixture": (lambda: [mixture.GaussianMixture(3, random_state=0)], 2),
    "isotonic": (lambda: [calibrated(forest(), "isotonic")], 3),
    "sigmoid": (lambda: [calibrated(logistic(), "sigmoid")], 2),
    "sigmoid_forest": (lambda: [calibrated(forest(), "sigmoid")], "words"),
    "soft_voting": (
        lambda: [ensemble.VotingClassifier(members(), voting="soft", flatten_transform=False)],
        3,
    ),
    "hard_voting": (lambda: [ensemble.VotingClassifier(members(), flatten_transform=False)], 3),
    "voting_regressor": (lambda: [ensemble.VotingRegressor(regressors())], "numbers"),
    "stacking": (lambda: [ensemble.StackingClassifier(members(), cv=2)], 3),
    "stacking_regressor": (lambda: [ensemble.StackingRegressor(regressors(), cv=2)], "numbers"),
    "one_vs_rest": (lambda: [multiclass.OneVsRestClassifier(logistic())], 4),
    "one_vs_rest_forest": (lambda: [multiclass.OneVsRestClassifier(forest())], "words"),
    "binary_one_vs_rest": (lambda: [multiclass.OneVsRestClassifier(logistic())], 2),
    "one_vs_one": (lambda: [multiclass.OneVsOneClassifier(logistic())], 4),
    "ada_median": (lambda: [ensemble.AdaBoostRegressor(n_estimators=9, random_state=0)], "numbers"),
    "ada": (lambda: [ensemble.AdaBoostClassifier(n_estimators=6, random_state=0)], 3),
    "bagging": (lambda: [ensemble.BaggingClassifier(logistic(), 3, random_state=0)], 3),
    "bagged_ridge": (
        lambda: [ensemble.BaggingRegressor(linear_model.Ridge(), 3, max_features=3)],
        "numbers",
    ),
    "multi_output": (lambda: [multioutput.MultiOutputRegressor(linear_model.Ridge())], "pairs"),
    "boosting": (
        lambda: [prep.StandardScaler(), ensemble.GradientBoostingClassifier(n_estimators=5)],
        3,
    ),
    "isolation": (lambda: [prep.StandardScaler(), ensemble.IsolationForest(n_estimators=4)], 2),
}
# Name: what encodes the columns of text and of integers, then the steps that follow.
ON_FRAME = {
    "one_hot_linear": (one_hot, lambda: [logistic()]),
    "one_hot_forest": (one_hot, lambda: [forest()]),
    "one_hot_mlp": (one_hot, lambda: [mlp()]),
    "one_hot_scaled": (one_hot, lambda: [prep.StandardScaler(), logistic()]),
    "one_hot_scaled_forest": (one_hot, lambda: [prep.StandardScaler(), forest()]),
    "one_hot_selected": (one_hot, lambda: [feature_selection.SelectKBest(k=9), forest()]),
    "one_hot_normalized": (one_hot, lambda: [prep.Normalizer(), logistic()]),
    "one_hot_bayes": (one_hot, lambda: [naive_bayes.BernoulliNB()]),
    "one_hot_alone": (one_hot, lambda: []),
    "dropped": (lambda: one_hot(drop="first"), lambda: [logistic()]),
    "ordinal_forest": (
        lambda: prep.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
        lambda: [forest()],
    ),
    "target_encoder": (lambda: prep.TargetEncoder(target_type="binary"), lambda: [forest()]),
}


def export(estimator, feeds, **options):
    types = [(name, TYPES[x.dtype.name]([None, x.shape[1]])) for name, x in feeds.items()]
    options = {"zipmap": False} | options if is_classifier(estimator) else None
    return convert_sklearn(estimator, initial_types=types, target_opset=OPSETS, options=options)


def fitted(steps, x, y):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return make_pipeline(*steps).fit(x, y)


def targets(score, kind):
    if kind in ("numbers", "pairs"):
        return score if kind == "numbers" else np.c_[score, np.sin(score)]
    count = 3 if kind == "words" else kind
    classes = np.argsort(np.argsort(score)) * count // len(score)
    return np.array(["low", "mid", "höch"])[classes] if kind == "words" else classes


@cache
def on_matrix(name, dtype="float32"):
    """The export, and feeds of rows that training did not see."""
    steps, kind = ON_MATRIX[name]
    x = np.random.default_rng(0).normal(size=(900, 5)).astype(dtype)
    y = targets(x[:300, 0] + x[:300, 1] * x[:300, 2], kind)
    feeds = {"X": x[300:]}
    return export(fitted(steps(), x[:300], y), feeds), feeds


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)).astype(np.float32), columns=NUMBERS)
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    cities = np.array([f"city {i}" for i in range(8)] + ["Zürich", "", "a long name of a city"])
    frame["city"] = rng.choice(cities, rows).astype(object)
    frame["plan"] = rng.choice(["free", "paid"], rows).astype(object)
    frame["month"] = rng.integers(-3, 9, rows)
    return frame


def feeds_of(frame):
    return {
        name: frame[[name]].to_numpy(object if name in WORDS else frame[name].dtype).copy()
        for name in frame
    }


@cache
def on_frame(name):
    """The export, and feeds of rows that hold categories which training did not see."""
    encoder, steps = ON_FRAME[name]
    frame, rows = customers(400, 0), customers(600, 1)
    y = (frame["a"].fillna(0) + frame["city"].str.len() % 3 + frame["month"] % 2 > 1).to_numpy(int)
    numbers = make_pipeline(impute.SimpleImputer(), prep.StandardScaler())
    columns = compose.make_column_transformer(
        (numbers, NUMBERS), (encoder(), WORDS), (encoder(), INTEGERS)
    )
    rows.loc[::7, "city"], rows.loc[::5, "month"] = "elsewhere", 2**40
    feeds = feeds_of(rows)
    return export(fitted([columns, *steps()], frame, y), feeds), feeds

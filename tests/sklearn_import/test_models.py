"""Each model against scikit-learn itself."""

import numpy as np
import pytest
import sklearn
from booster_data import classes
from sklearn import ensemble, linear_model, naive_bayes, neighbors, svm, tree
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor, kernels
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.model_selection import TunedThresholdClassifierCV as Tuned
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn_data import assert_same, fitted, name_of, numbers, people

from ortcy._importers.sklearn.registry import release

# Off the grid of one decimal, where neighbours would tie.
JITTER = np.random.default_rng(0).normal(size=(2, 200, 4)) / 100
X, Y, NEW = numbers()[0] + JITTER[0], numbers()[1], numbers(seed=1)[0] + JITTER[1]
WORDS = np.array(["low", "mid", "top", "max"], object)
FEW = {"n_estimators": 6, "random_state": 0}
logistic, ridge = linear_model.LogisticRegression(), linear_model.Ridge()
forest, stump = ensemble.RandomForestClassifier(**FEW), tree.DecisionTreeRegressor(max_depth=3)


def scaled(last):
    return make_pipeline(pre.StandardScaler(), last)


def positive(last):
    return make_pipeline(pre.MinMaxScaler((0, 4), clip=True), last)


REGRESSORS = [
    *(ridge, linear_model.LinearRegression(), linear_model.LassoCV(), linear_model.BayesianRidge()),
    *(scaled(linear_model.SGDRegressor()), linear_model.HuberRegressor(), svm.LinearSVR()),
    *(linear_model.TweedieRegressor(), linear_model.PoissonRegressor()),
    *(stump, ensemble.RandomForestRegressor(**FEW), ensemble.ExtraTreesRegressor(**FEW)),
    ensemble.GradientBoostingRegressor(**FEW, loss="quantile"),
    ensemble.GradientBoostingRegressor(**FEW, init=ridge),
    ensemble.HistGradientBoostingRegressor(max_iter=6, loss="poisson"),
    *(ensemble.AdaBoostRegressor(**FEW), ensemble.AdaBoostRegressor(ridge, **FEW)),
    ensemble.BaggingRegressor(**FEW, max_features=3),
    ensemble.BaggingRegressor(ridge, **FEW, max_features=3),
    ensemble.VotingRegressor([("a", ridge), ("b", "drop"), ("c", stump)], weights=[1, 5, 2]),
    ensemble.StackingRegressor([("a", ridge), ("c", stump)], stump, passthrough=True),
    *(
        scaled(MLPRegressor(hidden_layer_sizes=(5, 4), activation=name, max_iter=5))
        for name in ("relu", "tanh")
    ),
    *(scaled(svm.SVR(kernel=kernel)) for kernel in ("rbf", "poly", "sigmoid", "linear")),
    svm.NuSVR(C=1000),
    neighbors.KNeighborsRegressor(3, weights="distance", metric="manhattan"),
    scaled(neighbors.KNeighborsRegressor(metric="cosine")),
    scaled(neighbors.RadiusNeighborsRegressor(2.5, weights="distance")),
    GaussianProcessRegressor(2 * kernels.RBF([1, 2, 3, 4]) + kernels.WhiteKernel(), optimizer=None),
    GaussianProcessRegressor(
        kernels.Matern(2, nu=2.5) * kernels.RationalQuadratic(), optimizer=None, normalize_y=True
    ),
    GridSearchCV(scaled(ridge), {"ridge__alpha": [1, 10]}),
    TransformedTargetRegressor(ridge, func=np.log1p, inverse_func=np.expm1),
    *(
        TransformedTargetRegressor(ridge, transformer=step)
        for step in (
            *(pre.StandardScaler(), pre.MinMaxScaler(), pre.PowerTransformer()),
            pre.QuantileTransformer(n_quantiles=30, output_distribution="normal"),
        )
    ),
]
CLASSIFIERS = [
    *(logistic, scaled(logistic), linear_model.RidgeClassifier(), svm.LinearSVC()),
    *(scaled(linear_model.SGDClassifier(loss)) for loss in ("log_loss", "modified_huber", "hinge")),
    *(
        LinearDiscriminantAnalysis(),
        naive_bayes.GaussianNB(),
        naive_bayes.BernoulliNB(binarize=0.5),
    ),
    *map(positive, (naive_bayes.MultinomialNB(), naive_bayes.ComplementNB())),
    positive(naive_bayes.CategoricalNB(min_categories=5)),
    *(tree.DecisionTreeClassifier(), forest, ensemble.ExtraTreesClassifier(**FEW, max_depth=4)),
    ensemble.GradientBoostingClassifier(**FEW),
    ensemble.GradientBoostingClassifier(**FEW, init=logistic),
    ensemble.HistGradientBoostingClassifier(max_iter=6),
    *(ensemble.AdaBoostClassifier(**FEW), ensemble.AdaBoostClassifier(logistic, **FEW)),
    *(
        ensemble.BaggingClassifier(base, **FEW, max_features=3)
        for base in (None, logistic, svm.SVC())
    ),
    scaled(MLPClassifier((6,), activation="logistic", max_iter=20, random_state=0)),
    *(
        CalibratedClassifierCV(base, method=method, cv=2)
        for base in (forest, logistic)
        for method in ("sigmoid", "isotonic", "temperature")[: 2 + (release() >= (1, 8))]
    ),
    *(
        ensemble.VotingClassifier([("a", logistic), ("b", forest)], voting=voting, weights=[2, 1])
        for voting in ("hard", "soft")
    ),
    ensemble.StackingClassifier([("a", linear_model.RidgeClassifier()), ("b", forest)]),
    *(
        kind(base)
        for kind in (OneVsRestClassifier, OneVsOneClassifier)
        for base in (logistic, forest)
    ),
    *(scaled(svm.SVC(probability=True, random_state=0)), scaled(svm.SVC(kernel="linear"))),
    scaled(svm.NuSVC(nu=0.3, kernel="poly", decision_function_shape="ovo")),
    scaled(svm.SVC(break_ties=True)),
    *(scaled(neighbors.KNeighborsClassifier(weights=name)) for name in ("uniform", "distance")),
    scaled(neighbors.RadiusNeighborsClassifier(1.0, outlier_label="most_frequent")),
    scaled(GaussianProcessClassifier(optimizer=None)),
]


@pytest.mark.parametrize("estimator", REGRESSORS, ids=name_of)
def test_regressors(estimator):
    assert_same(fitted(estimator, X, Y - Y.min() + 1), NEW)


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=name_of)
def test_classifiers(estimator, count):
    labels = WORDS[classes(Y, count)] if count > 2 else classes(Y, count) * 3 - 1
    estimator = fitted(estimator, X, labels)
    np.testing.assert_array_equal(assert_same(estimator, NEW).classes_, estimator.classes_)


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.GradientBoostingClassifier(**FEW, loss="exponential", init="zero"),
        FixedThresholdClassifier(logistic, threshold=0.3, pos_label=False),
        Tuned(forest, cv=2),
    ],
    ids=name_of,
)
def test_only_for_two_classes(estimator):
    assert_same(fitted(estimator, X, Y > 2), NEW)


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.IsolationForest(**FEW, max_features=3),
        scaled(svm.OneClassSVM(nu=0.3)),
        neighbors.LocalOutlierFactor(novelty=True),
        KMeans(5, n_init=1),
    ],
    ids=name_of,
)
def test_models_without_a_target(estimator):
    assert_same(fitted(estimator, X), NEW)


BOTH = np.c_[Y, X[:, 0]]
LABELS, GRADES = (BOTH > 3).astype(int), np.c_[classes(Y, 3), classes(X[:, 0], 2) + 5]


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        *((one, BOTH) for one in (ridge, stump, MultiOutputRegressor(svm.SVR()))),
        *(
            (one, BOTH)
            for one in (
                neighbors.KNeighborsRegressor(),
                MLPRegressor(hidden_layer_sizes=3, max_iter=2),
            )
        ),
        *((one, Y[:, None]) for one in (linear_model.LinearRegression(), ridge)),
        *((one, LABELS) for one in (OneVsRestClassifier(logistic), MLPClassifier(3, max_iter=9))),
        *((one, GRADES) for one in (forest, MultiOutputClassifier(logistic))),
        (neighbors.KNeighborsClassifier(), GRADES),
        (linear_model.RidgeClassifier(), LABELS),
    ],
    ids=lambda x: str(x.shape) if isinstance(x, np.ndarray) else name_of(x),
)
def test_several_outputs(estimator, y):
    assert_same(fitted(estimator, X, y), NEW)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "last",
    [ensemble.RandomForestRegressor(**FEW), ensemble.HistGradientBoostingRegressor(max_iter=9)],
)
def test_no_row_changes_sides_after_a_scaler(last, dtype, isa):
    pipeline = fitted(scaled(last), *numbers(400, dtype=dtype, gaps=0.1))
    assert_same(pipeline, numbers(400, seed=1, dtype=dtype, gaps=0.1)[0])


@pytest.mark.parametrize(
    "kind", [ensemble.HistGradientBoostingRegressor, ensemble.RandomForestRegressor]
)
def test_categorical_splits(kind):
    if "categorical_features" not in kind().get_params():
        pytest.skip(f"scikit-learn {sklearn.__version__} has none in this model")
    estimator = kind(categorical_features=["city", "plan", "shop"])
    estimator.set_params(
        **{name: 8 for name in ("max_iter", "n_estimators") if hasattr(estimator, name)}
    )
    assert_same(fitted(estimator, *people()), people(seed=1)[0])


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine, load_diabetes])
def test_public_tables(load):
    x, y = load(return_X_y=True, as_frame=True)
    tried = [ridge, scaled(svm.SVR()), scaled(ensemble.GradientBoostingRegressor(**FEW))]
    if load is not load_diabetes:
        tried = [
            logistic,
            scaled(forest),
            scaled(MLPClassifier(max_iter=30)),
            naive_bayes.GaussianNB(),
        ]
    for estimator in tried:
        assert_same(fitted(estimator, x[::2], y[::2]), x[1::2], sample=x[:20])


def test_gaussian_bayes_of_many_features():
    x = np.random.default_rng(0).normal(3, size=(120, 70))
    assert_same(naive_bayes.GaussianNB().fit(x[:90], np.arange(90) % 3), x[90:])

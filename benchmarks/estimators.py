"""Every supported estimator and transformer against scikit-learn, as a Predictor serves it.

    pip install ".[bench]"
    python benchmarks/estimators.py [--rows 20000] [--width 200] [--classes 30] [--text] [NAME ...]

Speeds are multiples of the model's own method, on one thread. By default one model of each family
is timed, and with --all every class. A NAME selects the models whose description contains it.
The models that gain least on a batch come first.
"""

import argparse
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

from timing import cpu_name, multiple, print_table, time_in_turn  # isort: skip

import numpy as np
from sklearn import (
    calibration,
    cluster,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_selection,
    gaussian_process,
    impute,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import is_classifier, is_regressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.utils import all_estimators
from threadpoolctl import threadpool_limits

import ortcy
from ortcy._importers.sklearn.registry import model, transformer

BATCH = 1000
# Fitting these takes quadratic time or more, so they get a share of the rows.
SHARES = {"GaussianProcess": 0.1, "QuantileRegressor": 0.02, "TheilSen": 0.02, "SV": 0.5}
# What these hold is counted or categorical.
ON_WHOLE_NUMBERS = ("Encoder", "CategoricalNB", "MultinomialNB", "ComplementNB")


def families() -> list[Any]:
    """One model for each kind of program. A fit stops early where that leaves it as large."""
    logistic, few = linear_model.LogisticRegression(max_iter=5), {"n_estimators": 10}
    members = [("linear", logistic), ("tree", tree.DecisionTreeClassifier(max_depth=6))]
    return [
        preprocessing.StandardScaler(),
        preprocessing.Normalizer(),
        preprocessing.PowerTransformer(),
        preprocessing.QuantileTransformer(output_distribution="normal"),
        preprocessing.KBinsDiscretizer(encode="ordinal"),
        preprocessing.SplineTransformer(),
        preprocessing.PolynomialFeatures(),
        preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        impute.SimpleImputer(),
        decomposition.PCA(0.9),
        feature_selection.SelectKBest(k=2),
        logistic,
        linear_model.Ridge(),
        discriminant_analysis.LinearDiscriminantAnalysis(),
        naive_bayes.GaussianNB(),
        naive_bayes.CategoricalNB(min_categories=20),
        neural_network.MLPClassifier(max_iter=1),
        tree.DecisionTreeClassifier(max_features="sqrt"),
        ensemble.ExtraTreesClassifier(**few),
        ensemble.HistGradientBoostingRegressor(max_iter=20),
        ensemble.IsolationForest(**few),
        ensemble.AdaBoostRegressor(tree.ExtraTreeRegressor(max_depth=3), **few),
        ensemble.VotingClassifier(members, voting="soft"),
        ensemble.StackingClassifier(members, logistic, cv=2),
        calibration.CalibratedClassifierCV(logistic, method="isotonic", cv=2),
        multiclass.OneVsOneClassifier(logistic),
        svm.SVC(),
        svm.SVR(kernel="poly"),
        neighbors.KNeighborsClassifier(),
        neighbors.KNeighborsRegressor(metric="cosine"),
        neighbors.RadiusNeighborsRegressor(),
        cluster.KMeans(50, n_init=1, max_iter=2),
        gaussian_process.GaussianProcessRegressor(optimizer=None),
        gaussian_process.GaussianProcessClassifier(optimizer=None),
    ]


def others(known: list[Any]) -> Iterator[Any]:
    """Yields each other supported class that needs no argument, with a cheap fit."""
    names = (model.importers | transformer.importers).keys() - {type(x).__name__ for x in known}
    cheap = {"n_estimators": 10, "max_iter": 5, "cv": 2, "n_init": 1, "novelty": True}
    cheap |= {"max_subpopulation": 50, "outlier_label": "most_frequent"}
    for name, kind in all_estimators():
        if name not in names or name.endswith("Vectorizer"):
            continue
        try:
            estimator = kind()
        except TypeError:  # it wraps another
            continue
        settings = {k: v for k, v in cheap.items() if k in estimator.get_params()}
        if hasattr(estimator, "kernel"):  # an early stop would leave few support vectors
            settings.pop("max_iter", None)
        if hasattr(estimator, "max_features"):
            settings["max_features"] = 0.1
        yield estimator.set_params(**settings)


def fitted(estimator: Any, options: argparse.Namespace) -> tuple[Any, Any]:
    """Returns the model, and a batch for it."""
    name, rng = type(estimator).__name__, np.random.default_rng(0)
    share = next((share for key, share in SHARES.items() if key in name), 1)
    rows = max(int(options.rows * share), 3 * options.classes)
    x: Any = rng.normal(size=(rows + BATCH, options.width))
    y = (x[:, 0] * x[:, -1] + x.sum(axis=1) / options.width**0.5 + rng.normal(size=len(x)))[:rows]
    labels = y.argsort().argsort() * options.classes // rows
    y = np.exp(y / 9) if is_regressor(estimator) and not is_classifier(estimator) else labels
    if any(key in name for key in ON_WHOLE_NUMBERS):
        x = np.minimum(np.floor(abs(x) * 3), 5)
    if hasattr(estimator, "radius"):  # which takes in a hundredth of the rows
        estimator.radius = np.quantile(np.linalg.norm(x[:500] - x[500:1000], axis=1), 0.01)
    if options.text:
        x = [" ".join(f"w{i}" for i in rng.zipf(1.2, 40) % (10 * rows)) for _ in x]
        estimator = make_pipeline(TfidfVectorizer(), estimator)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return estimator.fit(x[:rows], np.c_[y, y] if "MultiTask" in name else y), x[rows:]


def speeds(estimator: Any, batch: Any, rounds: int) -> list[float]:
    """Returns the speed on the batch, and that on one row."""
    predictor, ratios = ortcy.Predictor(estimator, intra_op_num_threads=1), []
    method = next(x for x in ("predict_proba", "predict", "transform") if hasattr(estimator, x))
    sides = {"ortcy": getattr(predictor, method), "library": getattr(estimator, method)}
    ours, theirs = (side(batch) for side in sides.values())
    theirs = theirs.toarray() if hasattr(theirs, "toarray") else theirs
    np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-6)
    for rows in (batch, batch[:1]):
        times = time_in_turn({n: partial(side, rows) for n, side in sides.items()}, rounds, 0.003)
        ratios.append(times["library"] / times["ortcy"])
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--rows", type=int, default=2000, help="of the training")
    parser.add_argument("--width", type=int, default=20)
    parser.add_argument("--classes", type=int, default=3)
    parser.add_argument("--text", action="store_true", help="put TF-IDF before each model")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--slowest", type=int, help="list only so many, and the median")
    options = parser.parse_args()

    estimators = families()
    estimators += list(others(estimators)) if options.all else []
    print(cpu_name())
    results = []
    for estimator in estimators:
        title = " ".join(repr(estimator).split())[:60]
        if options.names and not any(name in title for name in options.names):
            continue
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                trained, batch = fitted(estimator, options)
            except (TypeError, ValueError) as error:
                print(f"scikit-learn cannot fit {title}: {error!s:.40}", file=sys.stderr)
            else:
                results.append((speeds(trained, batch, options.rounds), title))
    median = np.median([ratios for ratios, _ in results], axis=0), f"The median of {len(results)}"
    listed = [*sorted(results)[: options.slowest], median]
    rows = [[title, *map(multiple, ratios)] for ratios, title in listed]
    print_table(["Model", f"{BATCH:,} rows", "One row"], rows)


if __name__ == "__main__":
    main()

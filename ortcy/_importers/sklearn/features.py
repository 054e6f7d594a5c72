"""Transformers that make other columns of several, or choose among them."""

from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.answers import Answers
from ortcy._importers.data import MIXED, Data
from ortcy._importers.sklearn.linear import precision_with, product
from ortcy._importers.sklearn.registry import answer, model, transformer
from ortcy._ir.value import Value, concat, constant

_SELECTORS = (
    "GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr SelectFromModel SelectFwe SelectKBest "
    "SelectPercentile SequentialFeatureSelector VarianceThreshold"
)
transformer(_SELECTORS)(lambda step, data: data.select(step.get_support(indices=True)))


@model("RFE RFECV")
def _after_elimination(step: Any, data: Data) -> Answers:
    probe = None if data.probe is None else step.transform(data.probe)
    return answer(step.estimator_, replace(data.select(step.get_support(True)), probe=probe))


def normalized(x: Value, norm: str, is_sparse: bool) -> Value:
    """Divides each row by its norm, as scikit-learn's `normalize` does."""
    if is_sparse:  # it then adds in float64, and skips only a norm of 0
        terms = (x * x if norm == "l2" else abs(x)).astype(np.float64)
        size = terms.max() if norm == "max" else terms.sum()
        size = np.sqrt(size) if norm == "l2" else size
        return (x / np.where(size == 0, 1, size)).astype(x.dtype)
    size = (
        np.sqrt((x * x).sum()) if norm == "l2" else abs(x).sum() if norm == "l1" else abs(x).max()
    )
    return x / np.where(size < 10 * np.finfo(x.dtype).eps, 1, size)


@transformer("Normalizer")
def _normalizer(step: Any, data: Data) -> Data:
    data.require_finite(data.compute())
    result = data.compute(lambda x: normalized(x, step.norm, bool(data.is_sparse)))
    # numpy has its own order for a longer sum of dense columns.
    is_exact = step.norm == "max" or data.width < 3 or bool(data.is_sparse)
    scaled = data.derived(result, data.precision, is_exact, is_finite=True)
    return replace(scaled, is_sparse=data.is_sparse)


@transformer("PolynomialFeatures")
def _polynomial(step: Any, data: Data) -> Data:
    terms = [tuple(np.repeat(np.arange(data.width), row).tolist()) for row in step.powers_]

    def expanded(x: Value) -> Value:
        # A term is its first factor times the term of the others.
        levels = [constant(1, x.dtype), x]
        in_level: dict[tuple[int, ...], int] = {(i,): i for i in range(x.width)}
        in_all: dict[tuple[int, ...], int] = {(): 0, **{t: 1 + i for t, i in in_level.items()}}
        for degree in range(2, max(map(len, terms)) + 1):
            needed = list(dict.fromkeys(term[-degree:] for term in terms if len(term) >= degree))
            others = levels[-1][:, [in_level[term[1:]] for term in needed]]
            levels.append(others * x[:, [term[0] for term in needed]])
            in_level = {term: i for i, term in enumerate(needed)}
            in_all |= {term: len(in_all) + i for term, i in in_level.items()}
        return concat(levels)[:, [in_all[term] for term in terms]]

    data.require_finite(data.compute())
    sources = [set(data.origins[list(term)].tolist()) for term in terms]
    origins = [of_term.pop() if len(of_term) == 1 else MIXED for of_term in sources]
    result = data.derived(data.compute(expanded), data.precision, origin=origins)
    result.columns["rounding"] *= step.powers_ @ data.is_rounded > 0
    return replace(result, is_sparse=data.is_sparse)


def _projected(data: Data, weights: Array, offset: Any, scale: Any = None) -> Data:
    result = product(data, weights, offset)
    result = result if scale is None else result / scale
    return data.derived(result, precision_with(data, weights), is_exact=False)


@transformer("PCA IncrementalPCA TruncatedSVD")
def _projection(step: Any, data: Data) -> Data:
    weights, spreads = step.components_.T, np.sqrt(step.explained_variance_)
    offset = -(step.mean_ @ weights) if hasattr(step, "mean_") else 0
    scale = np.maximum(spreads, np.finfo(spreads.dtype).eps)
    whitens = getattr(step, "whiten", False)
    if hasattr(step, "mean_"):  # which scikit-learn subtracts only after the product
        sizes = np.abs(step.mean_) @ np.abs(weights) / (scale if whitens else 1)
        data.inputs.term_sizes[id(step)] = float(sizes.max())
    return _projected(data, weights, offset, scale if whitens else None)


@transformer("LinearDiscriminantAnalysis")
def _discriminants(step: Any, data: Data) -> Data:
    weights = step.scalings_[:, : step._max_components]
    offset = -(step.xbar_ @ weights) if step.solver == "svd" else 0
    return _projected(data, weights, offset)

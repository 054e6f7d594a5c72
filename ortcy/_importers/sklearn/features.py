"""Transformers that make other columns of several, or choose among them."""

from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.data import DOUBLE_ERROR, FLOAT_ERROR, MIXED, Data, side_by_side
from ortcy._importers.sklearn.linear import precision_with, product
from ortcy._importers.sklearn.registry import answer, model, transformer
from ortcy._ir.ops import FLOAT64
from ortcy._ir.value import Value, concat, constant, lookup, searchsorted
from ortcy.errors import ModelError

_SELECTORS = (
    "GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr SelectFromModel SelectFwe SelectKBest "
    "SelectPercentile SequentialFeatureSelector VarianceThreshold"
)
transformer(_SELECTORS)(lambda step, data: data.select(step.get_support(indices=True)))
model("RFE RFECV")(lambda step, data: answer(step.estimator_, data.select(step.get_support(True))))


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
    traits = data.rounding(2 * data.columns["error"].max())
    traits |= {"is_finite": True, "offset": data.columns["offset"] > 0}
    result = data.compute(lambda x: normalized(x, step.norm, bool(data.is_sparse)))
    return replace(data.derived(result, data.precision, **traits), is_sparse=data.is_sparse)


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
    traits = {name: step.powers_ @ data.columns[name] for name in ("error", "offset")}
    traits["origin"] = [origins.pop() if len(origins) == 1 else MIXED for origins in sources]
    traits["rounded_in"] = ((step.powers_ > 0) * data.columns["rounded_in"]).max(axis=1)
    result = data.derived(data.compute(expanded), data.precision, **traits)
    return replace(result, is_sparse=data.is_sparse)


def _projected(data: Data, weights: Array, offset: Any, scale: Any, spread: float) -> Data:
    """`spread` is the size of the results, apart from the offset."""
    result = product(data, weights, offset)
    sizes = (np.abs(offset) + spread) / (1 if scale is None else scale)
    result = result if scale is None else result / scale
    precision = precision_with(data, weights)
    return data.derived(result, precision, offset=sizes, **data.rounding(FLOAT_ERROR))


@transformer("PCA IncrementalPCA TruncatedSVD")
def _projection(step: Any, data: Data) -> Data:
    weights, spreads = step.components_.T, np.sqrt(step.explained_variance_)
    offset = -(step.mean_ @ weights) if hasattr(step, "mean_") else 0
    scale = np.maximum(spreads, np.finfo(spreads.dtype).eps)
    whitens = getattr(step, "whiten", False)
    return _projected(data, weights, offset, scale if whitens else None, spreads.max())


@transformer("LinearDiscriminantAnalysis")
def _discriminants(step: Any, data: Data) -> Data:
    weights = step.scalings_[:, : step._max_components]
    offset = -(step.xbar_ @ weights) if step.solver == "svd" else 0
    return _projected(data, weights, offset, None, 1)


def _pieces(spline: Any, extrapolation: str) -> tuple[Array, Array, Array]:
    """Returns the edges between pieces, their starts, and coefficients [piece, power, spline]."""
    degree = spline.k
    knots = np.unique(spline.t[degree : len(spline.t) - degree])
    starts = np.r_[knots[0], knots]
    factorials = np.cumprod([1, *range(1, degree + 1)])
    # A spline that wraps by itself would move a start by rounding, and so to another piece.
    derivatives = (spline(starts, nu, extrapolate=True) for nu in range(degree + 1))
    series = np.stack(list(derivatives), axis=1) / factorials[:, None]
    if extrapolation in ("continue", "periodic"):
        return knots[1:-1], starts[1:-1], series[1:-1]
    series[[0, -1], 1 + (extrapolation == "linear") :] = 0
    if degree == 0 and extrapolation == "constant":  # scikit-learn fills `degree` columns there
        series[0] = 0
    return knots, starts, series


def _splines(step: Any, spline: Any, column: Data) -> Value:
    low, high = spline.t[spline.k], spline.t[-spline.k - 1]
    takes_missing = getattr(step, "handle_missing", "") == "zeros"
    raw = column.values(FLOAT64) if takes_missing else column.finite_values(FLOAT64)
    x = np.where(np.isnan(raw), low, raw) if takes_missing else raw
    if step.extrapolation == "error":
        column.require((x >= low) & (x <= high), "it is beyond the knots of the splines")
    if high == low:  # the column was constant, and all its splines are 0
        return x * np.zeros(spline.c.shape[1] - (not step.include_bias))
    if step.extrapolation == "periodic":
        x = x - np.floor((x - low) / (high - low)) * (high - low)
    edges, starts, series = _pieces(spline, step.extrapolation)
    series = series if step.include_bias else series[:, :, :-1]
    piece = searchsorted([edges], x)
    distance, result = x - lookup(piece, starts), lookup(piece, series[:, -1])
    for power in reversed(range(spline.k)):
        result = result * distance + lookup(piece, series[:, power])
    return np.where(np.isnan(raw), 0, result) if takes_missing else result


@transformer("SplineTransformer")
def _spline(step: Any, data: Data) -> Data:
    if step.extrapolation == "linear" and step.degree < 2 and data.width > 1:
        raise ModelError(
            "with a degree below 2 and extrapolation='linear', scikit-learn's splines are faulty "
            "from the second column on; use 'continue', which means the same"
        )
    pieces = []
    for index, spline in enumerate(step.bsplines_):
        column = data.select(index)
        traits = column.rounding(DOUBLE_ERROR + 4 * column.columns["error"])
        result = _splines(step, spline, column)
        pieces.append(column.derived(result, data.precision, offset=1, **traits))
    return replace(side_by_side(pieces), is_sparse=step.sparse_output)

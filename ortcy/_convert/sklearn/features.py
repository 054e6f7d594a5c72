"""Transformers that make other columns of several, or choose among them."""

from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._convert.data import DOUBLE_ERROR, FLOAT_ERROR, MIXED, Data, side_by_side
from ortcy._convert.net import DOUBLE, FLOAT, INT64, Tensor, concat
from ortcy._convert.sklearn.linear import product
from ortcy._convert.sklearn.registry import answer, model, transformer
from ortcy._convert.trees import intervals
from ortcy._dtypes import Array
from ortcy._graph.graph import ML
from ortcy.errors import ModelError

_SELECTORS = (
    "GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr SelectFromModel SelectFwe SelectKBest "
    "SelectPercentile SequentialFeatureSelector VarianceThreshold"
)
transformer(_SELECTORS)(lambda step, data: data.select(step.get_support(indices=True)))
model("RFE RFECV")(lambda step, data: answer(step.estimator_, data.select(step.get_support(True))))


@transformer("Normalizer")
def _normalizer(step: Any, data: Data) -> Data:
    def normalized(x: Tensor) -> Tensor:
        if data.is_sparse and x.element == FLOAT and step.norm != "max":  # it keeps text sparse
            return x.apply("Normalizer", domain=ML, norm=step.norm.upper())
        reducer = {"l1": "ReduceL1", "l2": "ReduceL2", "max": "ReduceMax"}[step.norm]
        size = x.apply("Abs").reduce(reducer)
        least = 10 * np.finfo(np.float32 if x.element == FLOAT else np.float64).eps
        return x / size.replaced(size.apply("Less", least), 1)

    data.refuse_missing()
    result = data.computed(normalized)
    result = result if data.is_sparse else result.refusing(data.tensor(FLOAT))
    traits = data.rounding(2 * data.columns["error"].max())
    traits |= {"is_tame": True, "offset": data.columns["offset"] > 0}
    scaled = data.of(result, data.precision, **traits)
    return replace(scaled, is_sparse=data.is_sparse)


@transformer("PolynomialFeatures")
def _polynomial(step: Any, data: Data) -> Data:
    terms = [tuple(np.repeat(np.arange(data.width), row).tolist()) for row in step.powers_]

    def expanded(x: Tensor) -> Tensor:
        # A term is its first factor times the term of the others.
        levels = [x.take(0) * 0 + 1, x]
        level: dict[tuple[int, ...], int] = {(i,): i for i in range(x.width)}
        places: dict[tuple[int, ...], int] = {(): 0, **{term: 1 + i for term, i in level.items()}}
        for degree in range(2, max(map(len, terms)) + 1):
            own = list(dict.fromkeys(term[-degree:] for term in terms if len(term) >= degree))
            others = levels[-1].take([level[term[1:]] for term in own])
            levels.append(others * x.take([term[0] for term in own]))
            level = {term: i for i, term in enumerate(own)}
            places |= {term: len(places) + i for term, i in level.items()}
        return concat(levels).take([places[term] for term in terms])

    sources = [set(data.origins[list(term)].tolist()) for term in terms]
    origins = [own.pop() if len(own) == 1 else MIXED for own in sources]
    data.refuse_missing()
    is_tame = data.is_tame and max(map(len, terms)) <= 2
    traits = {"origin": origins, "is_tame": is_tame}
    traits |= {name: step.powers_ @ data.columns[name] for name in ("error", "offset")}
    traits["rounded_in"] = ((step.powers_ > 0) * data.columns["rounded_in"]).max(axis=1)
    result = data.of(data.computed(expanded), data.precision, **traits)
    return replace(result, is_sparse=data.is_sparse)


@transformer("PCA IncrementalPCA TruncatedSVD")
def _projection(step: Any, data: Data) -> Data:
    weights = step.components_.T
    offset = -(step.mean_ @ weights) if hasattr(step, "mean_") else 0
    result, precision = product(data, weights, offset)
    spreads = np.sqrt(step.explained_variance_)
    sizes = np.abs(offset) + spreads.max()
    if getattr(step, "whiten", False):
        scale = np.maximum(spreads, np.finfo(spreads.dtype).eps)
        result, sizes = result / scale, sizes / scale
    return data.of(result, precision, offset=sizes, **data.rounding(FLOAT_ERROR))


@transformer("LinearDiscriminantAnalysis")
def _discriminants(step: Any, data: Data) -> Data:
    weights = step.scalings_[:, : step._max_components]
    offset = -(step.xbar_ @ weights) if step.solver == "svd" else 0
    result, precision = product(data, weights, offset)
    return data.of(result, precision, offset=np.abs(offset) + 1, **data.rounding(FLOAT_ERROR))


def _pieces(spline: Any, extrapolation: str) -> tuple[Array, Array, Array]:
    """The edges between pieces, each piece's start, and its coefficients [piece, power, spline]."""
    degree = spline.k
    knots = np.unique(spline.t[degree : len(spline.t) - degree])
    starts = np.r_[knots[0], knots]
    factorials = np.cumprod([1, *range(1, degree + 1)])
    series = np.stack([spline(starts, nu) / factorials[nu] for nu in range(degree + 1)], axis=1)
    if extrapolation == "continue" or spline.extrapolate == "periodic":
        return knots[1:-1], starts[1:-1], series[1:-1]
    series[[0, -1], 1 + (extrapolation == "linear") :] = 0
    if degree == 0 and extrapolation == "constant":  # scikit-learn fills `degree` columns there
        series[0] = 0
    return knots, starts, series


def _splines(step: Any, spline: Any, x: Tensor) -> Tensor:
    low, high = spline.t[spline.k], spline.t[-spline.k - 1]
    is_missing = x.apply("IsNaN")
    takes_missing = getattr(step, "handle_missing", "") == "zeros"
    x = x.replaced(is_missing, low) if takes_missing else x.refusing(x)
    if step.extrapolation == "error":
        x = x.refusing((x - low).apply("Min", high - x).apply("Sqrt"))
    if high == low:  # the column was constant, and all its splines are 0
        return x * np.zeros(spline.c.shape[1] - (not step.include_bias))
    if step.extrapolation == "periodic":
        x = x - ((x - low) / (high - low)).apply("Floor") * (high - low)
    edges, starts, series = _pieces(spline, step.extrapolation)
    series = series if step.include_bias else series[:, :, :-1]
    piece = intervals(x, [edges]).cast(INT64)
    distance, result = x - piece.pick(starts), piece.pick(series[:, -1])
    for power in reversed(range(spline.k)):
        result = result * distance + piece.pick(series[:, power])
    return result.replaced(is_missing, 0) if takes_missing else result


@transformer("SplineTransformer")
def _spline(step: Any, data: Data) -> Data:
    if step.extrapolation == "linear" and step.degree < 2 and data.width > 1:
        raise ModelError(
            "with a degree below 2 and extrapolation='linear', scikit-learn's splines are faulty "
            "from the second column on; use 'continue', which means the same"
        )
    if getattr(step, "handle_missing", "") != "zeros":
        data.refuse_missing()
    pieces = []
    for index, spline in enumerate(step.bsplines_):
        column = data.select(index)
        result = _splines(step, spline, column.tensor(DOUBLE))
        traits = column.rounding(DOUBLE_ERROR + 4 * column.columns["error"])
        traits |= {"is_tame": True, "offset": 1}
        pieces.append(column.of(result, data.precision, **traits))
    return replace(side_by_side(pieces), is_sparse=step.sparse_output)

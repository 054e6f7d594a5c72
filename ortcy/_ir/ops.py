"""The one table of operations.

Every value is a matrix with a row for each row of the data. An operation takes some values, its
arguments, and some constants, its attributes. Element-wise operations have numpy's names, and an
argument of one column is broadcast to the others' width.

To add an element-wise function, give it a formula here. If it needs a loop of its own, give it a
number in `Function` and a line in kernels/rows/functions.hpp instead.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Protocol, TypeAlias

import numpy as np

from ortcy._dtypes import Array
from ortcy._ir.binned import BinnedTrees
from ortcy._ir.forest import Forest

DType: TypeAlias = np.dtype[Any]
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
INT64: DType = np.dtype(np.int64)
BOOL: DType = np.dtype(bool)
TEXT: DType = np.dtype(object)
REALS = (FLOAT32, FLOAT64)
NUMBERS = (*REALS, INT64)
DTYPES = (*NUMBERS, BOOL, TEXT)

# The kernel's element-wise loops, by their stored numbers. Where ONNX has an operator that does
# just the same, the loop has its name.
Function = IntEnum(
    "Function",
    "Add Mul Max Min Sub Less LessOrEqual Equal Where Div Pow Neg Abs Sqrt Exp Log Tanh Sigmoid "
    "Floor Sin Cos Round Expit Erf",
    start=0,
)
# What `measure` adds up, or maximizes, over the features of a row x and a sample s: (x - s)^2,
# |x - s|, the largest |x - s|, x * s, or |x - s|^power. The last is the mean of those (x - s)^2
# that are not NaN, or infinity if all are.
MEASURES = ("squares", "magnitudes", "largest", "product", "powers", "shared_squares")
# A tree's last measure is the haversine of the angle between two pairs of latitude and longitude.
TREE_MEASURES = (*MEASURES[:3], "haversine")


class Typed(Protocol):
    dtype: DType
    width: int


ResultType: TypeAlias = tuple[DType, int]


@dataclass(frozen=True)
class Operation:
    """One row of the table.

    Attributes:
        result_type: Takes the arguments and the attributes, and returns the result's dtype and
            width. It raises TypeError or ValueError if they do not fit together.
        onnx: The standard operator that does the same, element by element, if there is one.
        function: The kernel's loop for an element-wise operation, and `meaning` the same in numpy.
        formula: For an element-wise operation without a loop, the same in other operations.
        is_exact: Whether every implementation of the loop gives the same bits.
        cost: About how many nanoseconds the loop takes for one element.
        takes_integers: Whether the loop exists for int64.
    """

    result_type: Callable[..., ResultType]
    onnx: str = ""
    function: Function | None = None
    meaning: Callable[..., Any] | None = None
    formula: Callable[..., Any] | None = None
    is_exact: bool = True
    cost: float = 0.12
    takes_integers: bool = False


def _expect(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"expected {what}")


def _common_dtype(arguments: tuple[Typed, ...], allowed: tuple[DType, ...]) -> DType:
    dtypes = {argument.dtype for argument in arguments}
    if len(dtypes) != 1 or not dtypes <= set(allowed):
        names = ", ".join(argument.dtype.name for argument in arguments)
        raise TypeError(f"the operation does not take arguments of {names}")
    return dtypes.pop()


def _common_width(arguments: tuple[Typed, ...]) -> int:
    widths = {argument.width for argument in arguments} - {1}
    _expect(len(widths) < 2, "arguments of one width")
    return max(widths, default=1)


def _elementwise(
    arity: int, allowed: tuple[DType, ...], gives: DType | None = None
) -> Callable[..., ResultType]:
    def result_type(*arguments: Typed) -> ResultType:
        _expect(len(arguments) == arity, f"{arity} arguments")
        dtype = _common_dtype(arguments, allowed)
        return dtype if gives is None else gives, _common_width(arguments)

    return result_type


_unary, _binary = _elementwise(1, REALS), _elementwise(2, REALS)
_arithmetic, _logical = _elementwise(2, NUMBERS), _elementwise(2, (BOOL,))
_comparison, _predicate = _elementwise(2, (*NUMBERS, BOOL), BOOL), _elementwise(1, REALS, BOOL)


def _where(condition: Typed, chosen: Typed, otherwise: Typed) -> ResultType:
    _common_dtype((condition,), (BOOL,))
    dtype = _common_dtype((chosen, otherwise), (*NUMBERS, TEXT))
    return dtype, _common_width((condition, chosen, otherwise))


def _loop(
    function: Function,
    meaning: Callable[..., Any],
    result_type: Callable[..., ResultType] = _unary,
) -> Operation:
    takes_integers = result_type not in (_unary, _binary)
    return Operation(result_type, function.name, function, meaning, takes_integers=takes_integers)


def _approximation(function: Function, meaning: Callable[..., Any], **traits: Any) -> Operation:
    return replace(replace(_loop(function, meaning), is_exact=False, cost=0.5), **traits)


def _expit(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def _erf(x: Array) -> Any:
    return np.vectorize(math.erf, otypes=[x.dtype])(x)


def _formula(
    formula: Callable[..., Any], onnx: str = "", result_type: Callable[..., ResultType] = _unary
) -> Operation:
    return Operation(result_type, onnx, formula=formula)


def _with_sign_of(x: Any, magnitude: Any) -> Any:
    return np.where(x < 0, -magnitude, magnitude)


def _log1p(x: Any) -> Any:
    # The quotient undoes the rounding of the sum.
    grown = x + 1
    return np.where((grown == 1) | (x == np.inf), x, np.log(grown) * (x / (grown - 1)))


def _expm1(x: Any) -> Any:
    series = 1
    for power in range(7, 1, -1):
        series = x / power * series + 1
    return np.where(abs(x) < 0.02, x * series, np.exp(x) - 1)


def _arcsinh(x: Any) -> Any:
    size, square = abs(x), x * x
    small = np.log1p(size + square / (np.sqrt(square + 1) + 1))
    return _with_sign_of(x, np.where(size > 1e9, np.log(size) + np.log(2), small))


F = Function
_ELEMENTWISE = {
    "add": _loop(F.Add, np.add, _arithmetic),
    "subtract": _loop(F.Sub, np.subtract, _arithmetic),
    "multiply": _loop(F.Mul, np.multiply, _arithmetic),
    "maximum": _loop(F.Max, np.maximum, _arithmetic),
    "minimum": _loop(F.Min, np.minimum, _arithmetic),
    "divide": _loop(F.Div, np.divide, _binary),
    "power": _approximation(F.Pow, np.power, result_type=_binary, cost=12),
    "less": _loop(F.Less, np.less, _comparison),
    "less_equal": _loop(F.LessOrEqual, np.less_equal, _comparison),
    "equal": _loop(F.Equal, np.equal, _comparison),
    "where": _loop(F.Where, np.where, _where),
    "negative": _loop(F.Neg, np.negative),
    "absolute": _loop(F.Abs, np.absolute),
    "sqrt": _loop(F.Sqrt, np.sqrt),
    "floor": _loop(F.Floor, np.floor),
    "rint": _loop(F.Round, np.rint),
    "exp": _approximation(F.Exp, np.exp),
    "log": _approximation(F.Log, np.log),
    "tanh": _approximation(F.Tanh, np.tanh),
    "sin": _approximation(F.Sin, np.sin),
    "cos": _approximation(F.Cos, np.cos),
    "erf": _approximation(F.Erf, _erf),
    # Like onnxruntime's Sigmoid, the first loses the digits of a small result.
    "sigmoid": _approximation(F.Sigmoid, _expit),
    "expit": _approximation(F.Expit, _expit, onnx="Sigmoid"),
    # The kernel holds a boolean as 0 or 1.
    "logical_and": Operation(_logical, "And", F.Min),
    "logical_or": Operation(_logical, "Or", F.Max),
    "logical_not": _formula(lambda x: np.equal(x, False), "Not", _elementwise(1, (BOOL,))),
    "greater": _formula(lambda a, b: b < a, "Greater", _comparison),
    "greater_equal": _formula(lambda a, b: b <= a, "GreaterOrEqual", _comparison),
    "not_equal": _formula(lambda a, b: ~(a == b), "", _comparison),
    "isnan": _formula(lambda x: x != x, "IsNaN", _predicate),
    "isinf": _formula(lambda x: abs(x) == np.inf, "", _predicate),
    "isfinite": _formula(lambda x: abs(x) < np.inf, "", _predicate),
    "fabs": _formula(abs),
    "square": _formula(lambda x: x * x),
    "reciprocal": _formula(lambda x: 1 / x, "Reciprocal"),
    "ceil": _formula(lambda x: -np.floor(-x), "Ceil"),
    "sign": _formula(lambda x: _with_sign_of(x, np.where(abs(x) > 0, 1, x))),
    "cbrt": _formula(lambda x: _with_sign_of(x, abs(x) ** (1 / 3))),
    "exp2": _formula(lambda x: 2**x),
    "exp10": _formula(lambda x: 10**x),
    "expm1": _formula(_expm1),
    "log1p": _formula(_log1p),
    "log2": _formula(lambda x: np.log(x) / np.log(2)),
    "log10": _formula(lambda x: np.log(x) / np.log(10)),
    "logit": _formula(lambda x: np.log(x / (1 - x))),
    "sinh": _formula(lambda x: (np.expm1(x) - np.expm1(-x)) / 2),
    "arcsinh": _formula(_arcsinh),
}


def _is_vector(array: Array, *dtypes: DType) -> bool:
    return array.ndim == 1 and array.dtype in dtypes


def _input(*, name: str, dtype: DType, width: int) -> ResultType:
    """One input of the model, which holds some of the user's columns."""
    _expect(dtype in (*NUMBERS, TEXT) and width > 0, f"numbers or text in the input {name!r}")
    return dtype, width


def _switch(*, name: str) -> ResultType:
    """Whether some columns came as float32. It is settled for each compilation."""
    return BOOL, 1


def _constant(*, values: Array) -> ResultType:
    """The same values in every row."""
    _expect(_is_vector(values, *DTYPES) and values.size, "a vector of values")
    return values.dtype, len(values)


def _cast(x: Typed, *, dtype: DType) -> ResultType:
    """The values in another dtype. NaN, or a real beyond int64, becomes the least int64."""
    _expect(TEXT not in (x.dtype, dtype) and dtype in NUMBERS, "a cast of numbers")
    return dtype, x.width


def _take(x: Typed, *, indices: Array) -> ResultType:
    """The columns at these indices."""
    are_within = indices.size and indices.min() >= 0 and indices.max() < x.width
    _expect(_is_vector(indices, INT64) and are_within, f"indices below {x.width}")
    return x.dtype, len(indices)


def _concat(*parts: Typed) -> ResultType:
    """The columns of all parts, side by side."""
    return _common_dtype(parts, DTYPES), sum(part.width for part in parts)


def _take_along(x: Typed, indices: Typed) -> ResultType:
    """In each row, the columns that this row's indices name."""
    _common_dtype((indices,), (INT64,))
    return _common_dtype((x,), NUMBERS), indices.width


def _reduce(x: Typed, *, groups: int) -> ResultType:
    """One result for each of `groups` equal runs of columns, folded from first to last."""
    _expect(groups > 0 and x.width % groups == 0, "equal groups of columns")
    return _common_dtype((x,), REALS), groups


def _argmax(x: Typed) -> ResultType:
    """The index of each row's first largest value."""
    _common_dtype((x,), REALS)
    return INT64, 1


def _argsort(x: Typed, *, count: int) -> ResultType:
    """The indices of each row's `count` least values, in order. Ties keep their order."""
    _common_dtype((x,), REALS)
    _expect(0 < count <= x.width, f"a count of at most {x.width}")
    return INT64, count


def _searchsorted(x: Typed, *, edges: Array, offsets: Array) -> ResultType:
    """For column i, how many of the increasing `edges[offsets[i]:offsets[i + 1]]` are at most it.

    NaN is above them all.
    """
    _expect(_is_vector(edges, _common_dtype((x,), REALS)), "edges of the argument's dtype")
    _expect(_is_vector(offsets, INT64) and len(offsets) == x.width + 1, "edges for each column")
    is_partition = offsets[0] == 0 and offsets[-1] == len(edges) and (np.diff(offsets) >= 0).all()
    _expect(is_partition, "offsets that divide the edges")
    return INT64, x.width


def _encode(x: Typed, *, keys: Array) -> ResultType:
    """Each value's index among the keys, or their number if it is none of them. NaN finds NaN."""
    _expect(_is_vector(keys, _common_dtype((x,), (*NUMBERS, TEXT))), "keys of the argument's dtype")
    return INT64, x.width


def _lookup(indices: Typed, *, table: Array) -> ResultType:
    """Each index's entry, or row, of the table. A check must refuse any index beyond it."""
    _common_dtype((indices,), (INT64,))
    _expect(table.ndim in (1, 2) and table.size and table.dtype in DTYPES, "a table")
    return table.dtype, indices.width * table[:1].size


def _embed(indices: Typed, *, table: Array) -> ResultType:
    """Each index's row of the table, as ONNX's Gather has it.

    A negative index counts from the end, and one out of range makes the run fail.
    """
    _common_dtype((indices,), (INT64,))
    _expect(table.ndim == 2 and table.size and table.dtype in REALS, "a matrix of reals")
    return table.dtype, indices.width * table.shape[1]


def _one_hot(indices: Typed, *, count: int) -> ResultType:
    """`count` columns for each index, of which the one that it names, if any, is 1."""
    _common_dtype((indices,), (INT64,))
    _expect(count > 0, "some columns")
    return FLOAT32, indices.width * count


def _product(x: Typed, *, weights: Array) -> ResultType:
    """Each row times a matrix."""
    fits = weights.ndim == 2 and len(weights) == x.width and weights.size
    _expect(fits and weights.dtype == _common_dtype((x,), REALS), f"{x.width} rows of weights")
    return x.dtype, weights.shape[1]


def _forest(x: Typed, *, forest: Forest) -> ResultType:
    """The sums of the leaves, tree by tree.

    Branches compare in the argument's dtype, and the sums have the dtype of the leaves.
    """
    _expect(forest.thresholds.dtype == _common_dtype((x,), REALS), "thresholds of the same dtype")
    _expect(forest.features.max(initial=0) < x.width, f"features below {x.width}")
    return forest.leaf_weights.dtype, forest.target_count


def _ensemble(x: Typed, *, forest: Forest, dtype: DType) -> ResultType:
    """The scores of an ONNX tree node: a forest with its base values, aggregate and transform."""
    _common_dtype((x,), REALS)
    _expect(dtype in REALS, "real scores")
    return dtype, forest.target_count


def _decision(scores: Any) -> ResultType:
    """The index of the label that the `ensemble` behind these scores picks."""
    _expect(scores.op == "ensemble", "the scores of an ensemble")
    return INT64, 1


def _symmetric(*parts: Typed, trees: BinnedTrees, spell_out: Callable[..., Any]) -> ResultType:
    """The sums of symmetric trees over numbers and hashes, with CatBoost's counters.

    `spell_out` takes the same arguments, and returns the same sums as a `forest`.
    """
    _expect(parts and all(x.dtype in (FLOAT32, INT64) for x in parts), "floats and hashes")
    return FLOAT64, trees.values.shape[1]


def _measure(x: Typed, *, samples: Array, measure: str, power: float = 0) -> ResultType:
    """For each sample, one of MEASURES. The compiler never holds all these columns at once."""
    fits = samples.shape[1:] == (x.width,) and len(samples) and measure in MEASURES
    _expect((power > 0) == (measure == "powers"), "a power for the measure that takes one")
    _expect(fits and samples.dtype == _common_dtype((x,), REALS), "samples like the rows")
    return x.dtype, len(samples)


def _sparse_measure(
    x: Typed, *, offsets: Array, columns: Array, values: Array, measure: str
) -> ResultType:
    """`measure` for samples in compressed rows. Sample i has the entries from `offsets[i]` on."""
    _expect(measure in ("squares", "magnitudes", "product"), "a measure of sparse rows")
    _expect(_is_vector(values, FLOAT64) and _is_vector(columns, INT64), "values and their columns")
    _expect(_is_vector(offsets, INT64) and len(offsets) > 1, "offsets for some samples")
    is_whole = offsets[0] == 0 and offsets[-1] == len(columns) == len(values)
    _expect(is_whole and (np.diff(offsets) >= 0).all(), "offsets that divide the entries")
    _expect(((columns >= 0) & (columns < x.width)).all(), f"columns below {x.width}")
    return _common_dtype((x,), (FLOAT64,)), len(offsets) - 1


def _tree_measure(
    x: Typed, *, samples: Array, measure: str, levels: int, balls: Array
) -> ResultType:
    """`measure` for samples in the order of a tree's leaves, which `argsort` then walks.

    Among equal values it takes those that scikit-learn would. kernels/rows/search_tree.hpp
    describes the tree. `balls` has a centre and a radius for each node, or no rows for a KD tree.
    """
    fits = samples.shape[1:] == (x.width,) and samples.dtype == balls.dtype == FLOAT64
    _expect(fits and 0 < levels <= len(samples).bit_length(), "samples for each leaf")
    _expect(measure in TREE_MEASURES and (measure != "haversine" or x.width == 2), "a distance")
    _expect(balls.shape in ((0, x.width + 1), (2**levels - 1, x.width + 1)), "a ball for each node")
    return _common_dtype((x,), (FLOAT64,)), len(samples)


def _within(x: Typed, *, radius: float, **tree: Any) -> ResultType:
    """`tree_measure` for the samples up to a distance, and infinity for the others."""
    _expect(radius >= 0, "a radius")
    return _tree_measure(x, **tree)


def _bincount(indices: Typed, weights: Typed, *, width: int) -> ResultType:
    """In each row, the sum of the weights that have each index. Indices must be below `width`."""
    _common_dtype((indices,), (INT64,))
    _expect(indices.width == weights.width and width > 0, "a weight for each index")
    return _common_dtype((weights,), (FLOAT64,)), width


def _votes(sums: Typed, *, intercepts: Array) -> ResultType:
    """How many of its pairs each class of an SVC wins. Each class has a sum for each rival.

    The second class wins a pair if their two sums and the pair's intercept add up to at most 0.
    """
    classes = round(sums.width**0.5 + 0.5)
    _expect(_is_vector(intercepts, FLOAT64), "intercepts")
    _expect(classes * (classes - 1) == sums.width == 2 * len(intercepts), "two sums for each pair")
    return _common_dtype((sums,), (FLOAT64,)), classes


def sums_of_pairs(classes: int) -> tuple[Array, Array]:
    """Returns, for each pair, the indices of its two columns among the sums of `votes`."""
    first, second = np.triu_indices(classes, 1)
    return first * (classes - 1) + second - 1, second * (classes - 1) + first


def _couple(matrix: Typed) -> ResultType:
    """libsvm's search for the probabilities p that make `p' q p` least. Each row holds a q."""
    classes = round(matrix.width**0.5)
    _expect(classes**2 == matrix.width, "a square matrix in each row")
    return _common_dtype((matrix,), REALS), classes


def _hash(x: Typed) -> ResultType:
    """CatBoost's hash of each text, or of each integer's decimal digits."""
    _common_dtype((x,), (TEXT, INT64))
    return INT64, x.width


def _counts(texts: Typed, *, vectorizer: dict[str, Any]) -> ResultType:
    """The weighted n-grams of each text, most of which are 0.

    `vectorizer` has the attributes that kernels/text/FORMAT.md lists for `Documents`.
    """
    _common_dtype((texts,), (TEXT,))
    _expect(texts.width == 1 and vectorizer["column_count"] > 0, "one column of texts")
    return FLOAT32 if vectorizer.get("in_floats") else FLOAT64, vectorizer["column_count"]


def _require(tested: Typed, *suspects: Typed, columns: Array, reason: str) -> ResultType:
    """A check: it refuses a row in which a tested boolean is false, or a real is not finite.

    Testing one result may stand in for testing many `suspects`, which are then searched for the
    cause. `columns` has, for each column of the last argument, the user's column to blame, or -1.
    """
    _common_dtype((tested,), REALS if suspects else (*REALS, BOOL))
    _expect(len(suspects) < 2 and all(x.dtype in REALS for x in suspects), "reals as suspects")
    is_blamable = _is_vector(columns, INT64) and len(columns) == (tested, *suspects)[-1].width
    _expect(is_blamable and isinstance(reason, str), "a column to blame for each, and a reason")
    return BOOL, 1


OPERATIONS: dict[str, Operation] = {
    **_ELEMENTWISE,
    "input": Operation(_input),
    "switch": Operation(_switch),
    "constant": Operation(_constant),
    "cast": Operation(_cast),
    "take": Operation(_take),
    "concat": Operation(_concat),
    "take_along": Operation(_take_along),
    "sum": Operation(_reduce),
    "max": Operation(_reduce),
    "cumsum": Operation(_unary),
    "softmax": Operation(_unary),
    "argmax": Operation(_argmax),
    "argsort": Operation(_argsort),
    "searchsorted": Operation(_searchsorted),
    "encode": Operation(_encode),
    "lookup": Operation(_lookup),
    "embed": Operation(_embed),
    "one_hot": Operation(_one_hot),
    "product": Operation(_product),
    "forest": Operation(_forest),
    "ensemble": Operation(_ensemble),
    "decision": Operation(_decision),
    "symmetric": Operation(_symmetric),
    "measure": Operation(_measure),
    "sparse_measure": Operation(_sparse_measure),
    "tree_measure": Operation(_tree_measure),
    "within": Operation(_within),
    "bincount": Operation(_bincount),
    "votes": Operation(_votes),
    "couple": Operation(_couple),
    "hash": Operation(_hash),
    "counts": Operation(_counts),
    "require": Operation(_require),
}
ELEMENTWISE = frozenset(_ELEMENTWISE)
# The element-wise operations that ONNX has, by the name of its operator.
BY_ONNX_NAME = {operation.onnx: name for name, operation in OPERATIONS.items() if operation.onnx}
# The operation that defines each of the kernel's loops.
LOOPS = {op.function: op for op in OPERATIONS.values() if op.function is not None and op.meaning}


def evaluate(function: Function, *operands: Array) -> Array:
    """Computes one of the kernel's functions in numpy, for values that are known at load."""
    with np.errstate(all="ignore"):
        return np.asarray(LOOPS[function].meaning(*operands))  # type: ignore[misc]

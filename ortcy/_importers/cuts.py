"""Keeps rounding from carrying a value across a cut, such as a tree's threshold or a bin's edge.

XGBoost, histogram boosting and bins cut at values that they saw in training. Counts, prices and
ages come back with those same values, so a result that differs in its last bit would send all such
rows the wrong way. Columns that have the library's bits need nothing. For the others:

- after monotone steps, the cuts are carried back through them (see `curves`);
- after float64 products, the rare row within rounding of a cut is left to the library;
- anything else makes the rounding step run in Python.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.curves import Chains, Curve, tabulate
from ortcy._importers.data import ALWAYS_FLOAT32, Data, Precision
from ortcy._importers.errors import NeedsPython, blaming
from ortcy._importers.trees import LEAF, Tree, trees_between
from ortcy._ir.arrays import distinct
from ortcy._ir.ops import FLOAT32, FLOAT64, DType
from ortcy._ir.value import Value, concat, lookup, searchsorted

# How far off a rounded result may be, beside the size of its step's results. numpy's float32
# functions may be four units in the last place off.
_FLOAT64_ERROR, _FLOAT32_ERROR = 2.0**-42, 2.0**-21
_MOST_CARRIED_CUTS = 2**18
_LIGHTGBM_ZERO = 1e-34  # it cuts on both sides of 0, by less than this
_LARGEST = 1e30  # of a size, so that a move is finite


def cuts_of(trees: Sequence[Tree], width: int) -> list[Array]:
    """Returns each feature's increasing thresholds."""
    features, thresholds = [np.empty(0, int)], [np.empty(0)]
    for tree in trees:
        is_cut = tree.true_children != LEAF
        is_cut[list(tree.sets)] = False
        features.append(tree.features[is_cut])
        thresholds.append(tree.thresholds[is_cut])
    order = np.argsort(joined := np.concatenate(features))
    starts = np.searchsorted(joined[order], np.arange(1, width))
    return list(map(distinct, np.split(np.concatenate(thresholds)[order], starts)))


def _tables(
    data: Data, cuts: Sequence[Array], dtype: DType, side: str, narrow: Sequence[Precision]
) -> Value:
    """Returns stand-ins for columns that all come out of curves.

    The curves of the precisions in `narrow` are computed in float32.
    """

    def is_float32(curve: Curve) -> bool:
        return curve.source.precision in (ALWAYS_FLOAT32, *narrow)

    paths = [data.path(index) for index in range(data.width)]
    chains = Chains(paths, is_float32)
    dtypes = tuple(is_float32(curve) for path in paths for curve, _ in path)
    route = tuple((id(curve.source.step), column) for path in paths for curve, column in path)
    key = ("tables", dtypes, route, data.origins.tobytes(), *(x.tobytes() for x in cuts))
    tables = data.remember(key, lambda: tabulate(chains, cuts, dtype, side))
    inputs = [
        curve.source.select(column).values(input_dtype).astype(FLOAT64)
        for ((curve, column), *_), input_dtype in zip(paths, chains.input_dtypes, strict=True)
    ]
    x = concat(inputs)
    firsts = np.cumsum([0, *(len(results) for _, results in tables[:-1])])
    index = searchsorted([starts[1:] for starts, _ in tables], x) + firsts
    found = lookup(index, np.concatenate([results for _, results in tables]))
    return np.where(np.isnan(x), [results[-1] for _, results in tables], found)


def _switches(data: Data, index: int) -> tuple[frozenset[int], ...]:
    """Returns the groups of the user's columns that decide the precision of a column's curves.

    Each holds the one before it, so that none is float32 unless the earlier ones are.
    """
    return tuple(dict.fromkeys(filter(None, (x.source.precision for x, _ in data.path(index)))))


def _carried_back(data: Data, cuts: Sequence[Array], dtype: DType, side: str) -> Value:
    """The columns all have the same switches."""
    step, _ = data.rounding(0)
    with blaming(step):
        result, switches = _tables(data, cuts, dtype, side, ()), _switches(data, 0)
        for count, switch in enumerate(switches, 1):
            narrow = _tables(data, cuts, dtype, side, switches[:count])
            result = np.where(data.inputs.switch(switch), narrow, result)
        return result


def nudged(data: Data, direction: int, scales: Array) -> Value:
    """Moves each rounded column by its error, up if `direction` is 1 or down if it is -1.

    `scales` has a typical size for each column.
    """

    def moved(x: Value, error: float) -> Value:
        moves = (np.minimum(abs(x), _LARGEST) + scales) * (direction * error * data.is_rounded)
        result: Value = x + moves
        return np.where(x == 0, 0, result) if data.is_sparse else result

    _, precision = data.rounding(int(np.argmax(data.columns["rounding"])))
    if precision is None or precision == ALWAYS_FLOAT32:
        return data.compute(
            partial(moved, error=_FLOAT64_ERROR if precision is None else _FLOAT32_ERROR)
        )
    narrow, wide = (data.compute(partial(moved, error=e)) for e in (_FLOAT32_ERROR, _FLOAT64_ERROR))
    return np.where(data.inputs.switch(precision), narrow, wide)


def _guarded(data: Data, cuts: Sequence[Array], dtype: DType, side: str) -> Value:
    """Returns columns that one step has rounded, and that no curve leads back from."""
    step, precision = data.rounding(0)
    name = type(step).__name__
    if precision == ALWAYS_FLOAT32:
        raise NeedsPython(step, f"its {name} rounds in float32, and a later step cuts the results")
    cuts = [x[(np.abs(x) < _LARGEST) & (np.abs(x) > _LIGHTGBM_ZERO) | (x == 0)] for x in cuts]
    scale = max(data.inputs.term_sizes.get(id(step), 0), *(np.abs(x).max(initial=0) for x in cuts))
    error = 4 * _FLOAT64_ERROR * scale
    if dtype == FLOAT64 and data.inputs.has_library:
        zones = [np.union1d(x, [0] * (not data.is_sparse)) for x in cuts]
        edges = [np.sort(np.r_[x - error, x + error]) for x in zones]
        are_apart = all((np.diff(x) > 2 * error).all() for x in zones)
        is_clear = np.arange(max(map(len, edges)) + 1) % 2 == 0
        x = data.values(FLOAT64)
        data.leave_to_library_unless(lookup(searchsorted(edges, x), is_clear))
    else:  # rounding to float32 hides our error, except near 0
        gaps = (np.diff(np.union1d(x, [0])) for x in cuts)
        if dtype == FLOAT32 and precision is None:  # no value is nudged, so cuts may be close
            gaps = (np.abs(x[x != 0]) for x in cuts)
        are_apart = all((x > 1e3 * error).all() for x in gaps)
        x = data.values(dtype)
    if not are_apart:
        raise NeedsPython(step, f"a later step cuts the results of its {name} within rounding")
    if data.inputs.has_library:
        return x
    # A stored model cannot ask, and takes a result within rounding of a cut to be on it.
    if dtype == FLOAT32 and precision is None:
        return x
    scales = np.array([np.abs(x).max(initial=0) for x in cuts]) + scale / 8
    return nudged(data, 1 if side == "right" else -1, scales)


def exact_at_cuts(
    data: Data, find_cuts: Callable[[], Sequence[Array]], dtype: DType, side: str
) -> Data:
    """Returns columns that lie on the same side of each cut as the library's.

    Args:
        data: The columns.
        find_cuts: Returns each column's increasing cuts.
        dtype: The dtype in which the library compares.
        side: "right" if a value at a cut goes with those above it, and else "left".
    """
    data.inputs.has_cuts = True
    if not data.is_rounded.any():
        return data
    cuts = find_cuts()
    is_cut = data.is_rounded & np.array([len(x) > 0 for x in cuts])
    is_carried = is_cut & (data.columns["curve"] > 0)
    if np.array(list(map(len, cuts)))[is_carried].sum() > _MOST_CARRIED_CUTS:
        is_carried[:] = False
    groups = defaultdict(list)
    for index in np.flatnonzero(is_cut).tolist():
        switches = _switches(data, index) if is_carried[index] else None
        groups[data.columns["rounding"][index], switches].append(index)
    for (_, switches), indices in groups.items():
        protect = _guarded if switches is None else _carried_back
        results = protect(data.select(indices), [cuts[index] for index in indices], dtype, side)
        data = data.with_columns(indices, results, rounding=0)
    return data


def exact_for_trees(data: Data, trees: Sequence[Tree], dtype: DType, side: str = "left") -> Data:
    """Does the same for the thresholds of some trees, and keeps some of those for probe rows."""
    inputs = data.inputs
    if inputs.is_probed and data.columns["is_verbatim"].any() and not inputs.has_library:
        for index, cuts in enumerate(
            cuts_of(
                [t for t in trees_between(trees, 0, 8) if len(t.values) < 4096 * len(t.roots)],
                data.width,
            )
        ):
            data.note_typical(index, cuts)
    return exact_at_cuts(data, lambda: cuts_of(trees, data.width), dtype, side)

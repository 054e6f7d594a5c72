"""Products and forests, which take a code in place of all the tables over it."""

from dataclasses import replace

import numpy as np

from ortcy._compile import sparse
from ortcy._compile.builder import CONSTANT, NO_OPERANDS, Builder, are_floats, converted
from ortcy._compile.instructions import Kind, NotFused, Opcode, Step, Table, Weights
from ortcy._dtypes import Array
from ortcy._ir.forest import (
    MISSING_GOES_TRUE,
    MODE_MASK,
    Aggregate,
    Decision,
    Forest,
    Mode,
    Transform,
    as_floats,
    has_whole_sums,
    joined,
    with_features,
)
from ortcy._ir.ops import Function


def _shared_codes(builder: Builder, columns: Array) -> dict[int, Array]:
    """The places of the tables over each code that has several. A lone table is just looked up."""
    codes = builder.codes(columns)
    places = np.flatnonzero(codes >= 0)
    places = places[np.argsort(codes[places], kind="stable")]
    groups = np.split(places, np.flatnonzero(np.diff(codes[places])) + 1)
    return {int(codes[group[0]]): group for group in groups if len(group) > 1}


def _addends(tables: list[Table], weights: Array) -> tuple[Array, Array]:
    """The categories in which any table leaves its default, and what that adds to the product."""
    keys, rows = np.unique(np.concatenate([table.keys for table in tables]), return_inverse=True)
    owners = np.repeat(np.arange(len(tables)), [len(table.keys) for table in tables])
    changes = np.concatenate([t.values.astype(float) - float(t.default) for t in tables])
    addends = np.zeros((len(keys), weights.shape[1]))
    with np.errstate(all="ignore"):
        np.add.at(addends, rows, changes[:, None] * weights[owners])
    return keys, addends


def product(builder: Builder, columns: Array, matrix: Array, bias: Array | None = None) -> Array:
    """A row of `columns` times `matrix`, plus `bias`."""
    kind, width = builder.kind(columns), matrix.shape[1]
    if len(matrix) != len(columns) or not width:
        raise ValueError("the shapes disagree")
    if not np.isfinite(matrix).all():
        raise NotFused("it has weights that are not finite")
    known = np.full(len(columns), np.nan)  # the constants, and the defaults of tables
    is_constant = builder.codes(columns) == CONSTANT
    known[is_constant] = builder.numbers(columns[is_constant], kind)
    addends = {}
    for code, places in _shared_codes(builder, columns).items():
        tables = list(map(builder.table_of, columns[places].tolist()))
        defaults = np.array([table.default for table in tables], float)
        if np.isfinite(defaults).all():
            builder.spend(sum(len(table.keys) for table in tables) * width / 4)
            known[places], addends[code] = defaults, _addends(tables, matrix[places])
    is_known = np.isfinite(known)
    total = known[is_known] @ matrix[is_known] + (0 if bias is None else bias)

    features = columns[~is_known]
    if not features.size and not addends:
        return builder.constants(total, kind)
    load = builder.loaded_by(columns)
    source = load.source if load and np.array_equal(columns, load.columns) else ""
    operands = NO_OPERANDS if source else np.concatenate([features, np.array([*addends], int)])
    weights = Weights(matrix[~is_known], total, addends)
    return builder.add(
        Step(Opcode.PRODUCT, kind, 0, operands, width, weights=weights, source=source)
    )


def _with_constants(builder: Builder, columns: Array, function: Function) -> tuple[Array, Array]:
    """If `columns` are `function` of others and of constants, returns both. Or else no columns."""
    if columns.size:
        step = builder.step_of(columns[0])
        is_map = (step.opcode, step.variant) == (Opcode.MAP, function)
        if is_map and np.array_equal(columns, step.columns):
            others, constants = step.operands.T
            if (builder.codes(constants) == CONSTANT).all():
                return others, builder.numbers(constants, Kind.DOUBLE)
    return NO_OPERANDS, NO_OPERANDS


def _past_normalization(builder: Builder, step: Step, weights: Weights) -> Step:
    """Returns a product with these weights, and any batch normalization before it folded in.

    That is done only after a hidden layer's ReLU. Other values may be far from 0 beside their
    spread, and would lose digits.
    """
    scaled, shifts = _with_constants(builder, step.operands, Function.Add)
    active, scales = _with_constants(builder, scaled, Function.Mul)
    sums, _ = _with_constants(builder, active, Function.Max)
    if sums.size and builder.step_of(sums[0]).opcode == Opcode.PRODUCT:
        with np.errstate(all="ignore"):
            matrix, bias = scales[:, None] * weights.matrix, weights.bias + shifts @ weights.matrix
        if np.isfinite(converted(np.r_[matrix, [bias]], step.kind)).all():
            return replace(step, operands=active, weights=Weights(matrix, bias, {}))
    return replace(step, weights=weights)


def with_bias(builder: Builder, a: Array, b: Array) -> Array:
    """Returns `a + b` as one product, if they are a product and its bias. Or else no columns.

    The kernel adds a bias last, so joining them changes no bits.
    """
    sums, bias = (b, a) if builder.codes(a[0]) == CONSTANT else (a, b)
    step = builder.step_of(sums[0])
    if step.opcode != Opcode.PRODUCT or step.weights is None or step.weights.bias.any():
        return NO_OPERANDS
    is_bias = len(bias) in (1, step.width) and (builder.codes(bias) == CONSTANT).all()
    if not (is_bias and np.array_equal(sums, step.columns)):
        return NO_OPERANDS
    numbers = np.broadcast_to(builder.numbers(bias, step.kind), step.width)
    return builder.add(_past_normalization(builder, step, replace(step.weights, bias=numbers)))


def softmax(builder: Builder, lines: Array) -> Array:
    """Works along the last axis."""
    largest = builder.reduce(Function.Max, lines)[..., None]
    terms = builder.map(Function.Exp, builder.map(Function.Sub, lines, largest))
    return builder.map(Function.Div, terms, builder.reduce(Function.Add, terms)[..., None])


def _goes_true(values: Array, modes: Array, thresholds: Array) -> Array:
    less, equal = values < thresholds, values == thresholds
    greater = values > thresholds
    outcomes = [less | equal, less, greater | equal, greater, equal, ~equal]
    is_missing = np.isnan(values) & (modes & MISSING_GOES_TRUE > 0)
    return np.choose(modes & MODE_MASK, outcomes) | is_missing


def _test_codes(
    builder: Builder, forest: Forest, branches: Array, tables: list[Table], owners: Array
) -> Forest:
    """Makes each of `branches`, which reads `tables[owners]`, ask for a set of codes instead."""
    modes, thresholds = forest.modes[branches], forest.thresholds[branches]
    sizes = np.array([len(table.keys) for table in tables])
    counts = sizes[owners]
    builder.spend(counts.sum())
    # One trial for each branch and each exception of its table.
    trials = np.repeat(np.arange(len(branches)), counts)
    entries = np.arange(len(trials)) + (np.cumsum(sizes)[owners] - np.cumsum(counts))[trials]
    values = np.concatenate([table.values for table in tables])[entries]
    usually = _goes_true(np.array([table.default for table in tables])[owners], modes, thresholds)
    differs = _goes_true(values, modes[trials], thresholds[trials]) != usually[trials]
    members = np.concatenate([table.keys for table in tables])[entries[differs]]
    members, holders = members.astype(forest.thresholds.dtype), branches[trials[differs]]

    edited = {
        name: getattr(forest, name).copy()
        for name in ("modes", "thresholds", "true_children", "false_children")
    }
    flipped = branches[usually]
    edited["true_children"][flipped] = forest.false_children[flipped]
    edited["false_children"][flipped] = forest.true_children[flipped]
    set_sizes = np.bincount(holders, minlength=len(forest.modes))
    edited["modes"][branches] = np.where(set_sizes[branches] > 1, Mode.MEMBER, Mode.EQ)
    edited["thresholds"][branches] = -1  # no code, for a branch that all categories leave alike
    edited["thresholds"][holders] = members

    in_set = set_sizes[holders] > 1
    had_set = np.flatnonzero(forest.modes & MODE_MASK >= Mode.MEMBER)
    holders = np.concatenate([np.repeat(had_set, np.diff(forest.set_offsets)), holders[in_set]])
    members = np.concatenate([forest.members, members[in_set]]) if in_set.any() else forest.members
    has_set = edited["modes"] & MODE_MASK >= Mode.MEMBER
    offsets = np.r_[0, np.cumsum(np.bincount(holders, minlength=len(has_set))[has_set])]
    members = members[np.argsort(holders, kind="stable")]
    return replace(forest, set_offsets=offsets, members=members, **edited)


def _read_codes(
    builder: Builder, forest: Forest, columns: Array, kind: Kind
) -> tuple[Forest, Array]:
    """The forest and the columns that it reads, once codes stand in for their tables."""
    if not (builder.codes(columns) >= 0).any():
        return forest, columns
    columns = columns.copy()
    is_open = np.zeros(len(columns), bool)  # read by branches, and none of them has a set
    is_open[forest.features] = True
    is_open[forest.features[forest.modes & MODE_MASK >= Mode.MEMBER]] = False
    open_places = np.flatnonzero(is_open)
    table_numbers = np.full(len(columns), -1)
    tables: list[Table] = []
    for code, places in _shared_codes(builder, columns[open_places]).items():
        places = open_places[places]
        own = list(map(builder.table_of, columns[places].tolist()))
        keys = np.concatenate([table.keys for table in own])
        if len(keys) > 1.5 * len(np.unique(keys)):  # unlike one-hot columns, these make large sets
            continue
        table_numbers[places] = len(tables) + np.arange(len(places))
        tables += own
        columns[places] = builder.cast(np.array([code]), kind)
    if not tables:
        return forest, columns
    branches = np.flatnonzero(table_numbers[forest.features] >= 0)
    owners = table_numbers[forest.features[branches]]
    return _test_codes(builder, forest, branches, tables, owners), columns


def in_floats_if_exact(builder: Builder, forest: Forest, columns: Array) -> tuple[Forest, Array]:
    """If floats hold all values of these doubles, a forest over floats that goes the same ways."""
    if not builder.holds_floats(columns):
        return forest, columns
    modes = forest.modes & MODE_MASK
    points = np.r_[forest.thresholds[(modes == Mode.EQ) | (modes == Mode.NEQ)], forest.members]
    if not are_floats(points):
        return forest, columns
    lower, upper = (as_floats(forest.thresholds, mode) for mode in (Mode.LEQ, Mode.LT))
    thresholds = np.where((modes == Mode.LEQ) | (modes == Mode.GT), lower, upper)
    narrow = replace(forest, thresholds=thresholds, members=forest.members.astype(np.float32))
    return replace(narrow, float_sums=False), builder.cast(columns, Kind.FLOAT)


def _has_one_sum(forest: Forest) -> bool:
    """Whether `_answers_from_sum` can do what the forest does after adding up its leaves."""
    is_regressor = forest.decision is Decision.NONE and forest.target_count == 1
    is_binary = forest.decision in (Decision.PROBABILITY, Decision.MARGIN)
    is_binary = is_binary and forest.target_count == len(forest.labels) == 2
    return (
        (is_regressor or is_binary)
        and forest.transform in (Transform.NONE, Transform.LOGISTIC if is_binary else None)
        and forest.aggregate is Aggregate.SUM
        and len(forest.base_values) < 2
        and not forest.has_doubles
        and not forest.leaf_targets.any()
        and bool((np.diff(forest.leaf_offsets) == 1).all())
    )


def _answers_from_sum(builder: Builder, forest: Forest, total: Array) -> tuple[Array, Array]:
    map_ = builder.map
    if len(forest.base_values):
        total = map_(Function.Add, total, forest.base_values.item())
    if forest.decision is Decision.NONE:
        return NO_OPERANDS, total
    is_probability = forest.decision is Decision.PROBABILITY
    cut = builder.constants([0.5 * is_probability], Kind.FLOAT)
    label = builder.best(Function.Max, np.hstack([cut, total])[None])
    if forest.transform is Transform.LOGISTIC:
        return label, map_(Function.Sigmoid, np.hstack([map_(Function.Neg, total), total]))
    other = map_(Function.Sub, 1, total) if is_probability else map_(Function.Neg, total)
    return label, np.hstack([other, total])


def distinct_columns(columns: Array) -> tuple[Array, Array]:
    """Each of `columns` once, and the index of each among those.

    Their order does not depend on their numbers, which differ between the programs of one model.
    """
    _, firsts, inverse = np.unique(columns, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return columns[firsts[order]], np.argsort(order)[inverse]


def _forest_step(builder: Builder, forest: Forest, columns: Array) -> Step:
    """A step that runs the forest on those of `columns` that it reads, or on a whole input."""
    kind = builder.kind(columns)
    if forest.features.min(initial=0) < 0 or forest.features.max(initial=0) >= len(columns):
        raise NotFused("it reads a column that its input lacks")
    forest, columns = _read_codes(builder, forest, columns, kind)
    is_read = np.zeros(len(columns), bool)
    is_read[forest.features] = True
    indices = np.arange(len(columns))
    operands, indices[is_read] = distinct_columns(columns[is_read])
    if rejoined := sparse.rejoined(builder, operands):
        rows, sparse_indices = rejoined
        indices[is_read] = sparse_indices[indices[is_read]]
        step = Step(Opcode.FOREST, kind, 0, np.array([rows.column]), forest.target_count)
        step.forest, step.sparse = with_features(forest, indices), rows
        step.integers = [rows.is_absent(np.nan)]
        return step
    if load := builder.loaded_by(operands):
        operands, indices = NO_OPERANDS, columns - load.first
    source = load.source if load else ""
    forest = with_features(forest, indices)
    return Step(Opcode.FOREST, kind, 0, operands, forest.target_count, forest=forest, source=source)


def _kind_of_leaves(forest: Forest) -> Kind:
    return Kind.DOUBLE if forest.leaf_weights.dtype == np.float64 else Kind.FLOAT


def forest_sums(builder: Builder, forest: Forest, columns: Array, may_narrow: bool = True) -> Array:
    """The sums of the leaves, which are added in their own dtype and in the order of the trees.

    The forest has no base values, transform or decision, and its thresholds have the dtype of
    `columns`. Where those are doubles that hold floats, `may_narrow` rounds the thresholds, so a
    program for other doubles cannot share the forest. Float leaves under double thresholds may be
    added in double, as kernels/trees/FORMAT.md says of `float_sums`.
    """
    if may_narrow and builder.kind(columns) == Kind.DOUBLE:
        forest, columns = in_floats_if_exact(builder, forest, columns)
    kind = _kind_of_leaves(forest)
    if builder.kind(columns) == Kind.FLOAT:
        if kind == Kind.DOUBLE and has_whole_sums(forest):  # floats add sooner, and as exactly
            forest = replace(forest, leaf_weights=forest.leaf_weights.astype(np.float32))
    elif kind == Kind.FLOAT:
        forest = replace(forest, float_sums=True)
    else:
        forest = replace(forest, narrows=True)
        if builder.holds_floats(columns):  # the kernel compares floats with double thresholds, too
            columns = builder.cast(columns, Kind.FLOAT)
    step = _forest_step(builder, forest, columns)
    # Such forests over the same rows become one, which ranks each feature only once.
    step.is_plain_sum = forest.target_count == 1
    sums = builder.add(step, _kind_of_leaves(forest))
    return builder.cast(sums, kind)


def forest_answers(
    builder: Builder, forest: Forest, columns: Array, score_kind: Kind
) -> tuple[Array, Array]:
    """The index of the label, if it is a classifier, and the scores. `columns` are reals."""
    if builder.kind(columns) == Kind.FLOAT and _has_one_sum(forest):
        plain = joined([replace(forest, target_count=1)], side_by_side=True)
        return _answers_from_sum(builder, forest, forest_sums(builder, plain, columns))
    step = _forest_step(builder, replace(forest, labels=np.arange(len(forest.labels))), columns)
    has_label = forest.decision is not Decision.NONE
    kinds = np.array([Kind.CODE] * has_label + [score_kind] * forest.target_count)
    step.width = len(kinds)
    results = builder.add(step, kinds)
    label = builder.indices(results[:1], len(forest.labels)) if has_label else NO_OPERANDS
    return label, results[has_label:]

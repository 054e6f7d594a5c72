"""The bodies of local functions, in ONNX's textual syntax. Each computes `result`."""

from ortcy._dtypes import code_of, onnx_name
from ortcy._ir.ops import BOOL, DType

_MEASURES = {
    "squares": "gaps = Sub (rows, sample) one = ReduceSumSquare <keepdims = 0> (gaps, last)",
    "magnitudes": "gaps = Sub (rows, sample) one = ReduceL1 <keepdims = 0> (gaps, last)",
    "largest": """gaps = Sub (rows, sample) sizes = Abs (gaps)
        one = ReduceMax <keepdims = 0> (sizes, last)""",
    "product": "terms = Mul (rows, sample) one = ReduceSum <keepdims = 0> (terms, last)",
    "shared_squares": """
        zero = Constant <value = double {0}> ()
        unit = Constant <value = double {1}> ()
        gaps = Sub (rows, sample) is_shared = Equal (gaps, gaps)
        kept = Where (is_shared, gaps, zero) total = ReduceSumSquare <keepdims = 0> (kept, last)
        units = Where (is_shared, unit, zero) count = ReduceSum <keepdims = 0> (units, last)
        has_none = Equal (count, zero) dividend = Where (has_none, unit, total)
        one = Div (dividend, count)""",
    # onnxruntime has no Cos of doubles, so a cosine is 1 - 2 sin(x / 2)^2.
    "haversine": """
        half = Constant <value = double {0.5}> ()
        unit = Constant <value = double {1}> ()
        first = Constant <value = int64 {0}> ()
        second = Constant <value = int64 {1}> ()
        gaps = Sub (rows, sample) halves = Mul (gaps, half) sines = Sin (halves)
        squares = Mul (sines, sines)
        north = Gather <axis = 1> (squares, first) east = Gather <axis = 1> (squares, second)
        row_halves = Mul (rows, half) row_sines = Sin (row_halves)
        row_squares = Mul (row_sines, row_sines) row_drops = Add (row_squares, row_squares)
        row_cosines = Sub (unit, row_drops)
        sample_halves = Mul (sample, half) sample_sines = Sin (sample_halves)
        sample_squares = Mul (sample_sines, sample_sines)
        sample_drops = Add (sample_squares, sample_squares)
        sample_cosines = Sub (unit, sample_drops)
        both = Mul (row_cosines, sample_cosines) scale = Gather <axis = 1> (both, first)
        across = Mul (scale, east) one = Add (north, across)""",
}
# What a sample's entries add to the measure of a row against zeros.
_SPARSE_TERMS = {
    "squares": "gaps = Sub (picked, entries) new = Mul (gaps, gaps) old = Mul (picked, picked)",
    "magnitudes": "gaps = Sub (picked, entries) new = Abs (gaps) old = Abs (picked)",
    "product": "new = Mul (picked, entries) old = Sub (picked, picked)",
}
_AGAINST_ZEROS = {"squares": "ReduceSumSquare", "magnitudes": "ReduceL1"}
# `pairs` has four runs: the columns of the first and second sums, and the first and second classes.
_WINNERS = """
    of_first, of_second, first, second = Split <num_outputs = 4> (pairs)
    left = Gather <axis = 1> (sums, of_first)
    right = Gather <axis = 1> (sums, of_second)
    both = Add (left, right)
    decisions = Add (both, intercepts)
    zero = Constant <value = double {0}> ()
    second_wins = LessOrEqual (decisions, zero)
    indices = Where (second_wins, second, first)
    pairs_shape = Shape (decisions)
    weights = ConstantOfShape <value = double[1] {1}> (pairs_shape)"""
BINCOUNT = """
    rows = Shape <end = 1> (weights)
    shape = Concat <axis = 0> (rows, width)
    zeros = ConstantOfShape <value = double[1] {0}> (shape)
    result = ScatterElements <axis = 1, reduction = "add"> (zeros, indices, weights)"""
VOTES = _WINNERS + BINCOUNT


def measure(name: str, dtype: DType, output: str = "result") -> str:
    """Scans the samples, so that no tensor has an entry for each row, sample and feature."""
    real = onnx_name(code_of(dtype))
    axis = "" if name == "haversine" else "last = Constant <value_ints = [-1]> ()"
    return f"""
        kept, by_sample = Scan <num_scan_inputs = 1, body = {name}
            ({real}[?, ?] rows, {real}[?] sample) => ({real}[?, ?] same, {real}[?] one) {{
                {axis}
                same = Identity (rows)
                {_MEASURES[name]}
            }}> (x, samples)
        {output} = Transpose (by_sample)"""


def within(name: str, dtype: DType) -> str:
    """`limit` is the measure of a sample at the radius."""
    return f"""{measure(name, dtype, "measures")}
        is_inside = LessOrEqual (measures, limit)
        result = Where (is_inside, measures, beyond)"""


def sparse_measure(name: str) -> str:
    """Scans the samples, and takes from the rows only the columns that each has."""
    finish = "result = Transpose (by_sample)"
    if name in _AGAINST_ZEROS:
        finish = f"""
            changes = Transpose (by_sample)
            lengths = {_AGAINST_ZEROS[name]} (x, minus_one)
            sums = Add (lengths, changes)
            floor = Constant <value = double {{0}}> ()
            result = Max (sums, floor)"""
    return f"""
        zero = Constant <value_ints = [0]> ()
        one = Constant <value_ints = [1]> ()
        minus_one = Constant <value_ints = [-1]> ()
        count = Shape (offsets)
        upright = Unsqueeze (offsets, one)
        starts = Slice (upright, zero, minus_one)
        ends = Slice (upright, one, count)
        by_sample = Scan <num_scan_inputs = 2, body = sparse_{name}
            (int64[1] start, int64[1] end) => (double[?] total) {{
                last = Constant <value_ints = [-1]> ()
                indices = Slice (columns, start, end)
                entries = Slice (values, start, end)
                picked = Gather <axis = 1> (x, indices)
                {_SPARSE_TERMS[name]}
                terms = Sub (new, old)
                total = ReduceSum <keepdims = 0> (terms, last)
            }}> (starts, ends)
        {finish}"""


def require(dtype: DType) -> str:
    """Fails the run by an index out of range, for ONNX has no assertion."""
    test = "zeros = Sub (tested, tested) faults = IsNaN (zeros)"
    return f"""
        {"faults = Not (tested)" if dtype == BOOL else test}
        indices = Cast <to = 7> (faults)
        only_zero = Constant <value_ints = [0]> ()
        result = Gather (only_zero, indices)"""


def searchsorted(most_edges: int) -> str:
    """A binary search, unrolled. `found` counts from the start of all edges."""
    lines = [
        """
        zero = Constant <value_ints = [0]> ()
        one = Constant <value_ints = [1]> ()
        minus_one = Constant <value_ints = [-1]> ()
        count = Shape (offsets)
        starts = Slice (offsets, zero, minus_one)
        ends = Slice (offsets, one, count)
        shape = Shape (x)
        found0 = Expand (starts, shape)"""
    ]
    steps = most_edges.bit_length()
    for i in range(steps):
        lines.append(f"""
            step{i} = Constant <value_ints = [{2 ** (steps - 1 - i)}]> ()
            further{i} = Add (found{i}, step{i})
            tried{i} = Min (further{i}, ends)
            index{i} = Sub (tried{i}, one)
            edge{i} = Gather (edges, index{i})
            is_below{i} = Less (x, edge{i})
            found{i + 1} = Where (is_below{i}, found{i}, tried{i})""")
    return "".join([*lines, f" result = Sub (found{steps}, starts)"])


def couple(classes: int) -> str:
    """libsvm's search for the probabilities `p` that make `p' q p` least. A turn moves one.

    Before each sweep over the classes, the rows that are near enough come to rest.
    """
    return f"""
        square = Constant <value_ints = [-1, {classes}, {classes}]> ()
        all_q = Reshape (matrix, square)
        rows = Shape <end = 1> (matrix)
        width = Constant <value_ints = [{classes}]> ()
        single = Constant <value_ints = [1]> ()
        p_shape = Concat <axis = 0> (rows, width)
        column_shape = Concat <axis = 0> (rows, single)
        first_p = ConstantOfShape <value = double[1] {{{1 / classes!r}}}> (p_shape)
        resting = ConstantOfShape <value = double[1] {{0}}> (column_shape)
        turns = Constant <value = int64 {{{max(100, classes) * classes}}}> ()
        start = Constant <value = bool {{1}}> ()
        result, last_moving, last_q = Loop <body = coupling
            (int64 turn, bool go, double[?, ?] p, double[?, ?] was_moving, double[?, ?, ?] q)
            => (bool go_on, double[?, ?] next_p, double[?, ?] moving, double[?, ?, ?] same_q) {{
            count = Constant <value = int64[1] {{{classes}}}> ()
            indices = Constant <value_ints = {list(range(classes))}> ()
            near = Constant <value = double {{{0.005 / classes!r}}}> ()
            one = Constant <value = double {{1}}> ()
            first = Constant <value_ints = [0]> ()
            second = Constant <value_ints = [1]> ()
            last = Constant <value_ints = [-1]> ()
            same_q = Identity (q)
            index = Mod (turn, count)

            p_rows = Unsqueeze (p, second)
            terms = Mul (q, p_rows)
            qp = ReduceSum <keepdims = 0> (terms, last)
            parts = Mul (p, qp)
            pqp = ReduceSum (parts, last)
            gaps = Sub (pqp, qp)
            sizes = Abs (gaps)
            error = ReduceMax (sizes, last)
            is_far = GreaterOrEqual (error, near)
            far = Cast <to = 11> (is_far)
            begins = Equal (index, first)
            moving = Where (begins, far, was_moving)

            gap = Gather <axis = 1> (gaps, index)
            line = Gather <axis = 1> (q, index)
            corner = Gather <axis = 2> (line, index)
            diagonal = Flatten (corner)
            full_step = Div (gap, diagonal)
            step = Mul (full_step, moving)
            is_moved = Equal (indices, index)
            moved = Cast <to = 11> (is_moved)
            change = Mul (step, moved)
            changed = Add (p, change)
            whole = Add (step, one)
            next_p = Div (changed, whole)
            movers = ReduceSum <keepdims = 0> (moving)
            go_on = Cast <to = 9> (movers)
        }}> (turns, start, first_p, resting, all_q)"""

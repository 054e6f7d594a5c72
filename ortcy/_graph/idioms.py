"""Standard nodes with a body, which `convert` writes and the rewrite knows again."""

from functools import cache

from onnx import GraphProto, TensorProto, parser

# What a Scan over the samples computes for each row, from `x` and one `sample`.
MEASURES = {
    "squares": "gaps = Sub (x, sample) measure = ReduceSumSquare <keepdims = 0> (gaps, last)",
    "magnitudes": "gaps = Sub (x, sample) measure = ReduceL1 <keepdims = 0> (gaps, last)",
    "largest": """gaps = Sub (x, sample) sizes = Abs (gaps)
        measure = ReduceMax <keepdims = 0> (sizes, last)""",
    "product": "terms = Mul (x, sample) measure = ReduceSum <keepdims = 0> (terms, last)",
}


@cache
def scan_body(measure: str, element: int) -> GraphProto:
    real = TensorProto.DataType.Name(element).lower()
    return parser.parse_graph(f"""
        {measure} ({real}[?, ?] x, {real}[?] sample) => ({real}[?, ?] same, {real}[?] measure) {{
            last = Constant <value_ints = [-1]> ()
            same = Identity (x)
            {MEASURES[measure]}
        }}""")


def coupling_sweeps(classes: int) -> int:
    return max(100, classes)


@cache
def coupling_body(classes: int) -> GraphProto:
    """libsvm's search for the probabilities `p` that make `p' q p` least. A turn moves one.

    Before each sweep over the classes, the rows that are near enough come to rest.
    """
    return parser.parse_graph(f"""
        coupling (int64 turn, bool go, double[?, ?] p, double[?, ?] was_moving, double[?, ?, ?] q)
            => (bool go_on, double[?, ?] next_p, double[?, ?] moving, double[?, ?, ?] same_q) {{
            count = Constant <value = int64[1] {{{classes}}}> ()
            places = Constant <value_ints = {list(range(classes))}> ()
            near = Constant <value = double {{{0.005 / classes!r}}}> ()
            one = Constant <value = double {{1}}> ()
            first = Constant <value_ints = [0]> ()
            second = Constant <value_ints = [1]> ()
            last = Constant <value_ints = [-1]> ()
            same_q = Identity (q)
            place = Mod (turn, count)

            rows = Unsqueeze (p, second)
            terms = Mul (q, rows)
            qp = ReduceSum <keepdims = 0> (terms, last)
            parts = Mul (p, qp)
            pqp = ReduceSum (parts, last)
            gaps = Sub (pqp, qp)
            sizes = Abs (gaps)
            error = ReduceMax (sizes, last)
            is_far = GreaterOrEqual (error, near)
            far = Cast <to = 11> (is_far)
            begins = Equal (place, first)
            moving = Where (begins, far, was_moving)

            gap = Gather <axis = 1> (gaps, place)
            line = Gather <axis = 1> (q, place)
            corner = Gather <axis = 2> (line, place)
            diagonal = Flatten (corner)
            full_step = Div (gap, diagonal)
            step = Mul (full_step, moving)
            is_moved = Equal (places, place)
            moved = Cast <to = 11> (is_moved)
            change = Mul (step, moved)
            changed = Add (p, change)
            whole = Add (step, one)
            next_p = Div (changed, whole)
            movers = ReduceSum <keepdims = 0> (moving)
            go_on = Cast <to = 9> (movers)
        }}""")

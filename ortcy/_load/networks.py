"""Small neural networks, which get a program beside the model that onnxruntime runs.

The program answers calls of few rows. onnxruntime keeps the model as it came, and takes every other
call: a large batch, another shape, or input that it must word an error for.
"""

import os
from math import prod
from typing import NamedTuple

from ortcy._load import scan
from ortcy._load.options import Options
from ortcy._load.source import Source
from ortcy._load.supplied import find_inner
from ortcy.report import NodeReport

# Beyond these, the arithmetic outweighs the overhead that a program saves.
MOST_WEIGHTS, MOST_NODES = 2**19, 2048
MOST_ENTRIES = 2**22  # with the tables of embeddings, of which a row reads little
_FEWEST_NODES = 3  # of a graph without layers, where a vector of weights counts as one more
_LAYERS = {"MatMul", "Gemm", "GRU", "LSTM", "RNN"}
# The operators that `_importers/onnx` has rules for, which is slow to import.
_NAMES = (
    "Abs Add And ArgMax ArgMin BatchNormalization Cast CastLike Ceil Celu Clip Concat Constant "
    "ConstantOfShape Cos CumSum Div Dropout Einsum Elu Equal Erf Exp Expand Flatten Floor GRU "
    "Gather GatherElements GatherND Gelu Gemm GlobalAveragePool Greater GreaterOrEqual HardSigmoid "
    "HardSwish Identity If InstanceNormalization IsInf IsNaN LSTM LayerNormalization LeakyRelu "
    "Less LessOrEqual Log LogSoftmax Loop LpNormalization MatMul Max Min Mish Mod Mul Neg Not "
    "OneHot Or PRelu Pad Pow RMSNormalization RNN Range Reciprocal ReduceL1 ReduceL2 "
    "ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu "
    "Reshape Round Selu Shape Sigmoid Sign Sin Size Slice Softmax Softplus Softsign Split Sqrt "
    "Squeeze Sub Sum Swish Tanh Tile TopK Transpose Unsqueeze Where Xor"
)
OPERATORS = frozenset(_NAMES.split())
# Field numbers of ONNX's messages.
_GRAPH, _NODE, _INITIALIZER = 7, 1, 5
_INPUT, _OP_TYPE, _ATTRIBUTE, _BODY, _DIMS, _TENSOR_NAME = 1, 4, 5, 6, 1, 8
# In nanoseconds: what the executor takes for each call, and for each node of a call.
_A_CALL, _A_NODE = 2000, 300
_BRIEF = 10_000  # a run this short gains nothing from threads, or from releasing the GIL
_CLEAR_WIN = 0.9


def _count_of(threads: int) -> int:
    return threads if threads > 0 else os.cpu_count() or 1


class Network(NamedTuple):
    """Pickles store these fields in their order.

    Attributes:
        program: A serialized model of one RowProgram, with the network's inputs and outputs.
        row_cost: About how many nanoseconds the program takes for each row of a batch.
        runtime_cost: The same for onnxruntime, on one thread.
        node_count: How many nodes onnxruntime runs.
    """

    program: bytes
    row_cost: float
    runtime_cost: float
    node_count: int

    @property
    def overhead(self) -> int:
        """The nanoseconds that each call of onnxruntime takes, whatever its size."""
        return _A_CALL + _A_NODE * self.node_count

    @property
    def wins_batches(self) -> bool:
        """Whether the program is the faster on any number of rows, if it has threads too."""
        return self.row_cost < _CLEAR_WIN * self.runtime_cost

    def most_rows(self, threads: int) -> int:
        """Returns the size of the largest call that the program clearly answers sooner."""
        loss = self.row_cost - _CLEAR_WIN * self.runtime_cost / _count_of(threads)
        return 2**31 if self.wins_batches or loss <= 0 else max(int(self.overhead / loss), 1)

    def options_for_program(self, options: Options) -> Options:
        """Returns a session's options for threads, or those for none if no batch needs them."""
        if not self.wins_batches:
            return Options(intra_op_num_threads=1, flags=options.flags)
        config = {k: v for k, v in options.config.items() if "intra_op" in k or "spinning" in k}
        threads = options.intra_op_num_threads
        return Options(intra_op_num_threads=threads, config=config, flags=options.flags)

    @property
    def is_brief(self) -> bool:
        """Whether one row is over sooner than the GIL could change hands."""
        return self.row_cost < _BRIEF


def _is_small_network(content: scan.Content) -> bool:
    op_types: list[str] = []
    sizes, tables, constant_bytes = {}, set(), 0
    graphs = scan.entries(content, 0, len(content))[_GRAPH]  # to which the bodies are added
    for field, start, end in (x for graph in graphs for x in scan.fields(content, *graph)):
        if field == _NODE:
            node = scan.entries(content, start, end)
            op_type = content[slice(*node[_OP_TYPE][0])].decode()
            if op_type not in OPERATORS or len(op_types) > MOST_NODES:
                return False
            if op_type == "Constant":
                constant_bytes += end - start
            else:
                op_types.append(op_type)
            for attribute in node[_ATTRIBUTE] if op_type in ("If", "Loop") else ():
                graphs += scan.entries(content, *attribute)[_BODY]
            if op_type == "Gather":
                tables.add(content[slice(*node[_INPUT][0])])
        elif field == _INITIALIZER:
            tensor = scan.entries(content, start, end)
            name = content[slice(*tensor[_TENSOR_NAME][0])]
            sizes[name] = prod(scan.integers(content, tensor.get(_DIMS, [])))
            if sum(sizes.values()) > MOST_ENTRIES or len(sizes) > 2 * MOST_NODES:
                return False
    weights = constant_bytes // 4 + sum(size for name, size in sizes.items() if name not in tables)
    has_vector = max(sizes.values(), default=0) > 1
    has_work = len(op_types) + has_vector >= _FEWEST_NODES or not _LAYERS.isdisjoint(op_types)
    return has_work and weights <= MOST_WEIGHTS


def is_small_network(source: Source) -> bool:
    """Tells from the model's bytes, without parsing them, whether a program may pay."""
    if not source.is_onnx or source.size > 8 * MOST_ENTRIES:
        return False
    try:
        return _is_small_network(source.content())
    except (LookupError, TypeError, ValueError):  # onnxruntime will say what is wrong
        return False


def fuse_network(source: Source, options: Options) -> tuple[Network | None, tuple[NodeReport, ...]]:
    """Returns the model's program if it is a small network that has one, and what to report."""
    is_allowed = options.accelerate and options.allows_fusion and not options.needs_executor
    if not is_allowed or source.supplied or not is_small_network(source):
        return None, ()
    from ortcy._compile.network import Obstacle, compile_network

    model = source.parse()
    if find_inner(model, options):
        return None, ()
    try:
        compiled = compile_network(model)
    except Obstacle as obstacle:
        return None, (obstacle.report,)
    costs = compiled.row_cost, compiled.runtime_cost, compiled.node_count
    network = Network(compiled.serialized(), *costs)
    threads = 1 if network.is_brief else _count_of(options.intra_op_num_threads)
    if compiled.one_row_cost > network.overhead + network.runtime_cost / threads:
        return None, (Obstacle(None, "onnxruntime is as fast, even on one row").report,)
    return network, (compiled.report,)

"""Row programs for tests of single instructions. Most are put together without any importer."""

import numpy as np
import pandas as pd
from onnx import TensorProto, helper
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, VotingClassifier, VotingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import VarianceThreshold
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.svm import SVC, SVR
from stock import stock_session_with_kernels
from text_models import model_of, random_texts

import ortcy
from ortcy._compile import categories
from ortcy._compile.assembly import Assembly, Output
from ortcy._compile.binned import symmetric_step
from ortcy._compile.builder import Builder
from ortcy._compile.instructions import Kind, Opcode, Step
from ortcy._graph.graph import ortcy_node
from ortcy._ir.binned import BinnedTrees, Combination, Equality, Ranking
from ortcy._ir.description import Description
from ortcy._ir.ops import Function
from ortcy._predict.served import Served

ELEMENTS = [TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING]


def hashes_of(texts):
    node = ortcy_node("CityHash", ["X"], ["Y"], "hash")
    model = model_of([node], {"X": (TensorProto.STRING, None)}, {"Y": TensorProto.INT64})
    return stock_session_with_kernels(model).run(None, {"X": np.asarray(texts, object)})[0]


def instructions_case():
    """A search, each check, and a hash of integers. Returns the model, its feeds and its output."""
    built, edges = Built(Kind.DOUBLE, 2), [np.linspace(-2, 2, count) for count in (3, 50)]
    builder, x = built.builder, np.random.default_rng(0).normal(size=(24, 2))
    squares = builder.map(Function.Mul, built.x, built.x)
    is_small = builder.cast(builder.map(Function.Less, squares, 100), Kind.FLOAT)
    checks = [
        builder.require(squares, built.x, [0, 1], "it is not finite", True),
        builder.require(is_small, None, [0, 1], "it is too large", False),
    ]
    hashes = categories.hashes(builder, builder.cast(squares, Kind.INTEGER), False)
    model = built.model(np.r_[builder.search(built.x, edges), hashes], checks)
    counts = [np.searchsorted(edges[j], x[:, j], "right") for j in (0, 1)]
    return model, {"X": x}, np.c_[np.transpose(counts), hashes_of((x * x).astype(int).astype(str))]


def symmetric_case():
    """Trees on each kind of bin, and on both kinds of table. Returns the same three things."""
    built, rng, mixer = Built(Kind.DOUBLE, 2), np.random.default_rng(0), 0x4906BA494954CB65
    x = np.c_[rng.normal(size=24), rng.integers(6, size=24)]
    hashes, is_positive = x[:, 1].astype(np.int64), x[:, 0] > 0
    alone = np.arange(8) * mixer * mixer
    # No table knows the hash 7 alone, so the second one has to be searched.
    paired = (alone[[1, 2, 7]] + mixer) * mixer
    entries = rng.integers(3, size=(3, 5), dtype=np.uint8)
    trees = BinnedTrees(
        rankings=[Ranking(0, False, np.float32([-1, 0, 1]))],
        equalities=[Equality(1, 3)],
        combinations=[
            Combination([1], [], alone[:4], entries[:2]),
            Combination([1], [(0, 1)], paired, entries[2:, :4]),
        ],
        depths=np.full(9, 2),
        tests=np.c_[np.arange(18) % 5, rng.integers(2, size=18)],
        values=rng.normal(size=(36, 1)),
    )
    bins = np.c_[
        np.searchsorted([-1, 0, 1], x[:, 0]),
        hashes == 3,
        entries[:2, np.where(hashes < 4, hashes + 1, 0)].T,
        entries[2, np.where(is_positive & (hashes < 3), hashes, 0)],
    ]
    bits = (bins[:, trees.tests[:, 0]] > trees.tests[:, 1]).reshape(-1, 9, 2)
    expected = trees.values[4 * np.arange(9) + bits @ [1, 2]].cumsum(axis=1)[:, -1]
    kinds = (Kind.FLOAT, Kind.INTEGER)
    operands = np.concatenate([built.builder.cast(built.x[[i]], kinds[i]) for i in (0, 1)])
    return built.model(built.builder.add(symmetric_step(trees, operands))), {"X": x}, expected


def sparse_case(returns_counts=False):
    """Every instruction on sparse values. Returns the model, its feeds and its output."""
    frame = pd.DataFrame({"body": random_texts(24, longest=9), "size": np.arange(24) % 5 / 2})
    words = TfidfVectorizer(lowercase=False, token_pattern="[a-z]+", ngram_range=(1, 2))
    columns = make_column_transformer(
        (words, "body"), ("passthrough", ["size"]), sparse_threshold=1
    )
    members = [Ridge(), GradientBoostingRegressor(n_estimators=2, random_state=0), SVR()]
    voting = VotingRegressor([(type(member).__name__, member) for member in members])
    steps = [columns, Normalizer(), VarianceThreshold(0.004), *[voting][returns_counts:]]
    pipeline = make_pipeline(*steps).fit(frame, frame.body.str.count("a"))
    expected = pipeline.transform(frame).toarray() if returns_counts else pipeline.predict(frame)
    feeds = {name: frame[[name]].to_numpy() for name in frame}
    return ortcy.accelerate(ortcy.convert(pipeline)), feeds, expected


def neighbors_model():
    """Has both kinds of tree, sparse samples, and votes. Returns the model and its rows."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((40, 2)), columns=["north", "east"])
    frame["body"] = [" ".join(f"w{i}" for i in rng.integers(90, size=9)) for _ in range(40)]
    places = make_column_transformer(("passthrough", ["north", "east"]))
    words = make_column_transformer((TfidfVectorizer(lowercase=False), "body"))
    members = {
        "nearest": make_pipeline(places, KNeighborsClassifier(3, leaf_size=4)),
        "radius": make_pipeline(
            places, RadiusNeighborsClassifier(0.3, metric="haversine", leaf_size=4)
        ),
        "pairs": make_pipeline(places, SVC()),
        "words": make_pipeline(words, KNeighborsClassifier(1, metric="cosine")),
    }
    return VotingClassifier(list(members.items())).fit(frame, np.arange(40) % 3), frame


def neighbors_case():
    """Returns the model and its feeds."""
    model, frame = neighbors_model()
    feeds = {name: frame[[name]].to_numpy() for name in frame}
    return ortcy.accelerate(ortcy.convert(model)), feeds


class Built:
    """A program with the one input X and the one output Y."""

    def __init__(self, kind, width):
        self.builder, self.kind, self.width = Builder(2**30), kind, width
        operands = np.empty((width, 0), np.int64)
        self.x = self.builder.add(Step(Opcode.LOAD, kind, 0, operands, width, source="X"))
        if kind == Kind.CODE:
            self.x = categories.text_columns(self.builder, self.x)

    def model(self, columns, checks=()):
        assembly = Assembly(self.builder, [Output(columns, [-1, len(columns)])], list(checks))
        attributes = {"input_types": [ELEMENTS[self.kind]], "input_widths": [self.width]}
        attributes |= assembly.attributes(["X"])
        node = ortcy_node("RowProgram", ["X"], ["Y"], "program", **attributes)
        x = helper.make_tensor_value_info("X", ELEMENTS[self.kind], [None, self.width])
        y = helper.make_tensor_value_info("Y", ELEMENTS[self.builder.kind(columns)], None)
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.ortcy", 1)]
        graph = helper.make_graph([node], "built", [x], [y])
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def session(self, columns, checks=(), **options):
        return ortcy.OrtSession(self.model(columns, checks), log_severity_level=4, **options)

    def predict(self, columns, checks, **options):
        """Returns a function that answers as a Predictor does, for columns named x0, x1, ..."""
        names = [f"x{index}" for index in range(self.width)]
        description = Description(feature_count=self.width, feature_names=names)
        served = Served(self.session(columns, checks, **options), description)
        return lambda data: served.run(data, [0])

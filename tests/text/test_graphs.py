"""Graphs around TfIdfVectorizer that no converter emits, against onnxruntime."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper
from stock import RELEASE, stock_session_with_kernels
from text_models import check, model_of, node, op_types, pool_attributes, rewritten

FLOAT, INT64, STRING = TensorProto.FLOAT, TensorProto.INT64, TensorProto.STRING
NGRAMS = [(0,), (1,), (2,), (3,), (0, 1), (2, 2)]
COUNT = node("TfIdfVectorizer", "X", "counts", **pool_attributes(NGRAMS))
MATRIX = {"X": (INT64, [None, None])}
RNG = np.random.default_rng(0)
TOKENS = np.vstack([RNG.integers(6, size=(40, 5)), np.full(5, 9)])


def floats(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


# Older releases look weights up by column, against ONNX's text.
WEIGHS_BY_POSITION = RELEASE >= (1, 32)


@st.composite
def pools(draw):
    grams = st.lists(st.integers(-1, 2), min_size=1, max_size=4).map(tuple)
    ngrams = sorted(draw(st.lists(grams, min_size=1, max_size=30, unique=True)), key=len)
    longest = draw(st.integers(1, len(ngrams[-1])))
    return ngrams, {
        "min_gram_length": draw(st.integers(1, longest)),
        "max_gram_length": longest,
        "max_skip_count": draw(st.integers(0, 3)),
        "mode": draw(st.sampled_from(["TF", "IDF", "TFIDF"])),
        "ngram_indexes": draw(st.permutations(range(len(ngrams) + 3)))[: len(ngrams)],
        "weights": draw(st.sampled_from([None, np.linspace(-1, 2.2, len(ngrams)).tolist()])),
    }


@given(pool=pools(), kind=st.sampled_from([INT64, TensorProto.INT32, STRING]))
def test_random_pools(pool, kind):
    ngrams, attributes = pool
    if not WEIGHS_BY_POSITION:
        attributes["weights"] = None
    tokens = np.random.default_rng(1).integers(-1, 4, size=(20, 40))
    if kind == STRING:
        spell = ["", "é", "twelve bytes", "twelve byteS", "a"].__getitem__
        ngrams = [tuple(map(spell, ngram)) for ngram in ngrams]
        tokens = np.vectorize(spell, [object])(tokens)
    tokens = tokens.astype(helper.tensor_dtype_to_np_dtype(kind))
    nodes = [node("TfIdfVectorizer", "X", "Y", **pool_attributes(ngrams, **attributes))]
    feeds = tokens, tokens[0], tokens[:, :2].copy(), tokens[:, :0].copy()
    fast, _ = check(model_of(nodes, {"X": (kind, None)}), *feeds)
    assert op_types(fast) == ["TokensToDense"]


@pytest.mark.parametrize(("mode", "accelerated"), [("TF", True), ("IDF", False), ("TFIDF", False)])
def test_ngrams_that_share_a_column(mode, accelerated):
    pool = pool_attributes(NGRAMS[:3], mode=mode, ngram_indexes=[1, 0, 1], weights=[1.0, 2.0, 3.0])
    _, (report,) = check(model_of([node("TfIdfVectorizer", "X", "Y", **pool)], MATRIX), TOKENS)
    assert report.accelerated == accelerated


@pytest.mark.parametrize(
    ("op_type", "inputs", "constant", "absorbed"),
    [
        ("Mul", "c counts", floats(6), True),
        ("Mul", "counts c", floats(1, 6), True),
        ("Mul", "counts c", floats(), True),
        ("Div", "counts c", floats(6), True),
        ("Sub", "counts c", np.zeros(6, np.float32), True),
        ("Mul", "counts c", floats(41, 1), False),
        ("Mul", "counts c", floats(1, 1, 6), False),
        ("Mul", "counts c", np.array(np.inf, np.float32), False),
        ("Mul", "counts counts", floats(), False),
        ("Div", "counts c", np.arange(6, dtype=np.float32), False),
        ("Div", "c counts", floats(6), False),
        ("Add", "counts c", np.ones(6, np.float32), False),
        ("ArrayFeatureExtractor", "counts c", np.array([0, 2, 4]), True),
        ("ArrayFeatureExtractor", "counts c", np.array([2, 0]), False),
    ],
)
def test_only_steps_that_keep_zeros_are_absorbed(op_type, inputs, constant, absorbed):
    fast, _ = check(model_of([COUNT, node(op_type, inputs, "Y")], MATRIX, c=constant), TOKENS)
    assert (op_type not in op_types(fast)) == absorbed


@pytest.mark.parametrize("norm", ["L1", "L2", "MAX"])
def test_norms_of_negative_values(norm):
    nodes = [COUNT, node("Mul", "counts c", "v"), node("Normalizer", "v", "Y", norm=norm)]
    check(model_of(nodes, MATRIX, c=np.linspace(-2, 1, 6, dtype=np.float32)), TOKENS)


@pytest.mark.parametrize("shape", [(6,), (6, 1), (6, 31)])
def test_matmul_keeps_the_rank_of_vectors(shape):
    model = model_of(
        [COUNT, node("MatMul", "counts w", "Y")], {"X": (INT64, None)}, w=floats(*shape)
    )
    fast, _ = check(model, TOKENS, TOKENS[0], tolerance=1e-5)
    assert op_types(fast) == ["TokensProduct"]


def test_infinite_weights_stay_dense():
    weights = np.array([1, 2, -np.inf, 4, 5, 6], np.float32)
    fast, _ = check(model_of([COUNT, node("MatMul", "counts w", "Y")], MATRIX, w=weights), TOKENS)
    assert "MatMul" in op_types(fast)


@pytest.mark.parametrize("inputs", ["counts w", "counts w c"])
@pytest.mark.parametrize(
    "attributes", [{}, {"transB": 1, "alpha": 0.5, "beta": 3.0}, {"beta": 0.0}]
)
def test_gemm(inputs, attributes):
    weights = floats(3, 6) if "transB" in attributes else floats(6, 3)
    model = model_of(
        [COUNT, node("Gemm", inputs, "Y", **attributes)], MATRIX, w=weights, c=floats(3)
    )
    fast, _ = check(model, TOKENS, tolerance=1e-5)
    assert "TokensProduct" in op_types(fast)


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX"])
@pytest.mark.parametrize("count", [1, 3, 70])
@pytest.mark.parametrize("kind", [INT64, STRING])
def test_linear_models(kind, count, transform):
    weights = {"coefficients": floats(count * 6).tolist(), "intercepts": floats(count).tolist()}
    labels = range(7, 7 + max(count, 2))
    named = (
        {"classlabels_ints": labels}
        if kind == INT64
        else {"classlabels_strings": [*map(str, labels)]}
    )
    nodes = [
        COUNT,
        node("LinearClassifier", "counts", "label Y", post_transform=transform, **weights, **named),
        node("LinearRegressor", "counts", "Z", targets=count, **weights),
    ]
    model = model_of(nodes, MATRIX, {"label": kind, "Y": FLOAT, "Z": FLOAT})
    reference = None
    if RELEASE < (1, 32) and (count, transform) == (1, "LOGISTIC"):
        # Older runtimes skip the transform of one score, so they get both classes' weights.
        both = {name: [*np.negative(x).tolist(), *x] for name, x in weights.items()}
        pair = node(
            "LinearClassifier", "counts", "label Y", post_transform=transform, **both, **named
        )
        reference = model_of(
            [COUNT, pair, nodes[2]], MATRIX, {"label": kind, "Y": FLOAT, "Z": FLOAT}
        )
    fast, _ = check(model, TOKENS, tolerance=1e-5, reference=reference)
    assert op_types(fast).count("JoinProduct") == 1


def test_rows_with_many_readers_are_counted_once():
    nodes = [
        COUNT,
        node("Concat", "counts extra counts", "joined", axis=-1),
        node("Mul", "joined scale", "scaled"),
        node("MatMul", "scaled w", "Y"),
        node("Softmax", "counts", "Z"),
    ]
    inputs = MATRIX | {"extra": (FLOAT, [None, None])}
    outputs = dict.fromkeys(["Y", "Z", "counts", "joined"], FLOAT)
    model = model_of(nodes, inputs, outputs, scale=floats(14), w=floats(14, 2))
    fast, _ = check(model, {"X": TOKENS, "extra": floats(41, 2)}, tolerance=1e-5)
    assert [op for op in op_types(fast) if op.startswith("Tokens")] == ["TokensToSparse"]

    session = stock_session_with_kernels(fast)
    with pytest.raises(Exception, match="41 rows with one of 2"):
        session.run(None, {"X": TOKENS, "extra": floats(2, 2)})
    with pytest.raises(Exception, match="15 columns, but the model expects 14"):
        session.run(None, {"X": TOKENS, "extra": floats(41, 3)})


@pytest.mark.parametrize("last", [FLOAT, TensorProto.DOUBLE, TensorProto.BOOL])
@pytest.mark.parametrize("middle", [FLOAT, TensorProto.DOUBLE, TensorProto.BOOL])
def test_casts_of_a_join_in_double(middle, last):
    nodes = [
        COUNT,
        node("Cast", "counts", "wide", to=TensorProto.DOUBLE),
        node("Concat", "extra wide", "joined", axis=1),
        node("Cast", "joined", "cast", to=middle),
        node("Cast", "cast", "Y", to=last),
    ]
    model = model_of(nodes, MATRIX | {"extra": (TensorProto.DOUBLE, [None, 4])}, {"Y": last})
    # Between double and bool, onnxruntime 1.19 acts as if there were no cast to float.
    tiny = 1e-300 if RELEASE >= (1, 32) else 1e-30
    fast, _ = check(model, {"X": TOKENS, "extra": np.tile([0.1, tiny, 0, np.nan], (41, 1))})
    assert "Concat" not in op_types(fast)


def test_subgraphs():
    counting = model_of([node("TfIdfVectorizer", "X", "Y", **pool_attributes(NGRAMS))], {}).graph
    reading = model_of([node("Neg", "counts", "Y")], {}).graph
    nodes = [COUNT, node("If", "choice", "Z", then_branch=counting, else_branch=reading)]
    model = model_of(nodes, MATRIX | {"choice": (TensorProto.BOOL, [])}, {"Z": FLOAT})
    _, explanation = check(model, *({"X": TOKENS, "choice": np.array(c)} for c in (True, False)))
    assert [report.accelerated for report in explanation] == [True, True]


@pytest.mark.parametrize(
    "fault",
    [{"mode": "BM25"}, {"ngram_indexes": 3}, {"ngram_indexes": [-1] * 6}, {"weights": [1.0]}],
)
def test_malformed_nodes_are_left_for_onnxruntime_to_refuse(fault):
    nodes = [node("TfIdfVectorizer", "X", "Y", **pool_attributes(NGRAMS, **fault))]
    fast, (report,) = rewritten(model_of(nodes, MATRIX))
    assert not report.accelerated
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        stock_session_with_kernels(fast)

"""Small text models, and their comparison with onnxruntime."""

import warnings

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import StringTensorType
from stock import stock_session, stock_session_with_kernels

from ortcy._graph.graph import nested_graphs
from ortcy._rewrite import rewrite

WORDS = [
    *("a", "I", "the", "The", "cat", "CAT", "dog", "sat", "on", "x_1", "42", "don't", "e-mail"),
    *("elevenchars", "twelvechars_", "internationalisation", "internationalisatioN"),
    *("café", "CAFÉ", "İstanbul", "\u212aelvin", "ΟΔΟΣ", "Ⱥb", "привет", "中文", "🙂"),
]
GAPS = [" ", " ", " ", ", ", ". ", "\n", "\t", "\v", "\xa0", "-", "\0", "#"]
ODD_TEXTS = ["", " ", "?!", "unheard of", "the", "THE", "x" * 64, "cat " * 16, " cat" * 32]
DOMAINS = {"Tokenizer": "com.microsoft"} | dict.fromkeys(
    ("LinearClassifier", "LinearRegressor", "Normalizer", "Scaler", "ArrayFeatureExtractor"),
    "ai.onnx.ml",
)


def random_texts(count, seed=0, longest=30):
    rng = np.random.default_rng(seed)
    return [
        "".join(
            WORDS[rng.integers(len(WORDS))] + GAPS[rng.integers(len(GAPS))]
            for _ in range(rng.integers(2, longest))
        )
        for _ in range(count)
    ]


def column(texts):
    return np.array(texts, object).reshape(-1, 1)


def export(estimator, options=None, types=None):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        types = types or [("X", StringTensorType([None, 1]))]
        return convert_sklearn(estimator, initial_types=types, options=options, target_opset=18)


def node(op_type, inputs, outputs, domain=None, **attributes):
    domain = DOMAINS.get(op_type, "") if domain is None else domain
    return helper.make_node(op_type, inputs.split(), outputs.split(), domain=domain, **attributes)


def model_of(nodes, inputs, outputs=None, **constants):
    """`inputs` maps names to (type, shape), and `outputs` maps names to types."""
    outputs = outputs or {"Y": TensorProto.FLOAT}
    graph = helper.make_graph(
        nodes,
        "text",
        [helper.make_tensor_value_info(name, *kind) for name, kind in inputs.items()],
        [helper.make_tensor_value_info(name, kind, None) for name, kind in outputs.items()],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    versions = {"": 18, "ai.onnx.ml": 3} | {n.domain: 1 for n in nodes if n.domain}
    opsets = [helper.make_opsetid(*item) for item in versions.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def pool_attributes(ngrams, **overrides):
    """TfIdfVectorizer's attributes for tuples of tokens, which come shortest first."""
    longest = len(ngrams[-1])
    pool = [token for ngram in ngrams for token in ngram]
    return {
        "mode": "TF",
        "min_gram_length": 1,
        "max_gram_length": longest,
        "max_skip_count": 0,
        "ngram_counts": [sum(len(g) for g in ngrams if len(g) <= n) for n in range(longest)],
        "ngram_indexes": list(range(len(ngrams))),
        "pool_strings" if isinstance(pool[0], str) else "pool_int64s": pool,
    } | overrides


def copy_of(model):
    return onnx.load_from_string(model.SerializeToString())


def with_installed_locale(model):
    """Few machines have the default locale, and C.UTF-8 changes case in the same way."""
    model = copy_of(model)
    for graph in nested_graphs(model.graph):
        for n in graph.node:
            if n.op_type == "StringNormalizer" and all(a.name != "locale" for a in n.attribute):
                n.attribute.append(helper.make_attribute("locale", "C.UTF-8"))
    return model


def rewritten(model, fix_known_errors=False, **options):
    model = copy_of(model)
    return model, rewrite(model, fix_known_errors=fix_known_errors, **options)


def op_types(model):
    return [n.op_type for n in model.graph.node if n.op_type != "Constant"]


def assert_same(actual, expected, tolerance):
    for got, wanted in zip(actual, expected, strict=True):
        if isinstance(wanted, list):  # ZipMap's
            assert [list(row) for row in got] == [list(row) for row in wanted]
            got, wanted = (np.array([list(row.values()) for row in x]) for x in (got, wanted))
        if wanted.dtype.kind == "f" and tolerance:
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance, strict=True)
        else:
            np.testing.assert_array_equal(got, wanted, strict=True)


def check(model, *feeds, tolerance=0.0, threads=1, reference=None):
    """Rewrites a model, and compares it with the original on each feed. Exactly, by default."""
    fast, explanation = rewritten(model)
    ours = stock_session_with_kernels(fast, threads=threads)
    theirs = stock_session(with_installed_locale(reference or model))
    for feed in feeds:
        feed = feed if isinstance(feed, dict) else {"X": feed}
        assert_same(ours.run(None, feed), theirs.run(None, feed), tolerance)
    return fast, explanation

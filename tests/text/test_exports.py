"""What skl2onnx exports, rewritten, against onnxruntime."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx.helper import np_dtype_to_tensor_dtype
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, StringTensorType
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import (
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, SGDClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import Binarizer, MaxAbsScaler, Normalizer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from text_models import ODD_TEXTS, check, column, export, op_types, random_texts

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

TRAIN = random_texts(40)
TARGET = np.minimum(np.arange(40) % 4, 2)
TEXTS = column(random_texts(40, seed=1) + ODD_TEXTS)
ASCII_WORDS = r"[a-zA-Z0-9_]+"


def assert_never_dense(model, explanation):
    assert not [op for op in op_types(model) if "ToDense" in op or op == "Tokenizer"]
    assert all(report.accelerated for report in explanation)


@given(
    lengths=st.sampled_from([(1, 1), (1, 2), (1, 3), (2, 2), (2, 4)]),
    lowercase=st.booleans(),
    binary=st.booleans(),
    sublinear_tf=st.booleans(),
    use_idf=st.booleans(),
    norm=st.sampled_from([None, "l1", "l2"]),
    max_features=st.sampled_from([None, 150]),
    keep_empty_string=st.booleans(),
    splitting=st.sampled_from(
        [{}, {"tokenexp": r"\b\w\w+\b"}, {"tokenexp": r"\S+"}, {"separators": [" ", "[.]", ","]}]
    ),
)
def test_vectorizer_options(lengths, keep_empty_string, splitting, **options):
    vectorizer = TfidfVectorizer(ngram_range=lengths, token_pattern=ASCII_WORDS, **options)
    conversion = {"keep_empty_string": keep_empty_string, **splitting}
    model = export(vectorizer.fit(TRAIN), {TfidfVectorizer: conversion})
    # onnxruntime's logarithm is off by a bit now and then.
    fast, _ = check(model, TEXTS, TEXTS[:1], tolerance=1e-6 if options["sublinear_tf"] else 0)
    assert op_types(fast) == ["TextsToDense"]


@pytest.mark.parametrize(
    "steps",
    [
        [LogisticRegression()],
        [Ridge()],
        [PoissonRegressor()],
        [SGDClassifier(loss="log_loss", random_state=0)],
        [MultinomialNB()],
        [BernoulliNB()],
        [ComplementNB()],
        [MLPClassifier(hidden_layer_sizes=23, max_iter=5, random_state=0)],
        [TruncatedSVD(5, random_state=0)],
        [OneVsRestClassifier(LogisticRegression())],
        [SelectKBest(chi2, k=40), MaxAbsScaler(), Normalizer(), Ridge()],
        [StandardScaler(with_mean=False), Binarizer(threshold=0.5), Ridge()],
        [RandomForestClassifier(5, random_state=0)],
        [RandomForestRegressor(5, random_state=0)],
        [GradientBoostingClassifier(n_estimators=5, random_state=0)],
    ],
    ids=lambda steps: type(steps[0]).__name__,
)
def test_models_stay_sparse(steps):
    pipeline = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), *steps).fit(TRAIN, TARGET)
    assert_never_dense(*check(export(pipeline), TEXTS, TEXTS[:1], tolerance=2e-5, threads=3))


@pytest.mark.parametrize(
    "last",
    [
        LogisticRegression(),
        MultinomialNB(),
        MLPClassifier(hidden_layer_sizes=23, max_iter=5, random_state=0),
        OneVsRestClassifier(LogisticRegression()),
        OneVsOneClassifier(LogisticRegression()),
    ],
    ids=lambda last: type(last).__name__,
)
def test_the_tail_is_one_product_and_one_program(last):
    pipeline = make_pipeline(TfidfVectorizer(), last).fit(TRAIN, TARGET)
    model, explanation = check(export(pipeline, {"zipmap": False}), TEXTS, tolerance=2e-5)
    assert_never_dense(model, explanation)
    *_, product, program = [op for op in op_types(model) if op != "Constant"]
    assert (product[-7:], program) == ("Product", "RowProgram")
    assert sum("Product" in op for op in op_types(model)) == 1


@pytest.mark.parametrize("labels", [[5, 9], ["no", "sí"], ["a", "b", "c"]])
@pytest.mark.parametrize("classifier", [LogisticRegression(), LinearSVC()], ids=repr)
def test_labels(classifier, labels):
    pipeline = make_pipeline(CountVectorizer(), classifier).fit(TRAIN, np.resize(labels, 40))
    options = {LinearSVC: {"nocl": False}, LogisticRegression: {"zipmap": False}}
    assert_never_dense(*check(export(pipeline, options), TEXTS, tolerance=1e-5))


def test_union_of_words_and_characters():
    parts = [("words", TfidfVectorizer()), ("letters", CountVectorizer(analyzer="char"))]
    union = FeatureUnion(parts, transformer_weights={"letters": 0.25})
    pipeline = make_pipeline(union, Normalizer(), Ridge()).fit(TRAIN, TARGET)
    assert_never_dense(*check(export(pipeline), TEXTS, tolerance=1e-5))


def table(texts):
    count = len(texts)
    kinds, numbers = np.resize(["a", "b", "c"], count), np.linspace(-1, 3, count)
    return pd.DataFrame({"kind": kinds, "title": texts, "body": texts[::-1], "size": numbers})


@pytest.mark.parametrize(
    ("estimator", "dtype", "stays_sparse"),
    [
        (LogisticRegression(), np.float32, True),
        (LogisticRegression(), np.float64, True),
        (RandomForestClassifier(5, random_state=0), np.float32, True),
        (RandomForestClassifier(5, random_state=0), np.float64, True),
        (MLPClassifier(hidden_layer_sizes=3, max_iter=5, random_state=0), np.float64, True),
        (Normalizer(), np.float32, False),
        (StandardScaler(), np.float64, False),
    ],
)
def test_column_transformer(estimator, dtype, stays_sparse):
    columns = [
        ("kind", OneHotEncoder(), ["kind"]),
        ("title", TfidfVectorizer(), "title"),
        ("size", StandardScaler(), ["size"]),
        ("body", CountVectorizer(), "body"),
    ]
    pipeline = make_pipeline(ColumnTransformer(columns, sparse_threshold=0), estimator)
    pipeline.fit(table(TRAIN), TARGET)
    options = {id(estimator): {"zipmap": False}} if is_classifier(estimator) else None
    number_type = FloatTensorType if dtype == np.float32 else DoubleTensorType
    types = [(name, StringTensorType([None, 1])) for name in ("kind", "title", "body")]
    model = export(pipeline, options, [*types, ("size", number_type([None, 1]))])
    if "Tree" not in " ".join(op_types(model)):  # the converter declares floats, even for doubles
        model.graph.output[-1].type.tensor_type.elem_type = np_dtype_to_tensor_dtype(
            np.dtype(dtype)
        )
    rows = table(TEXTS[:, 0])
    feed = {name: column(rows[name]) for name, _ in types}
    feed["size"] = rows[["size"]].to_numpy(dtype, copy=True)
    feed["size"][:3, 0] = [np.nan, np.inf, -np.inf]
    fast, explanation = check(model, feed, tolerance=1e-5)
    if stays_sparse:
        assert_never_dense(fast, explanation)
    else:
        assert any(report.reason.startswith("dense for") for report in explanation)


def test_other_readers_get_a_dense_matrix():
    pipeline = make_pipeline(TfidfVectorizer(), SVC()).fit(TRAIN, TARGET)
    fast, explanation = check(export(pipeline, {SVC: {"raw_scores": False}}), TEXTS)
    assert op_types(fast)[:2] == ["TextsToDense", "SVMClassifier"]
    assert explanation[-1].reason.startswith("dense for SVMClassifier")


def test_zeros_exported_as_missing():
    vectorizer = CountVectorizer().fit(TRAIN)
    fast, _ = check(export(vectorizer, {CountVectorizer: {"nan": True}}), TEXTS)
    assert "TextsToDense" in op_types(fast)


def test_other_patterns_keep_the_tokenizer_and_need_no_locale():
    pipeline = make_pipeline(TfidfVectorizer(token_pattern=r"[a-z]+(?:'t)?"), Ridge())
    fast, explanation = check(export(pipeline.fit(TRAIN, TARGET)), TEXTS, tolerance=1e-5)
    assert op_types(fast)[1:] == ["NormalizeStrings", "Tokenizer", "Flatten", "TokensProduct"]
    assert [report.accelerated for report in explanation] == [True, False, True]
    assert "[a-z]+(?:'t)?" in explanation[1].reason


def test_a_text_of_a_megabyte():
    text = " ".join(random_texts(500, seed=2)) * 20
    assert len(text.encode()) > 1e6
    vectorizer = TfidfVectorizer(ngram_range=(1, 3)).fit(TRAIN)
    check(export(vectorizer), column([text, "the cat"]), column(["x" * 2**20]))

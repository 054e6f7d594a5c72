"""A pipeline with columns of text is one row program, in which the counts stay sparse."""

import threading

import lightgbm as lgb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xgboost as xgb
from onnx import numpy_helper
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import BernoulliNB, ComplementNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVC
from sklearn_data import dense, fitted
from stock import stock_session_with_kernels
from text_models import ODD_TEXTS, random_texts

import ortcy
from ortcy._compile.instructions import Opcode
from ortcy._graph.graph import attribute


def table(texts):
    sizes = np.array([len(text) for text in texts])
    kinds = [f"k{size % 3}" for size in sizes]
    return pd.DataFrame({"body": texts, "size": sizes % 7 - 2.5, "kind": kinds})


TRAIN, NEW = table(random_texts(200)), table(random_texts(290, seed=1) + ODD_TEXTS)
Y = np.array([text.count("a") % 3 for text in TRAIN.body])


def as_categories(texts):
    """In `astype("category")`, pandas 2 takes texts for equal if they agree up to a NUL."""
    codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return pd.Categorical.from_codes([codes[text] for text in texts], list(codes))


def mixed(vectorizer):
    return make_column_transformer(
        (pre.StandardScaler(), ["size"]),
        (vectorizer, "body"),
        (pre.OneHotEncoder(), ["kind"]),
        sparse_threshold=1,
    )


def alone(vectorizer):
    return make_column_transformer((vectorizer, "body"), sparse_threshold=1)


def opcodes_of(pipeline):
    (node,) = ortcy.accelerate(ortcy.convert(pipeline)).graph.node
    code, opcodes = numpy_helper.to_array(attribute(node, "code")), []
    while len(code):
        opcodes.append(Opcode(code[0]))
        code = code[5 + code[4] :]
    return opcodes


def assert_same(pipeline, tolerance=1e-12):
    methods = ("decision_function", "predict_proba", "transform")
    method = next(name for name in methods if hasattr(pipeline, name))
    expected = dense(getattr(pipeline, method)(NEW))
    answer = getattr(ortcy.Predictor(pipeline), method)
    answers = answer(NEW)
    np.testing.assert_allclose(answers, expected, rtol=0, atol=tolerance * abs(expected).max())
    for index in (0, 5, 290):
        np.testing.assert_array_equal(answer(NEW.iloc[index].to_dict())[0], answers[index])


FOREST = RandomForestClassifier(5, random_state=0)
ENDINGS = {
    "transform": [],
    "linear": [LogisticRegression()],
    "selection": [SelectKBest(f_classif, k=40), pre.MaxAbsScaler(), RidgeClassifier()],
    "scaling": [pre.StandardScaler(with_mean=False), pre.Normalizer(), SGDClassifier()],
    "l1": [pre.Normalizer("l1")],
    "max": [pre.Normalizer("max")],
    "binarizer": [pre.Binarizer(threshold=0.2)],
    "log1p": [pre.FunctionTransformer(np.abs), pre.FunctionTransformer(np.log1p)],
    "bernoulli": [BernoulliNB()],
    "svd": [TruncatedSVD(37), pre.Normalizer(), LogisticRegression()],
    "mlp": [MLPClassifier((20, 5), max_iter=3)],
    "forest": [FOREST],
    "normalized_forest": [pre.Normalizer(), FOREST],
    "boosting": [GradientBoostingClassifier(n_estimators=3)],
    "lightgbm": [lgb.LGBMClassifier(n_estimators=4, min_child_samples=3, verbose=-1, n_jobs=1)],
    "xgboost": [xgb.XGBClassifier(n_estimators=4, n_jobs=1)],
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("columns", [alone, mixed])
@pytest.mark.parametrize("ending", ENDINGS)
def test_counts_stay_sparse(columns, ending):
    steps = columns(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)), *ENDINGS[ending]
    pipeline = fitted(make_pipeline(*steps), TRAIN, Y)
    assert_same(pipeline, 1e-6 if ending == "xgboost" else 1e-12)  # which computes in float32
    assert Opcode.EXPAND not in opcodes_of(pipeline)


@pytest.mark.parametrize(
    "steps",
    [
        (mixed(HashingVectorizer()), pre.Normalizer(), SGDClassifier()),
        (alone(HashingVectorizer(binary=True)), FOREST),
        (alone(CountVectorizer()), ComplementNB()),
        (alone(CountVectorizer()), SelectKBest(k=9), TfidfTransformer(sublinear_tf=True)),
        (alone(make_union(CountVectorizer(), TfidfVectorizer(analyzer="char"))), FOREST),
        (alone(TfidfVectorizer(dtype=np.float32)), pre.Normalizer("l1"), FOREST),
    ],
    ids=["hashed", "hashed_forest", "counts", "late_tfidf", "union", "float32"],
)
def test_other_vectorizers_stay_sparse(steps):
    pipeline = fitted(make_pipeline(*steps), TRAIN, Y)
    assert_same(pipeline)
    assert Opcode.EXPAND not in opcodes_of(pipeline)


def test_a_missing_text_is_filled_before_it_is_counted():
    imputer = SimpleImputer(strategy="constant", fill_value="the cat sat")
    fill = make_column_transformer((imputer, ["body"]), verbose_feature_names_out=False)
    steps = fill.set_output(transform="pandas"), alone(TfidfVectorizer()), LogisticRegression()
    pipeline = fitted(make_pipeline(*steps), TRAIN, Y)
    frame = NEW.assign(body=NEW.body.mask(NEW.index % 3 == 0))
    answers = ortcy.Predictor(pipeline).predict_proba(frame)
    np.testing.assert_allclose(answers, pipeline.predict_proba(frame), atol=1e-12)
    assert Opcode.SPARSE_PRODUCT in opcodes_of(pipeline)


def test_what_cannot_stay_sparse_is_expanded():
    columns = mixed(TfidfVectorizer()).set_params(sparse_threshold=0)
    pipeline = fitted(make_pipeline(columns, pre.StandardScaler(), SVC()), TRAIN, Y)
    assert_same(pipeline)
    assert Opcode.EXPAND in opcodes_of(pipeline)


@pytest.fixture(scope="module")
def linear():
    return fitted(make_pipeline(mixed(TfidfVectorizer()), LogisticRegression()), TRAIN, Y)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame.astype({"body": object}),
        lambda frame: frame.assign(body=as_categories(frame.body)),
        lambda frame: pa.concat_tables([pa.table(frame[:70]), pa.table(frame[70:])]),
        lambda frame: frame.to_dict("records"),
    ],
    ids=["objects", "categories", "arrow", "records"],
)
def test_every_form_of_text(linear, form, threads):
    predictor = ortcy.Predictor(linear, intra_op_num_threads=threads)
    many = pd.concat([NEW] * 60, ignore_index=True)  # more texts than are copied at a time
    expected = np.tile(linear.predict_proba(NEW), (60, 1))
    np.testing.assert_allclose(predictor.predict_proba(form(many)), expected, atol=1e-12)


def test_string_tensors_in_onnxruntimes_executor(linear):
    session = stock_session_with_kernels(ortcy.accelerate(ortcy.convert(linear)))
    feeds = {port.name: NEW[[port.name]].to_numpy() for port in session.get_inputs()}
    (answers,) = session.run(["probabilities"], feeds)
    np.testing.assert_allclose(answers, linear.predict_proba(NEW), atol=1e-12)


def test_threads_share_a_predictor(linear):
    predictor, results = ortcy.Predictor(linear), {}

    def work(first):
        results[first] = [predictor.predict_proba(NEW[first:]) for _ in range(10)]

    threads = [threading.Thread(target=work, args=[first]) for first in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for first in range(4):
        np.testing.assert_allclose(results[first], [linear.predict_proba(NEW[first:])] * 10)


def test_a_number_beside_text_is_blamed():
    pipeline = fitted(make_pipeline(mixed(TfidfVectorizer()), *ENDINGS["boosting"]), TRAIN, Y)
    with pytest.raises(ortcy.InputError) as caught:
        ortcy.Predictor(pipeline).predict(NEW.assign(size=np.r_[NEW["size"][:-1], 1e300]))
    assert (caught.value.row, caught.value.column) == (len(NEW) - 1, "size")

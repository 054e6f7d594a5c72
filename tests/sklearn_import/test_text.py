"""The vectorizers against scikit-learn itself."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MaxAbsScaler, Normalizer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn_data import assert_same, dense, fitted

import ortcy

PIECES = [
    *"aAbI_1'-.",
    " ",
    " ",
    " ",
    "  ",
    "\t",
    "\n",
    "\x1c",
    "\xa0",
    "the",
    "not",
    "Late",
    "é",
    "É",
]
PIECES += [
    "e\u0301",
    "İ",
    "ß",
    "\u03a3",
    "\u0391\u03a3",
    "ﬁ",
    "한",
    "東京",
    "²",
    "😀",
    "extraordinarily",
]


def texts(count, seed):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(PIECES, rng.integers(30))) for _ in range(count)]


TRAIN, NEW = texts(150, 0), texts(60, 1)
Y = np.array([text.count("a") % 3 for text in TRAIN])
PATTERNS = [
    r"\b\w+\b",
    r"\S+",
    r"[a-z]{2,4}",
    r"\b[a-z]+\b",
    r"(?u)\b[^\d\W]\w+\b",
    r"\b[\w']{2,3}\b",
]
VECTORIZERS = [
    CountVectorizer(),
    CountVectorizer(ngram_range=(1, 3), stop_words="english", binary=True),
    CountVectorizer(ngram_range=(2, 2), lowercase=False),
    CountVectorizer(vocabulary=["the", "late", "a b", "late not"], stop_words=["the"]),
    *(CountVectorizer(token_pattern=pattern, ngram_range=(1, 2)) for pattern in PATTERNS),
    *(TfidfVectorizer(strip_accents=name, sublinear_tf=True) for name in ("unicode", "ascii")),
    TfidfVectorizer(norm="l1", use_idf=False),
    TfidfVectorizer(dtype=np.float32, ngram_range=(1, 2)),
    *(
        TfidfVectorizer(analyzer=a, ngram_range=r)
        for a in ("char", "char_wb")
        for r in ((1, 3), (4, 5))
    ),
    HashingVectorizer(n_features=64, ngram_range=(1, 2), stop_words=["the"]),
    HashingVectorizer(n_features=7, binary=True, norm=None),
    HashingVectorizer(n_features=99, analyzer="char", ngram_range=(2, 3), alternate_sign=False),
    HashingVectorizer(n_features=99, analyzer="char_wb", ngram_range=(4, 5)),
    make_pipeline(CountVectorizer(), TfidfTransformer(sublinear_tf=True)),
]


@cache
def pair(index):
    vectorizer = fitted(VECTORIZERS[index], TRAIN)
    return vectorizer, ortcy.Predictor(vectorizer)


@pytest.mark.parametrize("index", range(len(VECTORIZERS)))
@settings(max_examples=15)
@given(st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=2)).map("".join)))
def test_the_same_bits(index, drawn):
    vectorizer, predictor = pair(index)
    expected = dense(vectorizer.transform(NEW + drawn))
    np.testing.assert_array_equal(predictor.transform(NEW + drawn), expected)


@pytest.mark.parametrize(
    "steps",
    [
        (TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression()),
        (TfidfVectorizer(), SelectKBest(chi2, k=30), MaxAbsScaler(), LinearSVC()),
        (TfidfVectorizer(), RandomForestClassifier(5, random_state=0)),
        (TfidfVectorizer(), TruncatedSVD(5), Normalizer(), LogisticRegression()),
        (CountVectorizer(), Normalizer(), MultinomialNB()),
        (CountVectorizer(), BernoulliNB()),
        (HashingVectorizer(), SGDClassifier(random_state=0)),
        (make_union(TfidfVectorizer(), TfidfVectorizer(analyzer="char")), LogisticRegression()),
    ],
    ids=lambda steps: "-".join(type(step).__name__ for step in steps),
)
def test_text_into_a_model(steps):
    assert_same(fitted(make_pipeline(*steps), TRAIN, Y), NEW[:8], fused=False)


@pytest.mark.parametrize(
    "last", [LogisticRegression(), xgb.XGBClassifier(n_estimators=4, n_jobs=1)]
)
def test_text_beside_other_columns(last):
    def table(documents):
        sizes = [len(text) for text in documents]
        return pd.DataFrame(
            {"body": documents, "size": sizes, "kind": [f"k{n % 3}" for n in sizes]}
        )

    columns = make_column_transformer(
        (TfidfVectorizer(), "body"), (StandardScaler(), ["size"]), (OneHotEncoder(), ["kind"])
    )
    pipeline = fitted(make_pipeline(columns, last), table(TRAIN), Y)
    predictor = assert_same(pipeline, table(NEW))
    with pytest.raises(ortcy.InputError, match=r"column 'body'.*has no value"):
        predictor.predict({"body": None, "size": 1, "kind": "k0"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tokenizer": str.split, "token_pattern": None}, "calls it in Python for each new one"),
        ({"analyzer": str.split}, "the analyzer of its CountVectorizer is your own"),
        ({"token_pattern": r"\w+|\d"}, "token_pattern"),
    ],
)
def test_what_is_refused(options, message):
    with pytest.raises(ortcy.ModelError, match=message):
        ortcy.convert(CountVectorizer(**options).fit(TRAIN))

"""The vectorizers of text."""

from copy import copy
from dataclasses import replace
from itertools import accumulate, islice
from typing import Any

import numpy as np

from ortcy._importers.data import Data, precision_of
from ortcy._importers.sklearn.analyzers import class_ranges, preparing_attributes, word_attributes
from ortcy._importers.sklearn.features import normalized
from ortcy._importers.sklearn.registry import check, transformer
from ortcy._importers.tracing.tracer import trace_text_functions
from ortcy._ir.description import MISSING_TEXT
from ortcy._ir.ops import TEXT
from ortcy._ir.value import Value, encode
from ortcy.errors import ModelError


def _analyzing(step: Any) -> dict[str, Any]:
    for name in ("analyzer", "preprocessor", "tokenizer", "strip_accents"):
        if callable(getattr(step, name)):
            raise ModelError(
                f"the {name} of its {type(step).__name__} is your own, which ortcy cannot follow"
            )
    if step.input != "content":
        raise ModelError(f"its {type(step).__name__} reads files; fit it with input='content'")
    least, most = step.ngram_range
    attributes = preparing_attributes(bool(step.lowercase), step.strip_accents or None)
    attributes = attributes | {"analyzer": step.analyzer, "min_gram_length": least}
    attributes["max_gram_length"] = most
    if step.analyzer != "word":
        return attributes | {"word": class_ranges(r"\S")}
    attributes |= word_attributes(step.token_pattern)
    has_space = any(attributes[name].searchsorted(32, "right") % 2 for name in ("head", "body"))
    if has_space and most > 1:
        raise ModelError("its token_pattern lets a word hold a space, so n-grams are ambiguous")
    if stop_words := step.get_stop_words():
        attributes["stop_words"] = np.array(sorted(stop_words), object)
    return attributes


def has_word(texts: Value) -> Value:
    """Tests for a character that is not white space."""
    from sklearn.feature_extraction.text import HashingVectorizer

    words = _analyzing(HashingVectorizer(lowercase=False, token_pattern=r"\S+"))
    counting = {"binary": 1, "in_floats": 1, "column_count": 1, "hashed": 1, "norm": "none"}
    return Value("counts", texts, vectorizer=words | counting) > 0


def _pool(step: Any) -> dict[str, Any]:
    """Returns the vocabulary, as TfIdfVectorizer's attributes."""
    least, most = step.ngram_range
    by_length: dict[int, tuple[list[str], list[int]]] = {}
    for term, column in step.vocabulary_.items():
        tokens = list(term) if step.analyzer != "word" else term.split(" ") if most > 1 else [term]
        is_whole_word = step.analyzer == "char_wb" and len(term) > 2 and term[0] == term[-1] == " "
        if len(tokens) <= most and (least <= len(tokens) or is_whole_word):
            words, columns = by_length.setdefault(len(tokens), ([], []))
            words += tokens
            columns.append(int(column))
    lists = [by_length.get(length, ([], [])) for length in range(1, max(by_length, default=0) + 1)]
    if not lists:
        raise ModelError("no term of its vocabulary is within its ngram_range")
    return {
        "min_gram_length": 1,
        "max_skip_count": 0,
        "ngram_counts": [0, *accumulate(len(words) for words, _ in lists[:-1])],
        "ngram_indexes": [column for _, columns in lists for column in columns],
        "pool_strings": np.array([word for words, _ in lists for word in words], object),
    }


def _weighting(step: Any) -> dict[str, Any]:
    attributes = {"sublinear": int(step.sublinear_tf), "norm": step.norm or "none"}
    return attributes | ({"idf": step.idf_.astype(np.float64)} if step.use_idf else {})


def _counted(data: Data, texts: Value, vectorizer: dict[str, Any]) -> Data:
    counts = Value("counts", texts, vectorizer=vectorizer)
    traits: dict[str, Any] = {"is_finite": True}
    if vectorizer.get("hashed") == 2:  # where two signs cancel, a 0 is stored
        unsigned = vectorizer | {"hashed": 1, "norm": "none"}
        traits |= data.stored_like(Value("counts", texts, vectorizer=unsigned))
    return replace(data.derived(counts, precision_of(counts.dtype), **traits), is_sparse=True)


def _spaced(tokens: Any) -> str:
    tokens = list(tokens)
    if (text := " ".join(tokens)).split() != tokens:
        raise ValueError("a token is empty, or holds white space")
    return text


def _with_own_functions(step: Any, data: Data) -> tuple[Any, Value]:
    """Returns a vectorizer without the user's functions, and the texts that it needs instead."""
    names = [x for x in ("preprocessor", "tokenizer") if callable(getattr(step, x))]
    names = names if step.analyzer == "word" else [x for x in names if x != "tokenizer"]
    if not names or callable(step.strip_accents) or data.width != 1:
        return step, data.values(TEXT)

    def combined(preprocessor: Any = step.build_preprocessor(), tokenizer: Any = None) -> Any:  # noqa: B008
        def prepare(text: Any) -> Any:
            text = preprocessor(step.decode(text))  # which refuses a missing one
            return _spaced(tokenizer(text)) if tokenizer else text

        return prepare

    plain = copy(step)
    plain.preprocessor = plain.tokenizer = plain.strip_accents = None
    plain.lowercase, plain.token_pattern = (
        False,
        r"\S+" if "tokenizer" in names else step.token_pattern,
    )
    return plain, trace_text_functions(step, data, names, combined)


def _refuse_missing(data: Data, texts: Value) -> None:
    if column := data.inputs.prepared.get(texts):
        column.function.refuses_gaps = True
    elif data.columns["is_verbatim"][0]:
        data.note_refuses_missing()
    else:
        data.require(encode(texts, [MISSING_TEXT]) != 0, "a vectorizer takes no missing text")


@transformer("CountVectorizer TfidfVectorizer HashingVectorizer")
def _vectorizer(step: Any, data: Data) -> Data:
    step, texts = _with_own_functions(step, data)
    attributes = _analyzing(step) | {"binary": int(step.binary)}
    attributes["in_floats"] = int(step.dtype == np.float32)
    if hasattr(step, "vocabulary_"):
        attributes |= _pool(step) | {"column_count": len(step.vocabulary_)}
        if step.ngram_range[1] == 1 and not step.fixed_vocabulary_:
            attributes.pop("stop_words", None)  # the vocabulary lacks them anyway
    else:
        attributes |= {"column_count": step.n_features, "hashed": 1 + step.alternate_sign}
        attributes["norm"] = step.norm or "none"
    if hasattr(step, "_tfidf"):
        check(step._tfidf)
        attributes |= _weighting(step._tfidf)
    if data.width != 1:
        raise ModelError(f"its {type(step).__name__} is given {data.width} columns, and not one")
    _refuse_missing(data, texts)
    terms = list(islice(getattr(step, "vocabulary_", ["some", "words", "in", "texts"]), 256))
    data.note_typical(
        0, np.array([" ".join(terms[i::32] + terms[: i % 4]) for i in range(32)], object)
    )
    return _counted(data, texts, attributes)


@transformer("TfidfTransformer")
def _tfidf(step: Any, data: Data) -> Data:
    def weighted(x: Any) -> Value:
        x = np.where(x == 0, 0, np.log(x) + 1) if step.sublinear_tf else x
        x = x * step.idf_ if step.use_idf else x
        return normalized(x, step.norm, is_sparse=True) if step.norm else x

    counts = data.compute()
    vectorizer = counts.attributes.get("vectorizer", {})
    if vectorizer and vectorizer.get("norm", "none") == "none" and "sublinear" not in vectorizer:
        return _counted(data, counts.arguments[0], vectorizer | _weighting(step))
    data.require_finite(counts)
    result = data.derived(data.compute(weighted), data.precision, is_exact=False, is_finite=True)
    return replace(result, is_sparse=True)

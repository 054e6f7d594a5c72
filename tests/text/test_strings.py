"""Case, stop words and tokens, against onnxruntime's StringNormalizer and Tokenizer."""

import itertools
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper
from stock import stock_session, stock_session_with_kernels
from text_models import (
    ODD_TEXTS,
    check,
    column,
    model_of,
    node,
    op_types,
    pool_attributes,
    random_texts,
    rewritten,
)

import ortcy

STRINGS = {"X": (TensorProto.STRING, None)}
TOKENIZER = {"mark": 0, "mincharnum": 1, "pad_value": "#"}
WORD_TOKENIZER = TOKENIZER | {"tokenexp": r"\w+"}


def normalizer(**attributes):
    nodes = [node("StringNormalizer", "X", "Y", **attributes)]
    return model_of(nodes, STRINGS, {"Y": TensorProto.STRING})


def counter(ngrams, tokenizer=WORD_TOKENIZER, normalizing=None, **pool):
    front = [node("Identity", "X", "texts")]
    if normalizing:
        front = [
            node("Reshape", "X flat", "raw"),
            node("StringNormalizer", "raw", "texts", **normalizing),
        ]
    nodes = [
        *front,
        node("Tokenizer", "texts", "tokens", **tokenizer),
        node("Flatten", "tokens", "rows"),
        node("TfIdfVectorizer", "rows", "Y", **pool_attributes(ngrams, **pool)),
    ]
    return model_of(nodes, STRINGS, flat=np.array([-1]))


def counter_of_every_token(tokenizer, texts):
    """Its pool has all 1- and 2-grams that onnxruntime's Tokenizer finds in `texts`."""
    alone = model_of([node("Tokenizer", "X", "Y", **tokenizer)], STRINGS, {"Y": TensorProto.STRING})
    rows = stock_session(alone).run(None, {"X": np.array(texts, object)})[0].tolist()
    singles = {(token,) for row in rows for token in row} | {("absent",)}
    pairs = {pair for row in rows for pair in itertools.pairwise(row)}
    return counter(sorted(singles) + sorted(pairs), tokenizer)


@pytest.mark.parametrize("locale", [None, "C", "C.utf8"])
@pytest.mark.parametrize("action", ["LOWER", "UPPER", "NONE"])
def test_case_of_every_character(action, locale):
    # Python and the C library may know different versions of Unicode; both know this one.
    points = (chr(point) for point in range(0x20000) if not 0xD800 <= point < 0xE000)
    old = "".join(c for c in points if unicodedata.ucd_3_2_0.category(c) != "Cn")
    texts = np.array([old, "", "É", "aÉ", "Éa", "Ⱥ" * 99, "\u212a" * 99 + "ABCDEFGHIJ"], object)
    fast, _ = check(normalizer(case_change_action=action, locale=locale), texts, texts[None])
    assert op_types(fast) == ["NormalizeStrings"]


@pytest.mark.parametrize("locale", ["en_US.UTF-8", "de_DE.utf8", "en-US"])
def test_locales_that_the_machine_need_not_have(locale):
    fast, _ = rewritten(normalizer(case_change_action="LOWER", locale=locale))
    (lower,) = stock_session_with_kernels(fast).run(None, {"X": np.array(["ÄPFEL Σ"], object)})
    assert lower.tolist() == ["äpfel σ"]  # noqa: RUF001


def test_turkish_is_left_to_onnxruntime():
    fast, (report,) = rewritten(normalizer(case_change_action="LOWER", locale="tr_TR.UTF-8"))
    assert op_types(fast) == ["StringNormalizer"]
    assert not report.accelerated
    assert "tr_TR.UTF-8" in report.reason


@pytest.mark.parametrize("sensitive", [0, 1])
@pytest.mark.parametrize("action", ["LOWER", "UPPER", "NONE"])
def test_stop_words(action, sensitive):
    stop = ["the", "CAFÉ", "k", "internationalisation", ""]
    model = normalizer(case_change_action=action, is_case_sensitive=sensitive, stopwords=stop)
    texts = ["The", "the", "the cat", "café", "CAFÉ", "\u212a", "", "Internationalisation"]
    batches = [texts, [texts], ["the"], [["the", "CAFÉ"]]]
    _, (report,) = check(model, *(np.array(batch, object) for batch in batches))
    assert not report.warning


def test_a_text_that_is_a_stop_word_loses_its_row_unless_fixed():
    normalizing = {"case_change_action": "LOWER", "stopwords": ["the"]}
    texts = column(["cat", "The", "the cat"])
    for tokenizer in (WORD_TOKENIZER, TOKENIZER | {"tokenexp": r"(\w+)"}):
        model = counter([("the",), ("cat",)], tokenizer, normalizing)
        _, explanation = check(model, texts, texts[1:2])
        assert "fix_known_errors" in explanation[0].warning
        fixed, explanation = rewritten(model, fix_known_errors=True)
        (counts,) = stock_session_with_kernels(fixed).run(None, {"X": texts})
        assert counts.tolist() == [[0, 1], [0, 0], [1, 1]]
        assert not explanation[0].warning
        for accelerate in (True, False):
            (counts,) = ortcy.OrtSession(model, accelerate=accelerate).run([texts])
            assert counts.tolist() == [[0, 1], [0, 0], [1, 1]]


EVERY_BYTE = "".join(f"a{chr(point)}b " for point in range(130))
FUSED = [
    *(r"[a-zA-Z0-9_]+", r"\w+", r"\w\w+", r"\b\w\w+\b", r"\b\w{3,}\b", r"\w\w{2,}", r"\d+", r"\W+"),
    *(r"\S+", r"\S{2,}", r"[^ ]+", r"[^\s,.]+", r"[\w'-]+", r"[a-z\s]+", r"[\[\]\\]+", "a+", "."),
    *([" "], [""], [r"\s+"], [" ", "[.]", r"\?", ",", r"\(", "\n", r"\"", "'", "-"], [r"\W"]),
]
NOT_FUSED = [
    *(r"\b[a-z]{2,}\b", r"\b\w+", r"[a-zé]+", r"\pL+", r"[[:alpha:]]+", r"\w+|!", r"\w{2}", r"\w"),
    *(r"(?i)[a-z]+", r"\w+?", [", "], [" ", "é"]),
]


def tokenizer_for(pattern, **overrides):
    return (
        TOKENIZER | {"tokenexp" if isinstance(pattern, str) else "separators": pattern} | overrides
    )


@pytest.mark.parametrize("pattern", FUSED + NOT_FUSED, ids=str)
def test_patterns(pattern):
    texts = [*random_texts(8), *ODD_TEXTS, EVERY_BYTE]
    for least in (1,) if pattern in (".", [""]) else (1, 3):
        model = counter_of_every_token(tokenizer_for(pattern, mincharnum=least), texts)
        fast, explanation = check(model, column(texts))
        assert ("Tokenizer" not in op_types(fast)) == explanation[0].accelerated
        assert explanation[0].accelerated == (pattern in FUSED)


@given(
    texts=st.lists(st.text("ab é🙂\0", max_size=140), min_size=1, max_size=4),
    pattern=st.sampled_from([r"\w+", r"\S\S+", "."]),
)
def test_tokens_across_block_edges(texts, pattern):
    check(counter_of_every_token(tokenizer_for(pattern), texts), np.array(texts, object))


def test_marks_keep_the_tokenizer():
    _, explanation = check(
        counter([("\x02",), ("a",)], WORD_TOKENIZER | {"mark": 1}), column(["a"])
    )
    assert "marks" in explanation[0].reason


def test_padding_separates_the_texts_of_a_row():
    model = counter([("a",), ("a", "b"), ("b", "a")], max_skip_count=1)
    batches = [[["b a", "b"], ["a", "b"]], [["a", "b"], ["", "a a a a"]], [["", ""]]]
    check(model, *(np.array(batch, object) for batch in batches))


def test_no_texts_give_no_rows():
    fast, _ = rewritten(counter([("a",), ("b",)]))
    assert stock_session_with_kernels(fast).run(None, {"X": column([])})[0].shape == (0, 2)


@pytest.mark.parametrize(
    "text",
    [
        b"\xff",
        b"a\x80",
        b"a\xc3",
        b"\xc0\x80",
        b"\xe0\x80\x80",
        b"\xed\xa0\x80",
        b"\xf4\x90\x80\x80",
    ],
)
def test_invalid_utf8_is_an_error(text):
    model = counter([("a",)])
    del model.graph.input[:]
    model.graph.initializer.append(helper.make_tensor("X", TensorProto.STRING, [2], [b"a", b"b"]))
    model.graph.initializer[-1].string_data[1] = text
    with pytest.raises(Exception, match="text 1 is not valid UTF-8"):
        stock_session_with_kernels(rewritten(model)[0]).run(None, {})

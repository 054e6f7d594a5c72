"""Text models as users open them."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from text_models import column, export, random_texts

import ortcy

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture(scope="module")
def pipeline():
    # With this pattern and ASCII texts, the export is true to scikit-learn.
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), token_pattern="[a-zA-Z0-9_]+")
    return make_pipeline(vectorizer, LogisticRegression()).fit(ascii_texts(60), np.arange(60) % 3)


def ascii_texts(count, seed=0):
    return [text.encode("ascii", "replace").decode() for text in random_texts(count, seed)]


def test_default_export_answers_as_scikit_learn(pipeline):
    session = ortcy.OrtSession(export(pipeline))
    assert [report.accelerated for report in session.explain()] == [True] * 4
    texts = [*ascii_texts(50, seed=1), "", "unheard of"]
    labels, scores = session.run([column(texts)])
    np.testing.assert_array_equal(labels, pipeline.predict(texts))
    probabilities = [list(row.values()) for row in scores]
    np.testing.assert_allclose(probabilities, pipeline.predict_proba(texts), atol=1e-6)


def test_batches_threads_and_errors_change_no_bit(pipeline):
    model = export(pipeline, {LogisticRegression: {"zipmap": False}})
    session = ortcy.OrtSession(model, intra_op_num_threads=3)
    texts = column(random_texts(100, seed=1))
    alone = np.vstack([session.run([text[None]])[1] for text in texts])
    with pytest.raises(Exception, match="UTF-8"):
        session.run([np.vstack([texts, column([b"the cat \xff"])])])
    with ThreadPoolExecutor(4) as pool:
        for _, scores in pool.map(session.run, [[texts]] * 40):
            np.testing.assert_array_equal(scores, alone)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_follows_the_tokens():
    """The dense matrix would have over 2^32 elements, and take 17 GB."""
    command = [sys.executable, BENCHMARKS / "text_memory.py", "--texts=20000", "--terms=220000"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    megabytes = [int(line.split("|")[2]) for line in report.splitlines()[4:]]
    assert len(megabytes) == 2
    assert max(megabytes) < 200

"""A small table of loans, and the comparison of a compiled model with its package on it."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest

import ortcy

TEXTS = ["job", "city"]
NUMBERS = ["age", "income", "debt"]


@cache
def _loans(gaps):
    rng, rows = np.random.default_rng(0), 360
    jobs = ["clerk", "cook", "nurse", "pilot", "poet"]
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 70, rows),
            "job": rng.choice(jobs, rows, p=[0.4, 0.3, 0.2, 0.07, 0.03]),
            "income": rng.lognormal(3, 0.5, rows).round(1),
            "city": rng.choice(["Bern", "Oslo", "Rome"], rows),
            "debt": rng.uniform(0.5, 9, rows),
        }
    )
    risk = frame.debt - frame.income / 6 + 2 * (frame.job == "cook") + rng.normal(size=rows)
    risk += (frame.city == "Oslo") * frame.age / 20
    for name in gaps:
        frame[name] = frame[name].where(rng.random(rows) > 0.12)
    return frame[:300], frame[300:], risk[:300]


def loans(*gaps):
    """Returns rows to train on, other rows, and the risk. The columns `gaps` lack some values."""
    return tuple(part.copy() for part in _loans(gaps))


def with_dates(frame, name="day", has_gaps=False):
    hours = (frame.debt * 3000).astype(int).where((frame.age % 9 > 0) | (not has_gaps))
    return frame.assign(**{name: pd.Timestamp("2019-12-01") + pd.to_timedelta(hours, "h")})


def is_bad(risk):
    return (risk > risk.median()).astype(int)


def grade(risk):
    return np.array(["a", "b", "c"])[pd.qcut(risk, 3, labels=False)]


def unusual(rows):
    """Yields a few rows, with one kind of value that training may not have had."""
    changes = {"job": "diver", "city": np.nan, "income": np.nan, "debt": -1.0, "age": 140}
    for name, value in changes.items():
        if name in rows:
            part = rows[:4].copy()
            if str(part[name].dtype) == "category" and isinstance(value, str):
                part[name] = part[name].cat.add_categories(value)
            part.loc[part.index[1], name] = value
            yield part


def records_of(rows):
    return rows.astype(object).where(rows.notna(), None).to_dict("records")


def assert_same(ours, theirs):
    theirs = np.asarray(theirs)
    assert ours.shape == theirs.shape
    if theirs.dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, rtol=2e-6, atol=1e-6)
    else:
        np.testing.assert_array_equal(ours, theirs)


def compare(model, rows, tmp_path=None, others=None, sample=None):
    """Checks a model that compiles whole. Its file has no package that could answer for it.

    With `tmp_path`, the Predictor of the object is checked too, and returned.
    """
    if tmp_path is None:
        predictor = stored = ortcy.Predictor(ortcy.convert(model, sample=sample))
    else:
        predictor = ortcy.Predictor(model, sample=sample, allow_python=False)
        predictor.save(tmp_path / "model.onnx")
        stored = ortcy.Predictor(tmp_path / "model.onnx")
    method = "predict_proba" if hasattr(stored, "predict_proba") else "predict"
    is_frame = hasattr(rows, "columns")
    if method != "predict":
        assert_same(stored.predict(rows), model.predict(rows))
    others = unusual(rows) if others is None and is_frame else others or ()
    for number, table in enumerate([rows, *others]):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                expected = getattr(model, method)(table)
        except Exception:
            assert number
            for ours in {predictor, stored}:
                with pytest.raises(ortcy.InputError):
                    getattr(ours, method)(table)
            continue
        for ours in {predictor, stored}:
            assert_same(getattr(ours, method)(table), expected)
            if is_frame and hasattr(stored, "feature_names_in_"):
                assert_same(getattr(ours, method)(records_of(table)), expected)
    return predictor


def runs_in_python(model, rows, step):
    """Checks that a model is right although it leaves a step to Python."""
    predictor = ortcy.Predictor(model)
    assert_same(predictor.predict(rows), model.predict(rows))
    assert step in [report.step for report in predictor.explain() if report.reason]

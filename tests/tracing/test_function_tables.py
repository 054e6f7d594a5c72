"""A file holds a Python function of categories as a table, and refuses the values that it lacks."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import ortcy


def features(X):
    return X.assign(
        term=X["term"].str.extract(r"(\d+)", expand=False).astype(float).fillna(0),
        city=X["city"].str.strip().str.lower() + X["zone"].map(lambda zone: f"{zone:03d}"[:2]),
    )


def fitted(rows=200, **changes):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "term": pd.Series(rng.choice([" 36 months", "60 months"], rows)).mask(
                rng.random(rows) < 0.1
            ),
            "city": rng.choice(["Bern", "bern ", "ÖREBRO", "Oslo"], rows),
            "zone": rng.choice([7, 31, 38, 240], rows),
        }
    ).assign(**changes)
    encoder = OneHotEncoder(handle_unknown="ignore"), ["city"]
    columns = make_column_transformer(encoder, remainder="passthrough")
    model = make_pipeline(FunctionTransformer(features), columns, Ridge())
    return model.fit(frame, rng.normal(size=rows)), frame


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model, frame = fitted()
    path = tmp_path_factory.mktemp("tables") / "model.onnx"
    ortcy.Predictor(model, sample=frame).save(path)
    return model, frame, ortcy.Predictor(path)


def test_a_file_answers_for_the_categories_of_the_sample(saved):
    model, frame, stored = saved
    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    for predictor in (stored, ortcy.Predictor(ortcy.convert(model, sample=frame))):
        for data in (frame, records):
            np.testing.assert_allclose(predictor.predict(data), model.predict(frame), atol=1e-9)


@pytest.mark.parametrize(("name", "value"), [("term", "12"), ("city", "BERN"), ("zone", 32)])
def test_a_file_refuses_another_value_that_the_predictor_answers(saved, name, value):
    model, frame, stored = saved
    rows = frame[:3].copy()
    rows.loc[1, name] = value
    with pytest.raises(ortcy.InputError, match="a sample that has this one") as refusal:
        stored.predict(rows)
    assert (refusal.value.row, refusal.value.column) == (1, name)
    predictor = pickle.loads(pickle.dumps(ortcy.Predictor(model, sample=frame)))
    np.testing.assert_allclose(predictor.predict(rows), model.predict(rows), atol=1e-9)


@pytest.mark.parametrize("options", [{"rows": 30}, {"term": [f"{n} months" for n in range(200)]}])
def test_free_text_or_a_short_sample_makes_no_file(options):
    model, frame = fitted(**options)
    with pytest.raises(ortcy.ModelError, match="if it holds categories"):
        ortcy.convert(model, sample=frame)

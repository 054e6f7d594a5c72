"""`/predict`, `/invocations`, the metrics and reloading, against the training libraries."""

import asyncio
import gzip
import json
import os
import re
import shutil
import threading
import weakref
import zlib

import catboost
import lightgbm
import numpy as np
import onnx
import pandas as pd
import pytest
from booster_data import assert_close, numbers
from outside import EXAMPLES
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from starlette.applications import Starlette
from starlette.routing import Mount
from stock import stock_session

import ortcy

pytestmark = pytest.mark.unsanitized


def metric(client, name, **labels):
    lines = client("/metrics").body.decode().split("\n")
    wanted = [f'{key}="{value}"' for key, value in labels.items()]
    lines = [x for x in lines if x.startswith(f"ortcy_{name}{{") and all(y in x for y in wanted)]
    return sum(float(line.split()[-1]) for line in lines)


def test_records_rows_and_one_record(client, booster, frame, records):
    for rows, count in ((records, 30), ([[*x.values()] for x in records], 30), (records[0], 1)):
        answer = client("/predict", rows).json
        assert answer["classes"] == booster.classes_.tolist()
        assert answer["predictions"] == booster.predict(frame[:count]).tolist()
        assert_close(np.array(answer["probabilities"]), booster.predict_proba(frame[:count]))


def test_names_that_a_wrapper_took_from_lightgbm(serve):
    x, y = numbers(60)
    rows, inner = pd.DataFrame(x).add_prefix("x"), lightgbm.LGBMRegressor(n_jobs=1, verbose=-1)
    model = MultiOutputRegressor(inner).fit(rows, np.column_stack([y, -y]))
    schema = serve(ortcy.Predictor(model))("/openapi.json").json["paths"]["/predict"]["post"]
    record, _ = schema["requestBody"]["content"]["application/json"]["schema"]["oneOf"]
    assert list(record["properties"]) == list(rows)


def test_records_for_a_catboost_model_of_text(serve):
    rows = pd.DataFrame({"note": ["very good indeed", "not so good"] * 20, "size": range(40)})
    options = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    model = catboost.CatBoostClassifier(2, text_features=["note"], **options).fit(rows, [1, 0] * 20)
    answer = serve(ortcy.Predictor(model))("/predict", rows[["size", "note"]].to_dict("records"))
    assert answer.json["probabilities"] == model.predict_proba(rows).tolist()


def test_reasons_are_those_of_the_predicted_class(client, booster, frame, records):
    reasons = client("/predict?reasons=2", records).json["reasons"]
    values = booster.predict(frame, pred_contrib=True).reshape(30, 3, -1)
    chosen = values[np.arange(30), booster.predict_proba(frame).argmax(axis=1), :-1]
    for row, expected in zip(reasons, chosen, strict=True):
        order = [index for index in np.argsort(-expected)[:2] if expected[index] > 0]
        assert [x["column"] for x in row] == [booster.feature_name_[i] for i in order]
        assert_close(np.array([x["contribution"] for x in row]), expected[order])


def test_reasons_toward_one_class_against_a_background(serve, churn, booster, frame, records):
    client, side = serve(churn, background=frame[:9]), booster.classes_.tolist()[0]
    answer = client(f"/predict?reasons=3&toward={side}&output=probability", records).json
    expected = ortcy.Predictor(churn).reasons(
        records, 3, toward=side, background=frame[:9], output="probability"
    )
    assert answer["reasons"] == [[reason._asdict() for reason in row] for row in expected]
    assert answer["reasons"] != client(f"/predict?reasons=3&toward={side}", records).json["reasons"]
    client("/predict?reasons=1&toward=%FF", records).assert_refused(400, "choose one of")
    client("/predict?reasons=1&output=odds", records).assert_refused(400, "must be one of")
    client("/predict?toward=0", records).assert_refused(400, "reasons=NUMBER")
    operation = client("/openapi.json").json["paths"]["/predict"]["post"]
    assert [x["name"] for x in operation["parameters"]] == ["reasons", "toward", "output"]


def test_a_bad_value_is_named_by_row_and_column(client, records):
    for column, value in (("age", "old"), ("age", [1, 2]), ("city", {"a": 1})):
        reply = client("/predict", [records[0], records[1] | {column: value}])
        assert (reply.status, reply.json["row"], reply.json["column"]) == (422, 1, column)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"[{", 400, "not JSON"),
        (b"", 400, "not JSON"),
        (b'{"age": NaN}', 400, "write null"),
        (b'["\xff"]', 400, "UTF-8"),
        (b"[" * 9_000 + b"]" * 9_000, 400, "not JSON"),
        (b" " * 50_001, 413, "50,000 bytes"),
        ([[0] * 5] * 51, 413, "51 rows"),
        ([], 422, "no rows"),
        (7, 422, "send a record"),
        ({"age": 1}, 422, "lacks"),
        ([[1, 2]], 422, "2 columns"),
        ([[1, "Oslo", 2, 7, 3], {"age": 1}], 422, "row 1"),
    ],
    ids=range(12),
)
def test_bad_bodies(client, body, status, cause):
    client("/predict", body).assert_refused(status, cause)
    assert metric(client, "requests_total", status=status) == 1


def test_bad_paths_and_headers(client, records):
    client("/predict").assert_refused(405, "POST")
    client("/metrics", records).assert_refused(405, "GET")
    client("/models/other/predict", records).assert_refused(404, "/models/churn/predict")
    client("/predict?reason=2", records).assert_refused(400, "reasons=NUMBER")
    client("/predict", records, {"content-length": 10**9}).assert_refused(413, "limit")


def test_compressed_bodies(client, records):
    body, expected = json.dumps(records).encode(), client("/predict", records).json
    in_gzip = {"content-encoding": "gzip"}
    assert client("/predict", gzip.compress(body), in_gzip).json == expected
    assert client("/predict", zlib.compress(body), {"content-encoding": "deflate"}).json == expected
    assert client("/predict", b"\xef\xbb\xbf" + body).json == expected
    client("/predict", gzip.compress(b" " * 10**6), in_gzip).assert_refused(413, "limit")
    client("/predict", gzip.compress(body)[:-9], in_gzip).assert_refused(400, "whole")
    client("/predict", body, in_gzip).assert_refused(400, "not gzip")
    client("/predict", body, {"content-encoding": "br"}).assert_refused(415, "gzip")


def test_clients_that_omit_nulls(serve, churn, client, records):
    # LightGBM calls the column "net income" "net_income", and that must not count as absent.
    sparse = [{key: x for key, x in record.items() if x is not None} for record in records]
    client("/predict", sparse).assert_refused(422, "lacks")
    lenient = serve(churn, absent_is_missing=True)
    assert lenient("/predict", sparse).json == client("/predict", records).json
    assert lenient("/predict", {}).json == client("/predict", dict.fromkeys(records[0])).json


def test_metrics_count_by_column(client, frame, records):
    client("/predict", [*records, records[0] | {"city": "Atlantis", "shop": 5, "age": 1}])
    assert metric(client, "rows_total") == 31
    assert metric(client, "missing_values_total", column="age") == frame.age.isna().sum() > 0
    assert metric(client, "unseen_categories_total", column="city") == 1
    assert metric(client, "unseen_categories_total") == 2
    assert metric(client, "request_seconds_bucket", le="+Inf") == 1


def test_a_pipeline_with_odd_names(serve, frame):
    name = 'the "city"\n\\'
    table = frame[["city", "visits"]].astype({"city": object}).fillna("none")
    table = table.rename(columns={"city": name})
    columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), [name]))
    model = make_pipeline(columns, Ridge()).fit(table, frame.visits)
    client = serve(ortcy.Predictor(model))
    table.loc[0, name] = "Atlantis"
    answer = client("/predict", table[[name]].to_dict("records")).json
    assert_close(np.array(answer.pop("predictions")), model.predict(table))
    assert not answer
    assert metric(client, "unseen_categories_total", column=r"the \"city\"\n\\") == 1
    for line in client("/metrics").body.decode().splitlines():
        assert re.fullmatch(r'# .*|\w+\{(\w+="([^"\\]|\\.)*",?)+\} \S+', line)
    client("/predict?reasons=1", {name: "Oslo"}).assert_refused(422, "background")


def test_openapi_has_the_columns(client, booster):
    operation = client("/openapi.json").json["paths"]["/predict"]["post"]
    record = operation["requestBody"]["content"]["application/json"]["schema"]["oneOf"][0]
    assert record["required"] == booster.feature_name_
    assert record["properties"]["city"]["type"] == ["string", "null"]
    assert "Oslo" in record["properties"]["city"]["examples"]


def test_mlflow_forms(client, booster, frame, records):
    split = {"columns": list(frame)[::-1], "data": [[*x.values()][::-1] for x in records]}
    columns = {name: [record[name] for record in records] for name in frame}
    for form in (
        {"dataframe_records": records},
        {"dataframe_split": split},
        {"dataframe_split": frame.to_dict("split")},  # with NaN, as MLflow's clients send it
        {"instances": records},
        {"inputs": columns},
    ):
        assert client("/invocations", form).json == {"predictions": booster.predict(frame).tolist()}
    answer = client("/invocations", {"inputs": records, "params": {"method": "predict_proba"}})
    assert_close(np.array(answer.json["predictions"]), booster.predict_proba(frame))
    client("/invocations", records).assert_refused(400, "exactly one of")
    client("/invocations", b"a,b\n", {"content-type": "text/csv"}).assert_refused(415, "JSON")
    client("/invocations", {"inputs": columns | {"age": [1]}}).assert_refused(422, "length")
    short = {"dataframe_split": split | {"data": [[1]]}}
    client("/invocations", short).assert_refused(422, "row 0")
    client("/invocations", b"[" * 40_000).assert_refused(400, "not JSON")
    for column, value in (("age", 10**400), ("city", "\ud800")):
        client("/invocations", {"inputs": records[0] | {column: value}}).assert_refused(422, column)
    assert client("/ping").status == 200


def test_several_kinds_of_model(serve):
    x, y = numbers(40, gaps=0)
    ridge, texts = Ridge().fit(x, y), ["good film", "bad film", "good plot", "bad plot"]
    words = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, [1, 0, 1, 0])
    predictors = {"ridge": ortcy.Predictor(ridge), "words": ortcy.Predictor(words)}
    client = serve(predictors | {"export": EXAMPLES / "model.onnx"})
    answer = client("/models/ridge/predict", x.tolist()).json
    assert_close(np.array(answer["predictions"]), ridge.predict(x))
    client("/models/ridge/predict", dict.fromkeys("abcd", 1)).assert_refused(422, "no names")
    assert client("/models/words/predict", texts).json["predictions"] == [1, 0, 1, 0]
    session, rows = stock_session(onnx.load(EXAMPLES / "model.onnx")), np.hstack([x, x])
    labels = session.run(None, {session.get_inputs()[0].name: rows.astype(np.float32)})[0]
    assert client("/models/export/predict", rows.tolist()).json["predictions"] == labels.tolist()
    client("/predict", texts).assert_refused(404, "/models/words/predict")
    assert len(client("/openapi.json").json["paths"]) == 3
    for name, data, expected in (
        ("ridge", x, ridge.predict(x)),
        ("words", np.array(texts)[:, None], words.predict(texts)),
        ("export", rows, labels),
    ):
        (port,) = client(f"/v2/models/{name}").json["inputs"]
        request = {"inputs": [port | {"shape": data.shape, "data": data.tolist()}]}
        output = client(f"/v2/models/{name}/infer", request).json["outputs"][0]
        assert_close(np.array(output["data"]), expected)


ENTERED, RELEASED = threading.Event(), threading.Event()


def wait_at_99(x):
    values = np.asarray(x).tolist()
    if values[0][0] == 99:
        ENTERED.set()
        assert RELEASED.wait(60)
    return np.array([sorted(row) for row in values], float)


def test_a_step_in_python_holds_up_no_other_request(serve):
    x, y = numbers(40, gaps=0)
    model = make_pipeline(FunctionTransformer(wait_at_99), Ridge()).fit(x, y)
    client = serve(ortcy.Predictor(model))

    async def both():
        slow = asyncio.ensure_future(client.send("/predict", [[99, 1, 2, 3]]))
        await asyncio.to_thread(ENTERED.wait, 60)
        assert (await client.send("/health")).status == 200 and not slow.done()
        RELEASED.set()
        return await slow

    assert_close(np.array(asyncio.run(both()).json["predictions"]), model.predict([[99, 1, 2, 3]]))
    client("/predict", [["a", "b", "c", "d"]]).assert_refused(422, "")
    client("/predict?reasons=1", x.tolist()).assert_refused(422, "background")
    assert client("/v2/models/model").json["outputs"][0]["name"] == "predict"


def test_mounted_in_another_application(client, connect, records):
    outer = connect(Starlette(routes=[Mount("/ml", client.application)]))
    assert outer("/ml/predict", records).json == client("/predict", records).json
    assert outer("/ml/openapi.json").json["servers"] == [{"url": "/ml"}]


def test_reloading(serve, churn, records, tmp_path, caplog):
    path = shutil.copy(churn, tmp_path)
    client = serve(path)
    poll, before = client.application._repository.poll, client("/predict?reasons=1", records).json
    for damage in (lambda: os.truncate(path, 2_000), lambda: os.remove(path)):
        damage()
        for _ in range(3):
            poll()
        assert client("/predict?reasons=1", records).json == before
    assert metric(client, "reloads_total", outcome="failed") == 2
    assert caplog.text.count("the old model still serves") == 2
    shutil.copy(EXAMPLES / "model.onnx", path)
    poll()
    assert client("/predict", records).status == 200, "the file may still be being written"
    old = weakref.ref(client.application._models["churn"].predictor._model)
    poll()
    assert client("/predict", [[0.5] * 8]).status == 200
    poll()
    assert old() is None
    assert metric(client, "reloads_total", outcome="loaded") == 1


def test_two_files_of_one_name(serve, churn):
    with pytest.raises(ortcy.ModelError, match="two models have the name 'churn'"):
        serve([churn, "other/churn.txt"])


class Weekdays:
    """It does not record its columns."""

    def fit(self, frame, y=None):
        return self

    def transform(self, frame):
        return frame[["size"]].assign(day=frame["at"].dt.day_of_week)


def test_dates_are_sent_as_iso_text(serve):
    frame = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=9), "size": np.arange(9.0)})
    model = make_pipeline(Weekdays(), Ridge()).fit(frame, np.arange(9) % 4)
    records = frame.assign(at=frame["at"].dt.strftime("%Y-%m-%dT%H:%M")).to_dict("records")
    for sample in (None, frame):
        client = serve(ortcy.Predictor(model, sample=sample, allow_python=False))
        answers = client("/predict", records).json["predictions"]
        assert_close(np.array(answers), model.predict(frame))
        client("/predict", {"at": "soon", "size": 1}).assert_refused(422, "'at'")

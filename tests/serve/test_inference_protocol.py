"""The Open Inference Protocol, with requests as MLServer's and Triton's clients write them."""

import json
import struct

import numpy as np
import pytest
from booster_data import assert_close

import ortcy

pytestmark = pytest.mark.unsanitized

INFER = "/v2/models/churn/infer"
DATATYPES = {"age": "FP64", "city": "BYTES", "net income": "FP32", "shop": "INT64"}
DATATYPES["visits"] = "INT32"


@pytest.fixture
def inputs(records):
    return [
        {"name": name, "datatype": kind, "shape": [30, 1], "data": [x[name] for x in records]}
        for name, kind in DATATYPES.items()
    ]


def test_metadata(client, booster):
    assert "binary_tensor_data" in client("/v2").json["extensions"]
    for path in ("/v2/health/live", "/v2/health/ready", "/v2/models/churn/ready"):
        assert client(path).status == 200
    client("/v2/models/other/ready").assert_refused(404, "no such")
    model = client("/v2/models/churn").json
    assert [port["name"] for port in model["inputs"]] == booster.feature_name_
    assert model["inputs"][1] == {"name": "city", "datatype": "BYTES", "shape": [-1, 1]}


def test_a_bare_booster_declares_probabilities(serve, booster):
    model = serve(ortcy.Predictor(booster.booster_))("/v2/models/model").json
    assert model["outputs"][0] == {"name": "predict", "datatype": "FP64", "shape": [-1, 3]}


def test_json_tensors(client, booster, frame, inputs):
    inputs[0]["data"] = [[value] for value in inputs[0]["data"]]
    request = {"id": "7", "parameters": {"content_type": "pd"}, "inputs": inputs[::-1]}
    answer = client(INFER, request).json
    assert (answer["id"], answer["model_name"]) == ("7", "churn")
    outputs = {x["name"]: np.reshape(x["data"], x["shape"]) for x in answer["outputs"]}
    assert outputs["predict"].tolist() == booster.predict(frame)[:, None].tolist()
    assert_close(outputs["predict_proba"], booster.predict_proba(frame))
    ports = client("/v2/models/churn").json["outputs"]
    for port, output in zip(ports, answer["outputs"], strict=True):
        assert port == {key: output[key] for key in port} | {"shape": [-1, *output["shape"][1:]]}


def packed(texts):
    return b"".join(struct.pack("<I", len(text.encode())) + text.encode() for text in texts)


def test_binary_tensors(client, booster, frame):
    frame = frame.dropna(subset="city")
    dtypes = {"FP64": "<f8", "FP32": "<f4", "INT64": "<i8", "INT32": "<i4"}
    blobs, inputs = [], []
    for name, kind in DATATYPES.items():
        column = frame[name]
        blobs.append(packed(column) if kind == "BYTES" else column.to_numpy(dtypes[kind]).tobytes())
        parameters = {"binary_data_size": len(blobs[-1])}
        inputs.append(dict(name=name, datatype=kind, shape=[len(frame)], parameters=parameters))  # noqa: C408
    outputs = [{"name": "predict"}, {"name": "predict_proba"}]
    outputs.append({"name": "decision_function", "parameters": {"binary_data": False}})
    request = {"inputs": inputs, "outputs": outputs, "parameters": {"binary_data_output": True}}
    head = json.dumps(request).encode()
    body, headers = b"".join([head, *blobs]), {"inference-header-content-length": len(head)}
    reply = client(INFER, body, headers)
    length = int(reply.headers[b"inference-header-content-length"])
    labels, scores, margins = json.loads(reply.body[:length])["outputs"]
    middle = length + labels["parameters"]["binary_data_size"]
    assert reply.body[length:middle] == packed(booster.predict(frame))
    probabilities = np.frombuffer(reply.body[middle:], dtypes[scores["datatype"]])
    assert_close(probabilities.reshape(scores["shape"]), booster.predict_proba(frame))
    assert_close(np.array(margins["data"]), booster.predict(frame, raw_score=True).ravel())
    client(INFER, body[:-1], headers).assert_refused(400, "does not fit")
    client(INFER, body + b"x", headers).assert_refused(400, "no input")
    client(INFER, body.replace(b"Oslo", b"\xffslo"), headers).assert_refused(400, "UTF-8")
    client(INFER, head[:9], headers).assert_refused(400, "Length")


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"datatype": "REAL"}, 400, "datatypes"),
        ({"datatype": []}, 400, "datatypes"),
        ({"shape": [-1, 1]}, 400, "shape"),
        ({"shape": [10**12]}, 413, "limit"),
        ({"shape": [30, 10**12]}, 400, "does not fit"),
        ({"shape": [15, 2]}, 422, "column 'visits'"),
        ({"name": "age"}, 422, "twice"),
        ({"name": "calls"}, 422, "lacks"),
        ({"data": None}, 400, "data"),
        ({"data": [[1], 2] * 15}, 400, "nested"),
        ({"data": [1, 2.5] * 15}, 422, "row 1, column 'visits'"),
        ({"data": [2**40] * 30}, 422, "beyond INT32"),
        ({"data": [1e300] * 30, "datatype": "FP32"}, 422, "beyond FP32"),
        ({"parameters": 1}, 400, "parameters"),
    ],
    ids=range(14),
)
def test_bad_tensors(client, inputs, change, status, cause):
    client(INFER, {"inputs": [*inputs[:-1], inputs[-1] | change]}).assert_refused(status, cause)


def test_bad_requests(client, inputs):
    client(INFER, {"inputs": []}).assert_refused(400, "inputs")
    client(INFER, {"inputs": inputs, "outputs": [{"name": "x"}]}).assert_refused(400, "predict")

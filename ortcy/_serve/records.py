"""The two protocols that send JSON records: `/predict`, and MLflow's `/invocations`."""

import json
from typing import Any
from urllib.parse import parse_qsl

from ortcy._serve.messages import JSON, Refusal, Request, Response, json_response, parse_json
from ortcy._serve.model import Model, ReasonQuery
from ortcy.errors import InputError

_MLFLOW_FORMS = ("dataframe_records", "dataframe_split", "instances", "inputs")


def _reason_query(query: bytes) -> ReasonQuery:
    entries = dict(parse_qsl(query.decode(errors="replace"), keep_blank_values=True))
    count = entries.pop("reasons", "")
    if entries.keys() - {"toward", "output"} or not (count.isdecimal() and len(count) < 10):
        takes = "reasons=NUMBER, and with that toward=SIDE and output=NAME"
        raise Refusal(400, f"the query is {query.decode('latin-1')!r:.80}; it takes {takes}")
    return ReasonQuery(int(count), **entries)


def predict(model: Model, request: Request) -> Response:
    query = _reason_query(request.query) if request.query else None
    rows = model.rows_of(parse_json(request.body))
    if "predict_proba" in model.methods:
        predictions, probabilities = model.answers(rows, [model.methods[0], "predict_proba"])
        answer = {"predictions": predictions, "probabilities": probabilities}
    else:
        answer = {"predictions": model.answers(rows, model.methods[:1])[0]}
    if model.classes is not None:
        answer["classes"] = model.classes
    if query and query.count:
        answer["reasons"] = model.reasons(rows, answer["predictions"], query)
    return json_response(answer)


def _parse_mlflow_json(body: bytes) -> Any:
    """MLflow's clients write a missing value as NaN, which orjson refuses as not JSON."""
    try:
        return json.loads(body, parse_constant=lambda text: None if text == "NaN" else float(text))
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"the body is not JSON: {error}") from None


def _mlflow_rows(model: Model, form: str, content: Any) -> list[Any]:
    if form == "dataframe_split":
        if type(content) is not dict or type(content.get("data")) is not list:
            raise Refusal(400, "dataframe_split is an object with the lists `columns` and `data`")
        if type(content.get("columns", [])) is not list:
            raise Refusal(400, "the `columns` of dataframe_split are a list of names")
        if "columns" in content:
            return model.table_of(content["columns"], content["data"])
        return model.rows_of(content["data"])
    if type(content) is dict and content and all(type(x) is list for x in content.values()):
        if len(set(map(len, content.values()))) > 1:
            raise InputError(f"the columns of `{form}` differ in length")
        model.check_row_count(len(next(iter(content.values()))))
        rows = zip(*content.values(), strict=True)
        return model.rows_of([dict(zip(content, row, strict=True)) for row in rows])
    return model.rows_of(content)


def invocations(model: Model, request: Request) -> Response:
    if not request.headers.get(b"content-type", JSON).lower().startswith(JSON):
        raise Refusal(415, "send JSON, with the Content-Type application/json")
    content = _parse_mlflow_json(request.body)
    forms = [form for form in _MLFLOW_FORMS if type(content) is dict and form in content]
    if len(forms) != 1:
        raise Refusal(400, f"the body is an object with exactly one of {', '.join(_MLFLOW_FORMS)}")
    parameters = content.get("params") or {}
    if type(parameters) is not dict or parameters.keys() - {"method"}:
        raise Refusal(400, "`params` is an object, and its only key is `method`")
    method = model.check_method(parameters.get("method", model.methods[0]))
    rows = _mlflow_rows(model, forms[0], content[forms[0]])
    return json_response({"predictions": model.answers(rows, [method])[0]})

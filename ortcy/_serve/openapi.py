"""Describes `/predict` in OpenAPI, from each model's columns."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from ortcy._serve.columns import Column
from ortcy._serve.model import Model

_ERROR = {
    "type": "object",
    "required": ["error"],
    "properties": {
        "error": {"type": "string"},
        "row": {"type": "integer"},
        "column": {"type": ["string", "integer"]},
    },
}
_REASON = {
    "type": "object",
    "required": ["column", "value", "contribution", "toward"],
    "properties": {
        "column": {"type": "string"},
        "value": {"description": "The row's value, or an object of the columns it is made of."},
        "contribution": {"type": "number", "description": "The column's SHAP value."},
        "toward": {"description": "The class that it speaks for, or 'higher' or 'lower'."},
    },
}
_REASONS = {
    "type": "array",
    "description": "Each row's reasons, the strongest first. Several outputs have a list each.",
    "items": {"type": "array", "items": {"oneOf": [_REASON, {"type": "array", "items": _REASON}]}},
}
_PARAMETERS = {
    "reasons": (
        "The most columns to name for each row, of those that push it in one direction.",
        {"type": "integer", "minimum": 0},
    ),
    "toward": (
        "That direction: a class, or 'higher' or 'lower'. By default, the row's own prediction.",
        {"type": "string"},
    ),
    "output": (
        "What a row's contributions add up to.",
        {"enum": ["margin", "probability", "prediction", "decision"], "default": "margin"},
    ),
}
_MOST_EXAMPLES = 20


def _value(column: Column) -> dict[str, Any]:
    if column.dtype is None:
        return {}
    kinds = ["string"] if column.dtype.kind == "O" else ["number", "boolean"]
    schema: dict[str, Any] = {"type": kinds + ["null"] * column.may_be_missing}
    if column.categories:
        schema["examples"] = column.categories[:_MOST_EXAMPLES]
    return schema


def _request(model: Model) -> dict[str, Any]:
    columns = model.columns
    rows: dict[str, Any] = {"type": "array", "minItems": 1, "maxItems": model.rules.max_rows}
    if not columns.names:
        row = {"type": "array", "minItems": columns.count, "maxItems": columns.count}
        return rows | {"items": row if columns.count > 1 else {}}
    record = {
        "type": "object",
        "properties": {column.label: _value(column) for column in columns.used},
        "required": [] if model.rules.absent_is_missing else columns.names,
    }
    return {"oneOf": [record, rows | {"items": record}]}


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}


def _operation(model: Model) -> dict[str, Any]:
    keys = ["predictions"] + ["probabilities"] * ("predict_proba" in model.methods)
    keys += ["classes"] * (model.classes is not None)
    properties = {key: {"type": "array", "items": {}} for key in keys} | {"reasons": _REASONS}
    answer = {"type": "object", "required": keys, "properties": properties}
    return {
        "summary": f"Score rows with {model.name}",
        "parameters": [
            {"name": name, "in": "query", "description": purpose, "schema": schema}
            for name, (purpose, schema) in _PARAMETERS.items()
        ],
        "requestBody": {"required": True, **_json(_request(model))},
        "responses": {
            "200": {"description": "The model's answers, in the rows' order.", **_json(answer)},
            "4XX": {"description": "The request was refused.", **_json(_ERROR)},
        },
    }


def description(models: Mapping[str, Model], version: str, root_path: str) -> dict[str, Any]:
    paths = {
        "/predict" if len(models) == 1 else f"/models/{quote(name)}/predict": {
            "post": _operation(model)
        }
        for name, model in models.items()
    }
    info = {"title": ", ".join(models), "version": version}
    return {
        "openapi": "3.1.0",
        "info": info,
        "servers": [{"url": root_path or "/"}],
        "paths": paths,
    }

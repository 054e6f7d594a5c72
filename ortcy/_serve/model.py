"""A Predictor with what the service needs to know about it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ortcy._serve.columns import Columns
from ortcy._serve.messages import Refusal
from ortcy._serve.metrics import ModelMetrics
from ortcy.errors import InputError, ModelError, OrtError
from ortcy.predictor import Predictor

# What a step in Python raises for a value that it cannot take.
_DATA_ERRORS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


@dataclass(frozen=True)
class Rules:
    """What a request may hold. `Application` describes each field."""

    max_bytes: int
    max_rows: int
    absent_is_missing: bool


@dataclass(frozen=True)
class ReasonQuery:
    """The arguments of `Predictor.reasons` that a request chooses."""

    count: int = 0
    toward: str | None = None
    output: str = "margin"


def _as_objects(reasons: list[Any]) -> list[Any]:
    return [_as_objects(x) if type(x) is list else x._asdict() for x in reasons]


class Model:
    """One version of a served model. A reload makes another, which shares its `metrics`.

    Attributes:
        background: The argument of `Application`.
        methods: The Predictor's methods, of which the first is the default.
        is_quick: Whether a few rows take less time than a hop to another thread and back.
    """

    def __init__(
        self, name: str, predictor: Predictor, rules: Rules, metrics: ModelMetrics, background: Any
    ) -> None:
        self.name, self.predictor, self.rules, self.metrics = name, predictor, rules, metrics
        self.columns, self.background, self._prepared = Columns(predictor), background, None
        if background is not None:
            prepare = predictor.prepare_background
            self._prepared = prepare(
                background(name, predictor) if callable(background) else background
            )
        self.methods = sorted(predictor._positions, key=lambda method: method != "predict")
        self.classes = getattr(predictor, "classes_", None)
        self.is_compiled = all(step.compiled for step in predictor.explain())
        # Any other ONNX model may be a large network.
        self.is_export = getattr(predictor._model, "export", None) is not None
        self.is_quick = self.is_compiled and (
            not self.is_export or any(node.accelerated for node in predictor.session.explain())
        )

    def check_method(self, method: Any) -> str:
        if method not in self.methods:
            raise Refusal(400, f"the model has no output {method!r:.80}; it has {self.methods}")
        return str(method)

    def check_row_count(self, count: int) -> None:
        if not count:
            raise InputError("the request has no rows")
        if count > self.rules.max_rows:
            limit = f"the limit is {self.rules.max_rows:,}"
            raise Refusal(413, f"the request has {count:,} rows, and {limit}; send fewer at a time")

    def rows_of(self, content: Any) -> list[Any]:
        """Returns the rows of some JSON, which is one record or a list of records or rows."""
        rows = [content] if type(content) is dict else content
        if type(rows) is not list:
            raise InputError(f"send a record, or a list of records or rows, not {content!r:.40}")
        self.check_row_count(len(rows))
        if type(rows[0]) is not dict:
            return rows
        if self.columns.count and not (self.columns.names or self.is_export):
            raise InputError(
                "the model's columns have no names, and JSON gives keys no order; send each row as "
                f"a list of {self.columns.count} values"
            )
        if self.rules.absent_is_missing:
            return [self.columns.completed(row) if type(row) is dict else row for row in rows]
        return rows

    def table_of(self, names: Sequence[Any], rows: Sequence[Sequence[Any]]) -> list[Any]:
        """Returns the rows of a table with a header, which only counts if the model has names."""
        self.check_row_count(len(rows))
        for index, row in enumerate(rows):
            if type(row) not in (list, tuple) or len(row) != len(names):
                raise InputError(f"it is not a list of {len(names)} values", row=index)
        if not self.columns.names:
            return list(map(list, rows))
        keys = list(map(str, names))
        if repeated := [key for key, count in Counter(keys).items() if count > 1]:
            raise InputError(f"the request has the column {repeated[0]!r:.80} twice")
        return self.rows_of([dict(zip(keys, row, strict=True)) for row in rows])

    def answers(self, data: Any, methods: list[str]) -> list[Any]:
        """Returns the results of several methods from one run, and counts what the rows held."""
        try:
            results = self.predictor._answers(data, methods)
        except _DATA_ERRORS as error:
            if self.is_compiled or isinstance(error, OrtError):
                raise
            cause = f"{type(error).__name__}: {error!s:.500}"
            raise InputError(f"a step of the model failed on these rows ({cause})") from error
        count = len(results[0][0] if type(results[0]) is list else results[0])
        self.metrics.add_rows(count, self.columns.inspect(data) if type(data) is list else {})
        return results

    def reasons(self, rows: list[Any], predictions: Any, query: ReasonQuery) -> list[Any]:
        """Returns `Predictor.reasons`, with an object for each reason."""
        predictor = self.predictor
        labels = None if predictor._predicted_labels() is None else lambda _: predictions
        try:
            explanations = predictor._explanations()
            explanations.check_reasons(query.toward, query.output)
        except (ModelError, ValueError) as error:
            raise Refusal(400, f"the model gives no such reasons: {error}") from None
        reasons = explanations.reasons(
            rows, query.count, query.toward, self._prepared, query.output, labels
        )
        return _as_objects(reasons)

"""Named columns, for the importers of steps that take a pandas frame and give another."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import wraps
from types import SimpleNamespace
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.data import Data
from ortcy._importers.packages import imports
from ortcy._importers.sklearn.registry import transform
from ortcy._importers.tracing.tracer import trace_function
from ortcy._ir.description import ANY_DATES, ISO_FORMATS, MISSING_TEXT, NONE_TEXT, UNIFORM_DATES
from ortcy._ir.ops import FLOAT64, TEXT
from ortcy._ir.value import Value, encode
from ortcy.errors import ModelError


def joined(whole: Data, pieces: Sequence[Data]) -> Data:
    """Puts pieces of `whole`, and results for them, side by side. Each value is listed once."""
    numbers: dict[tuple[Value, Any], int] = {}
    columns = np.concatenate([whole.columns[:0], *(piece.columns for piece in pieces)])
    owners = (piece for piece in pieces for _ in range(piece.width))
    columns["part"] = [
        part if part < 0 else numbers.setdefault(owner.parts[part], len(numbers))
        for owner, part in zip(owners, columns["part"].tolist(), strict=True)
    ]
    return replace(
        whole, parts=tuple(numbers), columns=columns, is_sparse=False, names=(), probe=None
    )


def is_missing(column: Data) -> Value:
    """Does what pandas' `isna` does."""
    if column.is_raw:
        return column.inputs.is_missing(int(column.origins[0]), counts_none=True)
    if column.is_computed_text(0):
        return encode(column.values(TEXT), [MISSING_TEXT, NONE_TEXT]) < 2
    return np.isnan(column.values(FLOAT64))


def answers_only_if(data: Data, holds: Value, reason: str) -> None:
    """Leaves the other rows to the library. A stored file refuses them, and gives this reason."""
    if data.inputs.has_library:
        data.leave_to_library_unless(holds)
    else:
        data.require(holds, reason)


def in_float64(data: Data) -> Data:
    """Says that a step computes these columns in float64, whatever their dtypes."""
    return data.observed(False, False)


def curved(
    column: Data,
    function: Callable[[Any], Any],
    library: Callable[[Array], Array] | None = None,
    is_exact: bool = False,
) -> Data:
    """Applies a monotone function in float64. `library` has the step's bits, if it does not."""
    column = in_float64(column)
    result = function(column.values(FLOAT64))
    return column.mapped(result, library or function, is_exact, is_finite=False)


class Frame(dict[Any, Data]):
    """The columns that a step works on, by name and in order. Its importer changes them.

    Attributes:
        data: What the step was given.
        probe: A few rows of that as a pandas frame, or None.
    """

    def __init__(self, data: Data, names: Sequence[Any]) -> None:
        import pandas

        if len(set(names)) != data.width or data.is_sparse:
            raise ModelError(f"its {type(data.step).__name__} gets other columns than it expects")
        self.data, self.probe = data.as_passed_on(), data.probe
        if self.probe is not None:
            table = self.probe.to_pandas() if hasattr(self.probe, "to_pandas") else self.probe
            self.probe = pandas.DataFrame(table).set_axis(names, axis=1)
        self._dtypes = {} if self.probe is None else dict(self.probe.dtypes.items())
        super().__init__({name: self.data.select(index) for index, name in enumerate(names)})

    def dtype(self, name: Any) -> Any:
        """Returns the dtype that a column had when the step got it, or None if none was seen."""
        return self._dtypes.get(name)

    def is_float32(self, name: Any) -> bool:
        return str(self.dtype(name)).lower() in ("float32", "float16", "float[pyarrow]")

    def take(self, names: Iterable[Any]) -> Data:
        """Returns some columns as the step got them, with their probe."""
        names = list(names)
        probe = None if self.probe is None else self.probe[names]
        return replace(joined(self.data, [self[name] for name in names]), probe=probe)

    def dates(self, name: Any, spelling: str | None = None) -> Value:
        """Does what `pd.to_datetime` does with this `format`."""
        if spelling not in (None, "ISO8601", *ISO_FORMATS):
            raise ModelError(
                f"ortcy reads only dates that are written as in ISO 8601, not {spelling}"
            )
        is_text = getattr(self.dtype(name), "kind", "M") != "M"
        guessed = UNIFORM_DATES if is_text and spelling is None else ANY_DATES
        return self[name].dates(0, spelling if spelling in ISO_FORMATS else guessed)

    def put(self, names: Iterable[Any], data: Data) -> None:
        for index, name in zip(range(data.width), names, strict=True):
            self[name] = data.select(index)

    def keep(self, names: Iterable[Any]) -> None:
        """Leaves only these columns, in this order."""
        kept = [(name, self[name]) for name in names]
        self.clear()
        self.update(kept)

    def drop(self, names: Iterable[Any]) -> None:
        for name in set(names):
            del self[name]

    def apply(self, step: Any, names: Iterable[Any]) -> Data:
        """Imports another step, which gets these columns."""
        return transform(step, self.take(names)).as_passed_on()

    def trace(self, function: Callable[..., Any], names: Sequence[Any], **options: Any) -> Data:
        """Follows a function of a frame of these columns, as if it had been registered."""
        step = SimpleNamespace(func=function, kw_args=options, validate=False)
        step.feature_names_in_, step.n_features_in_ = names, len(names)
        result = trace_function(step, self.take(names))
        self.data.inputs.traced.remove(step)
        return result

    def refuse_missing(self, names: Iterable[Any]) -> None:
        reason = f"its {type(self.data.step).__name__} takes no missing value"
        for column in map(self.__getitem__, names):
            if not column.columns["is_finite"][0]:
                column.note_refuses_missing()
                column.require(~is_missing(column), reason)

    def refuse_infinite(self, names: Iterable[Any]) -> None:
        """Refuses missing values too."""
        if (data := self.take(names)).width:
            data.finite_values(FLOAT64)

    def to_data(self) -> Data:
        return replace(joined(self.data, list(self.values())), names=list(map(str, self)))


def changes_frame(
    classes: str, names_of: Callable[[Any], Any] = lambda step: step.feature_names_in_
) -> Callable[[Callable[[Any, Frame], None]], Callable[[Any, Frame], None]]:
    """Registers a function that does to a Frame what the steps of these classes do to theirs."""

    def register(change: Callable[[Any, Frame], None]) -> Callable[[Any, Frame], None]:
        @wraps(change)
        def importer(step: Any, data: Data) -> Data:
            frame = Frame(data, list(names_of(step)))
            change(step, frame)
            # The dtypes of its result may depend on the batch, as those of traced code do.
            data.inputs.traced.append(step)
            result = frame.to_data()
            return result if getattr(step, "return_df", True) else replace(result, names=())

        @wraps(change)
        def columns(step: Any) -> tuple[int, list[str]]:
            names = list(names_of(step))
            return len(names), names if all(isinstance(x, str) for x in names) else []

        imports("transformer", classes)(importer)
        imports("columns", classes)(columns)
        return change

    return register

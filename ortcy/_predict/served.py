"""A session, and what it takes to feed it the user's data."""

from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._ir.description import Description
from ortcy._predict.features import Features
from ortcy._predict.feeder import ColumnFeeder
from ortcy._predict.feeds import feeds_of
from ortcy._run.direct import RowRefused
from ortcy.errors import InputError, OrtError
from ortcy.session import OrtSession

# The nodes by which a converted model refuses what its library refuses.
_GUARDS = ("Binarizer node", "Gather node")
_NO_ANSWER = (
    "the library has no answer: a step is given a value that is missing, infinite or outside its "
    "range, such as the logarithm of a negative number"
)


class Served:
    """For a model whose inputs are those that `description` describes."""

    def __init__(self, session: OrtSession, description: Description) -> None:
        self.session = session
        self.features = Features.of(description, session.get_inputs())
        self.feeder = ColumnFeeder(session, self.features)
        self._outputs = [output.name for output in session.get_outputs()]

    def run(self, data: Any, wanted: list[int]) -> Array:
        """The one output at the position in `wanted`."""
        return (self.feeder.run(data, wanted) or self.run_on_feeds(data, wanted))[0]

    def run_on_feeds(self, data: Any, wanted: list[int]) -> list[Array]:
        """The outputs at the positions in `wanted`, for data that `feeder` does not read."""
        names = [self._outputs[position] for position in wanted]
        parts: list[list[Array]] = []
        try:
            for feeds in feeds_of(self.features, data):
                outputs = self.feeder.run_on_feeds(feeds, wanted)
                parts.append(outputs or self.session.run(feeds, output_names=names))
        except RowRefused as refusal:
            row = sum(len(outputs[0]) for outputs in parts) + refusal.row
            column_names, index = self.features.description.feature_names, refusal.column
            column = None if index < 0 else column_names[index] if column_names else index
            reason = refusal.reason if refusal.is_for_users else _NO_ANSWER
            raise InputError(reason, row=row, column=column) from None
        except OrtError as error:
            if isinstance(error, InputError) or not any(x in str(error) for x in _GUARDS):
                raise
            raise InputError(_NO_ANSWER) from error
        return [np.concatenate(x) if len(x) > 1 else x[0] for x in zip(*parts, strict=True)]

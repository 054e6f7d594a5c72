"""The exceptions that ortcy raises. Stored pickles name them, so they stay in this module."""


class OrtError(RuntimeError):
    """The base of all ortcy's errors, and the error of a run that fails inside the model."""


class RuntimeUnavailable(OrtError):
    """onnxruntime, or a provider that was asked for, is missing or too old."""


class ModelError(OrtError, ValueError):
    """A model cannot be loaded or pickled: it is damaged or unsupported, or a file changed."""


class InputError(OrtError, ValueError):
    """The values or names given to a call do not fit the model's inputs or outputs.

    Attributes:
        row: The index of the row at fault, or None if the fault is not in one row.
        column: The name of the column at fault, its index if the model's columns have no names,
            or None if no single column is to blame.
        reason: What is wrong, without the row and the column.

    Example:
        >>> from sklearn.linear_model import Ridge
        >>> model = ortcy.Predictor(Ridge().fit([[0, 1], [1, 0]], [0, 1]))
        >>> try:
        ...     model.predict([[0, 1], [0, np.nan]])
        ... except ortcy.InputError as error:
        ...     print(error.row, error.column)
        1 1
    """

    def __init__(
        self, reason: str = "", *, row: int | None = None, column: str | int | None = None
    ) -> None:
        self.reason, self.row, self.column = reason, row, column
        where = [f"row {row}"] * (row is not None) + [f"column {column!r}"] * (column is not None)
        super().__init__(f"{', '.join(where)}: {reason}" if where else reason)


class RunCancelled(OrtError):
    """A run was stopped before its end, by `RunOptions.terminate` or, as RunTimeout, by time."""


class RunTimeout(RunCancelled, TimeoutError):
    """A run was stopped because it outlasted its `timeout`."""

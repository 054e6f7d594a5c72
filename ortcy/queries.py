"""Scores rows inside a query of DuckDB or of polars.

Both engines score a table in pieces, so a step in Python must not work across rows.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy.errors import ModelError
from ortcy.predictor import Predictor

__all__ = ["polars_expression", "register_duckdb"]


def _gives_lists(predictor: Predictor, method: str) -> bool:
    """Whether a row has several values. An engine must know that before it has any rows."""
    classes = getattr(predictor, "classes_", None)
    if method in ("predict_proba", "transform") or isinstance(classes, list):
        return True
    if method in predictor._positions and all(step.compiled for step in predictor.explain()):
        port = predictor.session.get_outputs()[predictor._positions[method][0]]
        return any(isinstance(size, int) and size > 1 for size in port.shape[1:])
    return method == "decision_function" and classes is not None and len(classes) > 2


def _dtype_of(predictor: Predictor, method: str) -> "np.dtype[Any]":
    """Returns the labels' kind of dtype at its widest, or else float64. Text is `object`."""
    classes = predictor._predicted_labels() if method == "predict" else None
    kind = "f" if classes is None else np.array(np.hstack(classes).tolist()).dtype.kind
    return np.dtype({"b": bool, "i": np.int64, "u": np.uint64, "f": np.float64}.get(kind, object))


def _with_missing_text(table: Any) -> Any:
    """Gives an Arrow table with text as a dict, in which a null is a missing value.

    In a table, scikit-learn takes a null for None, which its imputers let pass.
    """
    import pyarrow

    kinds = [getattr(kind, "value_type", kind) for kind in table.schema.types]
    if not any("string" in str(kind) for kind in kinds):
        return table
    return {
        name: column.to_numpy() if column.type == pyarrow.float32() else column  # keeps its dtype
        for name, column in zip(table.column_names, table.columns, strict=True)
    }


def _scorer(
    predictor: Predictor, method: str, is_sql: bool = False
) -> tuple[Callable[[Any, Sequence[str]], Array], "np.dtype[Any]", bool]:
    """Returns a function of a frame and its names, the result's dtype, and if it is a matrix."""
    answer = getattr(predictor, method)
    dtype, gives_lists = _dtype_of(predictor, method), _gives_lists(predictor, method)
    names = list(getattr(predictor, "feature_names_in_", ()))

    def score(frame: Any, columns: Sequence[str]) -> Array:
        # A step in Python would be handed the query's other columns too.
        frame = frame.select(names) if names and set(names) <= set(columns) else frame
        result = answer(_with_missing_text(frame) if names and is_sql else frame)
        values = np.hstack(result) if isinstance(result, list) else np.asarray(result)
        if dtype.kind in "biu" and (values.astype(dtype) != values).any():
            raise ModelError("this model predicts other values than its classes_")
        values = values.astype(dtype).reshape(len(values), int(np.prod(values.shape[1:])))
        if gives_lists:
            return values
        if values.shape[1] != 1:
            raise ModelError(
                f"this model's {method} gives {values.shape[1]} values for a row, which it does "
                "not declare; call the Predictor on the collected frame"
            )
        return values[:, 0]

    return score, dtype, gives_lists


def register_duckdb(
    connection: Any, name: str, predictor: Predictor, method: str = "predict"
) -> None:
    """Makes `name` a function of a row, as in `select name(t) from t`. It needs pyarrow.

    The function gives a label or a DOUBLE, or a list where a row has several values. NULL is a
    missing value, in text too. Columns of FLOAT count as float32.

    Args:
        connection: A connection of DuckDB.
        name: The function's name in SQL.
        predictor: The model.
        method: "predict", "predict_proba", "decision_function" or "transform".

    Example:
        >>> import duckdb
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> from ortcy.queries import register_duckdb
        >>> tree = DecisionTreeClassifier().fit([[20], [60]], ["go", "stay"])
        >>> connection = duckdb.connect()
        >>> register_duckdb(connection, "churn", ortcy.Predictor(tree))
        >>> connection.sql("select churn(t) from (values (25), (55)) t(age)").fetchall()
        [('go',), ('stay',)]
    """
    import pyarrow

    score, dtype, gives_lists = _scorer(predictor, method, is_sql=True)
    sql_types = {"b": "BOOLEAN", "i": "BIGINT", "u": "UBIGINT", "f": "DOUBLE", "O": "VARCHAR"}

    # DuckDB takes an annotation for the argument's type, and without one accepts any struct.
    def function(rows):  # type: ignore[no-untyped-def]
        if not pyarrow.types.is_struct(rows.type):
            raise TypeError(f"{name} takes a whole row, as in {name}(t) or {name}(struct_pack(a))")
        table = pyarrow.Table.from_struct_array(rows)
        values = score(table, table.column_names)
        cells = pyarrow.array(values.ravel())
        if not gives_lists:
            return cells
        offsets = np.arange(len(values) + 1, dtype=np.int32) * values.shape[1]
        return pyarrow.ListArray.from_arrays(offsets, cells)

    result_type = sql_types[dtype.kind] + "[]" * gives_lists
    connection.create_function(name, function, None, result_type, type="arrow")


def polars_expression(
    predictor: Predictor, method: str = "predict", columns: Sequence[str] | None = None
) -> Any:
    """Returns an expression named `method`, for eager, lazy and streaming queries.

    It gives a label or a Float64, or a list where a row has several values. Columns keep their
    dtypes, so the answer is that for a polars frame.

    Args:
        predictor: The model.
        method: "predict", "predict_proba", "decision_function" or "transform".
        columns: The columns to read; by default all. Naming them lets a scan skip the others.

    Example:
        >>> import polars as pl
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> from ortcy.queries import polars_expression
        >>> tree = DecisionTreeClassifier().fit([[20], [60]], ["go", "stay"])
        >>> pl.DataFrame({"age": [25, 55]}).select(polars_expression(ortcy.Predictor(tree))).rows()
        [('go',), ('stay',)]
    """
    import polars

    score, dtype, gives_lists = _scorer(predictor, method)
    cell_type = polars.String if dtype.kind == "O" else polars.Series(np.empty(0, dtype)).dtype
    result_type = polars.List(cell_type) if gives_lists else cell_type

    def function(rows: Any) -> Any:
        if rows.is_empty():
            return polars.Series(dtype=result_type)
        values = score(rows.struct.unnest(), rows.struct.fields)
        cells = polars.Series(values.ravel().tolist() if dtype.kind == "O" else values.ravel())
        return cells.reshape(values.shape).cast(result_type)

    row = polars.struct(polars.all() if columns is None else list(columns))
    return row.map_batches(function, return_dtype=result_type, is_elementwise=True).alias(method)

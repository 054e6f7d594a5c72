"""Values for inputs that a model declares as sparse tensors."""

from typing import Any

import numpy as np

from ortcy._runtime.package import package
from ortcy._values.frames import library_of
from ortcy._values.inputs import typed
from ortcy._values.sparse import checked_rows


def sparse_tensor(value: Any, element: int) -> Any:
    """An onnxruntime.SparseTensor as it is, or a scipy matrix as one: CSR stays CSR, others COO."""
    onnxruntime = package("a sparse tensor")
    library = library_of(type(value))  # type: ignore[arg-type, unused-ignore]
    if library == "onnxruntime" and type(value).__name__ == "SparseTensor":
        return value
    if library != "scipy" or value.ndim != 2:
        raise ValueError("a sparse tensor is an onnxruntime.SparseTensor or a scipy matrix")
    rows = checked_rows(value)
    shape = np.array(rows.shape, np.int64)
    values = np.ascontiguousarray(typed(rows.data[: rows.nnz], element))
    columns = rows.indices[: rows.nnz].astype(np.int64)
    cpu = onnxruntime.OrtDevice.make("cpu", 0)
    if value.format == "csr":
        starts = rows.indptr.astype(np.int64) if rows.nnz else columns
        return onnxruntime.SparseTensor.sparse_csr_from_numpy(shape, values, columns, starts, cpu)
    row_numbers = np.repeat(np.arange(shape[0]), np.diff(rows.indptr))
    places = np.column_stack([row_numbers, columns])
    return onnxruntime.SparseTensor.sparse_coo_from_numpy(shape, values, places, cpu)

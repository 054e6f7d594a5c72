# distutils: sources = ortcy/kernels/sparse/encoding.cpp ortcy/kernels/sparse/dense.cpp
"""onnx-extended's sparse encoding, to and from numpy arrays and scipy's CSR matrices."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from ortcy.kernels._native cimport plain

import numpy as np

cnp.import_array()


cdef extern from "sparse/dense.hpp" namespace "ortcy::sparse" nogil:
    cppclass Entries:
        size_t rows, columns, count
        const uint32_t* positions
        const float* values
        vector[int64_t] shape() except +

    struct Slots:
        uint32_t* positions
        float* values

    Entries read_sorted(const void* words, vector[int64_t] tensor_shape) except +
    Entries read_unsorted(const void* words, vector[int64_t] tensor_shape) except +
    size_t encoded_size(vector[int64_t] shape, size_t count) except +
    Slots write_frame(void* words, vector[int64_t] shape, size_t count)
    size_t count_nonzero(const float* dense, size_t size)
    void gather_nonzero(const float* dense, size_t size, Slots slots, size_t count)
    void scatter(Entries entries, float* dense)


def dense_to_sparse(x):
    """Packs a vector or matrix of real numbers into onnx-extended's sparse encoding.

    That is one float32 vector of raw bits, as the operator DenseToSparse writes it.
    The values are rounded to float32, and those equal to 0 are left out.

    Args:
        x: The vector or matrix.

    Example:
        >>> ortcy.kernels.dense_to_sparse([[0, 1.5, 0], [0, 0, -2]]).shape
        (60,)
    """
    if hasattr(x, "tocsr"):
        raise TypeError("dense_to_sparse: x is a scipy sparse matrix; use csr_to_sparse")
    cdef cnp.ndarray dense = as_floats("dense_to_sparse", x)
    cdef const float* values = <const float*>cnp.PyArray_DATA(dense)
    cdef size_t size = cnp.PyArray_SIZE(dense), count
    cdef Slots slots
    with nogil:
        count = count_nonzero(values, size)
    encoding = new_encoding("dense_to_sparse", (<object>dense).shape, count, &slots)
    with nogil:
        gather_nonzero(values, size, slots, count)
    return encoding


def sparse_to_dense(encoding):
    """Unpacks onnx-extended's sparse encoding into a float32 array, 0 where it has no entry.

    Args:
        encoding: A vector from `dense_to_sparse`, `csr_to_sparse` or an operator.

    Example:
        >>> encoding = ortcy.kernels.dense_to_sparse([[0, 1.5, 0], [0, 0, -2]])
        >>> ortcy.kernels.sparse_to_dense(encoding).tolist()
        [[0.0, 1.5, 0.0], [0.0, 0.0, -2.0]]
    """
    cdef Entries entries
    _words = read("sparse_to_dense", encoding, False, &entries)
    cdef cnp.ndarray dense = np.zeros(entries.shape(), np.float32)
    # With the GIL, so that no Python thread changes the positions that were just checked.
    scatter(entries, <float*>cnp.PyArray_DATA(dense))
    return dense


def csr_to_sparse(matrix):
    """Packs a scipy sparse matrix into onnx-extended's sparse encoding, one float32 vector.

    Stored zeros stay, and duplicates are summed.

    Args:
        matrix: A matrix in any of scipy's formats. It is never made dense, and its values are
            rounded to float32.

    Example:
        >>> import scipy.sparse
        >>> ortcy.kernels.csr_to_sparse(scipy.sparse.eye(3)).shape
        (62,)
    """
    if not hasattr(matrix, "tocsr"):
        raise TypeError(
            f"csr_to_sparse: expected a scipy sparse matrix, got {type(matrix).__name__}; "
            "dense_to_sparse takes arrays"
        )
    matrix = matrix.tocsr(copy=True)
    try:
        matrix.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"csr_to_sparse: the matrix is malformed: {error}") from None
    matrix.sum_duplicates()
    cdef cnp.ndarray values = as_floats("csr_to_sparse", matrix.data)
    cdef size_t count = cnp.PyArray_SIZE(values)
    cdef Slots slots
    encoding = new_encoding("csr_to_sparse", matrix.shape, count, &slots)
    row_starts = np.arange(len(matrix.indptr) - 1, dtype=np.int64) * matrix.shape[-1]
    flat = np.repeat(row_starts, np.diff(matrix.indptr)) + matrix.indices
    cdef cnp.ndarray positions = flat.astype(np.uint32)
    memcpy(slots.positions, cnp.PyArray_DATA(positions), 4 * count)
    memcpy(slots.values, cnp.PyArray_DATA(values), 4 * count)
    return encoding


def sparse_to_csr(encoding):
    """Unpacks onnx-extended's sparse encoding into a `scipy.sparse.csr_array`.

    A vector becomes a matrix of one row.

    Args:
        encoding: A vector from `dense_to_sparse`, `csr_to_sparse` or an operator.

    Example:
        >>> encoding = ortcy.kernels.dense_to_sparse([[0, 1.5, 0], [0, 0, -2]])
        >>> ortcy.kernels.sparse_to_csr(encoding).indices.tolist()
        [1, 2]
    """
    from scipy.sparse import csr_array

    cdef Entries entries
    _words = read("sparse_to_csr", encoding, True, &entries)
    # scikit-learn and others want 32-bit indices wherever they suffice.
    largest = max(entries.rows, entries.columns, entries.count)
    index_type = np.int64 if largest >> 31 else np.int32
    positions = copy_of(entries.positions, entries.count, np.uint32).astype(np.int64)
    row_starts = np.arange(entries.rows + 1, dtype=np.int64) * entries.columns
    indices = (positions % (entries.columns or 1)).astype(index_type)
    indptr = np.searchsorted(positions, row_starts).astype(index_type)
    values = copy_of(entries.values, entries.count, np.float32)
    return csr_array((values, indices, indptr), shape=(entries.rows, entries.columns))


cdef cnp.ndarray as_floats(str name, object x):
    x = np.asanyarray(x)
    if not np.can_cast(x.dtype, np.float32, "same_kind"):
        raise TypeError(f"{name}: expected real numbers, got dtype {x.dtype}")
    return plain(x.astype(np.float32, copy=False))


cdef cnp.ndarray new_encoding(str name, vector[int64_t] shape, size_t count, Slots* slots):
    try:
        size = encoded_size(shape, count)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    cdef cnp.ndarray encoding = np.zeros(size, np.float32)
    slots[0] = write_frame(cnp.PyArray_DATA(encoding), shape, count)
    return encoding


cdef cnp.ndarray read(str name, object encoding, bint ordered, Entries* entries):
    """Checks `encoding`, and returns the array into which `entries` points."""
    cdef cnp.ndarray words = plain(encoding)
    if cnp.PyArray_TYPE(words) != cnp.NPY_FLOAT:
        raise TypeError(
            f"{name}: a sparse encoding has dtype float32, not {words.dtype}; "
            "it holds raw bits, which no conversion keeps"
        )
    cdef vector[int64_t] shape = (<object>words).shape
    try:
        if ordered:
            entries[0] = read_sorted(cnp.PyArray_DATA(words), shape)
        else:
            entries[0] = read_unsorted(cnp.PyArray_DATA(words), shape)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    return words


cdef cnp.ndarray copy_of(const void* words, size_t count, object dtype):
    cdef cnp.ndarray array = np.empty(count, dtype)
    memcpy(cnp.PyArray_DATA(array), words, 4 * count)
    return array

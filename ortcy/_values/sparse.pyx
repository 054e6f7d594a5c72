"""Checks scipy's sparse matrices. scipy trusts their indices, and crashes on wrong ones."""

cimport cython
from libc.stdint cimport int32_t, int64_t

import numpy as np

ctypedef fused Index:
    int32_t
    int64_t

cdef enum Order:
    BROKEN
    UNSORTED  # or with an index twice
    INCREASING


@cython.boundscheck(False)
@cython.wraparound(False)
cdef Order order_in(const Index[:] offsets, const Index[:] indices, int64_t limit) noexcept nogil:
    cdef Py_ssize_t line, k
    cdef int64_t previous
    cdef bint increasing = True
    if offsets[0] != 0:
        return BROKEN
    for line in range(offsets.shape[0] - 1):
        if not offsets[line] <= offsets[line + 1] <= indices.shape[0]:
            return BROKEN
        previous = -1
        for k in range(offsets[line], offsets[line + 1]):
            if not 0 <= indices[k] < limit:
                return BROKEN
            increasing &= indices[k] > previous
            previous = indices[k]
    return INCREASING if increasing else UNSORTED


cdef bint is_canonical(matrix) except -1:
    """For CSR or CSC. Raises if an index is out of bounds."""
    offsets, indices = matrix.indptr, matrix.indices
    sizes = (1, *matrix.shape)[-2:]
    lines, limit = sizes if matrix.format == "csr" else sizes[::-1]
    cdef Order order = BROKEN
    if offsets.shape == (lines + 1,) and indices.ndim == 1 and indices.shape == matrix.data.shape:
        if offsets.dtype == indices.dtype == np.int32:
            order = order_in[int32_t](offsets, indices, limit)
        else:
            order = order_in[int64_t](
                offsets.astype(np.int64, casting="safe", copy=False),
                indices.astype(np.int64, casting="safe", copy=False), limit
            )
    if order == BROKEN:
        raise ValueError("its indptr and indices do not fit its shape and data; build it again")
    return order == INCREASING


def checked_rows(matrix):
    """`matrix` as CSR whose columns increase in each row. The caller's is never changed."""
    if matrix.format == "csc":
        is_canonical(matrix)
    rows = matrix.tocsr()
    if is_canonical(rows):
        return rows
    rows = rows.copy()  # which also forgets what scipy believed about the order
    rows.sum_duplicates()
    return rows

"""The one rule for reading a value whose shape is not quite its input's."""

from libcpp.vector cimport vector

from ortcy._values.arrays cimport MAX_RANK

cnp.import_array()


cdef int coerce_shape(
    const Port* port, Origin origin, int rank, const int64_t* shape, int64_t* result
) noexcept nogil:
    cdef int axis
    cdef bint as_row
    if rank > MAX_RANK or port.rank > MAX_RANK:
        return MISFIT
    if fits(port, rank, shape):
        for axis in range(rank):
            result[axis] = shape[axis]
        return rank
    if rank == 0:
        for axis in range(port.rank):
            result[axis] = 1
    elif rank == 1 and port.rank == 2:
        result[0], result[1] = 1, shape[0]
        as_row = origin == ARRAY and shape[0] != 1 and fits(port, 2, result)
        result[0], result[1] = shape[0], 1
        if as_row and fits(port, 2, result):
            return ROW_OR_COLUMN
        if as_row:
            result[0], result[1] = 1, shape[0]
    elif rank == 2 and port.rank == 1:
        if origin == WHOLE_FRAME and shape[1] != 1 and port.shape[0] < 0:
            return SEVERAL_A_ROW  # or a frame of one row would pass for several rows
        if shape[0] != 1 and shape[1] != 1:
            return MISFIT
        result[0] = shape[0] * shape[1]
    else:
        return MISFIT
    return port.rank if fits(port, port.rank, result) else MISFIT


cdef cnp.ndarray reshaped(const Port* port, Origin origin, cnp.ndarray array):
    cdef int given_rank = cnp.PyArray_NDIM(array)
    cdef const int64_t* given = <const int64_t*>cnp.PyArray_DIMS(array)
    if fits(port, given_rank, given):
        return array
    cdef int64_t[MAX_RANK] shape
    cdef cnp.PyArray_Dims wanted
    wanted.ptr = <cnp.npy_intp*>&shape[0]
    wanted.len = coerce_shape(port, origin, given_rank, given, shape)
    if wanted.len >= 0:
        return cnp.PyArray_Newshape(array, &wanted, cnp.NPY_CORDER)
    if wanted.len == ROW_OR_COLUMN:
        raise ValueError("it could be one row or one column; reshape it to say which")
    if wanted.len == SEVERAL_A_ROW:
        raise ValueError("it has several values a row; pass one column")
    sizes = list((<object>array).shape)
    if origin == FRAME_COLUMN and given_rank == 1 and port.rank == 2:
        sizes.append(1)
    raise ValueError(f"its shape is {sizes}")


def shaped(cnp.ndarray array not None, dimensions):
    """`array` in a shape that fits `dimensions`, of which any that is not a number is free."""
    cdef vector[int64_t] sizes = [size if isinstance(size, int) else -1 for size in dimensions]
    cdef Port port
    port.rank, port.shape = sizes.size(), sizes.data()
    return reshaped(&port, ARRAY, array)

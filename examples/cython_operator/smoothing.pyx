# cython: language_level=3, cdivision=True
"""An exponential moving average along the last axis. Build it with `cythonize -i smoothing.pyx`."""

from cython cimport floating

from ortcy cimport ops
from ortcy.ops cimport Context, Kernel, Tensor

import numpy as np

import ortcy


cdef struct Signals:
    const Tensor* x
    const Tensor* start  # NULL if the node has none
    const Tensor* y
    size_t length
    double alpha


cdef void smooth(const Signals* signals, const floating* x, floating* y, size_t row) noexcept nogil:
    cdef size_t i, first = row * signals.length
    cdef double level = (<const floating*>signals.start.data)[row] if signals.start else x[first]
    for i in range(first, first + signals.length):
        level += signals.alpha * (x[i] - level)
        y[i] = <floating>level


cdef int smooth_rows(void* data, size_t begin, size_t end) except -1 nogil:
    cdef const Signals* signals = <const Signals*>data
    cdef size_t row
    for row in range(begin, end):
        if signals.x.type == ops.FLOAT32:
            smooth(signals, <const float*>signals.x.data, <float*>signals.y.data, row)
        else:
            smooth(signals, <const double*>signals.x.data, <double*>signals.y.data, row)
    return 0


cdef class Smooth(Kernel):
    cdef double alpha

    def __init__(self, *, alpha=0.5):
        if not 0 < alpha <= 1:
            raise ValueError(f"alpha must be above 0 and at most 1, not {alpha}")
        self.alpha = alpha

    cdef int compute(self, Context* context) except -1 nogil:
        cdef const Tensor* x = ops.get_input(context, 0)
        cdef const Tensor* start = ops.get_input(context, 1) if ops.has_input(context, 1) else NULL
        if x.rank == 0:
            raise ValueError("x needs an axis to smooth along")
        cdef const Tensor* y = ops.new_output(context, 0, x.shape, x.rank)
        if x.size == 0:
            return 0
        cdef Signals signals = Signals(x, start, y, x.shape[x.rank - 1], self.alpha)
        cdef size_t count = x.size // signals.length
        if start and start.size != count:
            raise ValueError("start needs one value for each row of x")
        return ops.parallel_for(context, count, 1 + 16384 // signals.length, smooth_rows, &signals)


FLOATS = (np.float32, np.float64)
smooth_op = ortcy.custom_op(
    "my.ops", "Smooth", inputs=[FLOATS, ortcy.optional(FLOATS)], outputs=[FLOATS]
)(Smooth)

# cython: language_level=3, boundscheck=False
"""The compiled side of embedding.py."""

from ortcy cimport Binding, Buffer, OrtSession, ops, vector_of
from ortcy.ops cimport Context, Kernel, Tensor


cdef extern from "embedding_loop.h":
    int run_in_c(const void* api, void* session, float* x, float* y, long size, long count) nogil


def from_c(OrtSession session, float[::1] x, float[::1] y, long count):
    cdef void* handle = session.acquire_handle()
    cdef int failed
    with nogil:
        failed = run_in_c(session.api_handle(), handle, &x[0], &y[0], x.shape[0], count)
    session.release_handle()
    if failed:
        raise RuntimeError("Run failed")


def bound(OrtSession session, float[::1] x, float[::1] y, long count):
    cdef Buffer given = vector_of(x), wanted = vector_of(y)
    cdef Binding binding = session.bind_buffers(&given, 1, &wanted, 1, None)
    with nogil:
        for _ in range(count):
            binding.run()


def unbound(OrtSession session, float[::1] x, float[::1] y, long count):
    cdef Buffer given = vector_of(x), wanted = vector_of(y)
    with nogil:
        for _ in range(count):
            session.run_buffers(&given, 1, &wanted, 1)


cdef class Add(Kernel):
    cdef int compute(self, Context* context) except -1 nogil:
        cdef const float* a
        cdef const float* b
        cdef float* y
        cdef const Tensor* tensor = ops.read_input(context, 0, &a)
        if ops.read_input(context, 1, &b).size != tensor.size:
            raise ValueError("the sizes differ")
        ops.write_output(context, 0, tensor.shape, tensor.rank, &y)
        cdef size_t i
        for i in range(tensor.size):
            y[i] = a[i] + b[i]
        return 0


cdef class Neg(Kernel):
    cdef int compute(self, Context* context) except -1 nogil:
        cdef const float* x
        cdef float* y
        cdef const Tensor* tensor = ops.read_input(context, 0, &x)
        ops.write_output(context, 0, tensor.shape, tensor.rank, &y)
        cdef size_t i
        for i in range(tensor.size):
            y[i] = -x[i]
        return 0

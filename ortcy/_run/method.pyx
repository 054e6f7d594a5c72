"""Runs one method of a Predictor on a matrix that the caller owns, without the GIL."""

cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from ortcy._load.model cimport Model
from ortcy._run.direct cimport run_matrices
from ortcy._runtime.bundle cimport KernelOutput, Matrix, Storage
from ortcy._values.arrays cimport DOUBLE, FLOAT, STRING

import numpy as np

from ortcy._dtypes import code_of, dtype_of, onnx_name
from ortcy.errors import InputError, ModelError

cdef enum:
    ON_THE_STACK = 64
    SPAN_MAX_RANK = 8


cdef bint is_like(const Span* buffer, const Span* pattern, int64_t rows) noexcept nogil:
    cdef size_t size = 4 if pattern.type == FLOAT else 8
    cdef int axis
    if buffer.type != pattern.type or buffer.rank != pattern.rank or buffer.shape[0] != rows:
        return False
    for axis in range(1, pattern.rank):
        if buffer.shape[axis] != pattern.shape[axis]:
            return False
    return rows == 0 or (rows > 0 and buffer.data != NULL and <size_t>buffer.data & (size - 1) == 0)


cdef list shape_of(const Span* buffer):
    return [buffer.shape[axis] for axis in range(min(buffer.rank, SPAN_MAX_RANK))]


cdef int refuse(const char* role, const Span* buffer, const Span* pattern) except -1 with gil:
    shape = ", ".join(["rows", *map(str, shape_of(pattern)[1:])])
    raise InputError(
        f"the {role.decode()} must be {onnx_name(pattern.type)} [{shape}] at an aligned address, "
        f"and are {onnx_name(buffer.type)} {shape_of(buffer)}"
    )


cdef object view_of(const Span* buffer):
    dtype, shape = dtype_of(buffer.type), shape_of(buffer)
    cdef Py_ssize_t size = np.prod(shape) * dtype.itemsize
    return np.frombuffer(<unsigned char[:size]><unsigned char*>buffer.data, dtype).reshape(shape)


cdef int ask_predictor(MethodCall call, const Span* rows, const Span* answers) except -1 with gil:
    """An error may outlast the caller's memory, so the method gets a copy."""
    view_of(answers)[...] = call.method(view_of(rows).copy())
    return 0


cdef bint run_kernel(
    MethodCall call, Model model, const Span* rows, void* answers, Matrix* matrices, void** targets
) except -1 nogil:
    cdef size_t size = 4 if rows.type == FLOAT else 8, index
    cdef bint narrows = False
    cdef Matrix* matrix
    for index in range(call.columns.size()):
        matrix = &matrices[index]
        memset(matrix, 0, sizeof(Matrix))
        matrix.width = model.plan.kernel.inputs[index].min_width
        matrix.first.data = <const char*>rows.data + call.columns[index] * size
        matrix.first.stride, matrix.column_stride = rows.shape[1] * size, size
        matrix.first.storage = <Storage>rows.type
        narrows |= rows.type == DOUBLE and model.plan.kernel.inputs[index].type == FLOAT
    memset(targets, 0, model.plan.kernel.outputs.size() * sizeof(void*))
    targets[call.slot] = answers
    return run_matrices(model, rows.shape[0], matrices, targets, narrows)


cdef bint run_directly(MethodCall call, const Span* rows, void* answers) except -1 nogil:
    """False if the kernel refuses a row, or the session was loaded again for other providers."""
    cdef Matrix[ON_THE_STACK] matrices
    cdef (void*)[ON_THE_STACK] targets
    cdef size_t inputs = call.columns.size(), outputs
    cdef Matrix* heap = NULL
    call.runner.enter()
    try:
        if call.generation != call.runner.generation:
            return False
        outputs = call.runner.model.plan.kernel.outputs.size()
        if max(inputs, outputs) <= ON_THE_STACK:
            return run_kernel(call, call.runner.model, rows, answers, matrices, targets)
        heap = <Matrix*>calloc(inputs + outputs, sizeof(Matrix))
        if heap == NULL:
            raise MemoryError
        return run_kernel(call, call.runner.model, rows, answers, heap, <void**>(heap + inputs))
    finally:
        free(heap)
        call.runner.leave()


@cython.final
cdef class MethodCall:
    """`method` gives the model's output at `position`, for matrices like `example`.

    Each of the model's inputs is a run of the matrix's columns, from its entry in `columns` on.
    """

    def __cinit__(self, Runner runner not None, size_t position, columns, example, method):
        cdef Model model = runner.current()
        if model.plan is None or <size_t>len(columns) != model.plan.kernel.inputs.size():
            raise ModelError("its session's options make onnxruntime run it; use the defaults")
        self.method, self.runner, self.generation = method, runner, runner.generation
        self.slot, self.columns = model.plan.slots.at(position), columns
        cdef const KernelOutput* output = &model.plan.kernel.outputs[self.slot]
        if output.type == STRING:
            raise ModelError("its labels are text; take the largest column of predict_proba")
        cdef size_t axis
        self.rows.type, self.rows.rank = code_of(example.dtype), 2
        self.rows.shape[1] = example.shape[1]
        self.answers.type, self.answers.rank = output.type, output.shape.size()
        for axis in range(output.shape.size()):
            self.answers.shape[axis] = output.shape[axis]

    cdef int run(self, const Span* rows, const Span* answers) except -1 nogil:
        if not is_like(rows, &self.rows, rows.shape[0]):
            refuse("rows", rows, &self.rows)
        if not is_like(answers, &self.answers, rows.shape[0]):
            refuse("answers", answers, &self.answers)
        if rows.shape[0] and not run_directly(self, rows, answers.data):
            ask_predictor(self, rows, answers)
        return 0

    @property
    def dtype(self):
        return dtype_of(self.answers.type)

    @property
    def row_shape(self):
        return tuple(shape_of(&self.answers)[1:])

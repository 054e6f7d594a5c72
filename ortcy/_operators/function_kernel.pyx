"""The kernel that runs an operator written in Python."""

cimport cython
cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ortcy.ops cimport (
    STRING, Context, Kernel, Tensor, Text, get_input, has_input, has_output, new_output,
    output_count, set_text,
)

import inspect

import numpy as np

from ortcy._dtypes import dtype_of

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    # Steals the reference to `dtype`.
    cnp.ndarray new_array "PyArray_Empty"(int rank, const cnp.npy_intp* shape, cnp.dtype dtype, int)


cdef type MaskedArray = np.ma.MaskedArray


@cython.final
cdef class FunctionKernel(Kernel):
    cdef object function
    cdef dict attributes
    cdef str name
    cdef tuple input_dtypes, output_dtypes
    cdef bint variadic_output

    def __init__(self, function, signature, int overload, size_t input_count, dict attributes):
        self.function, self.attributes, self.name = function, attributes, signature.name
        inputs = [dtype_of(argument.type_in(overload)) for argument in signature.inputs]
        self.input_dtypes = tuple(inputs + inputs[-1:] * max(0, <object>input_count - len(inputs)))
        self.output_dtypes = tuple([dtype_of(a.type_in(overload)) for a in signature.outputs])
        self.variadic_output = signature.outputs[-1].kind == "variadic"
        check_parameters(function, len(self.input_dtypes), attributes)

    cdef int compute(self, Context* context) except -1 nogil:
        with gil:
            self.call(context)
        return 0

    cdef int call(self, Context* context) except -1:
        cdef Py_ssize_t i, count = len(self.input_dtypes)
        cdef tuple inputs = PyTuple_New(count)
        for i in range(count):
            array = None
            if has_input(context, i):
                array = copy_in(get_input(context, i), <cnp.dtype>self.input_dtypes[i])
            Py_INCREF(array)
            PyTuple_SET_ITEM(inputs, i, array)
        result = self.function(*inputs, **self.attributes)

        cdef Py_ssize_t declared = len(self.output_dtypes)
        if declared == 1 and not self.variadic_output:
            if type(result) is tuple and len(result) == 1 and isinstance(result[0], cnp.ndarray):
                result = result[0]
            return self.store(context, 0, result) if has_output(context, 0) else 0
        count = output_count(context)
        self.check_count(result, count, count if self.variadic_output else declared)
        for i in range(count):
            if has_output(context, i):
                self.store(context, i, result[i])
        return 0

    cdef int check_count(self, results, Py_ssize_t least, Py_ssize_t most) except -1:
        if not isinstance(results, (tuple, list)):
            came = describe(results)
        elif least <= len(results) <= most:
            return 0
        else:
            came = len(results)
        raise TypeError(f"{self.name} must return a tuple of {most} outputs, but returned {came}")

    cdef int store(self, Context* context, Py_ssize_t index, result) except -1:
        cdef Py_ssize_t declared = min(index, len(self.output_dtypes) - 1)
        cdef cnp.dtype dtype = <cnp.dtype>self.output_dtypes[declared]
        if type(result) is not cnp.ndarray and isinstance(result, MaskedArray):
            raise self.wrong_result(index, "a plain array", result, "; fill it first")
        if dtype.type_num == cnp.NPY_OBJECT:
            return self.store_strings(context, index, result)
        if not cnp.PyArray_Check(result) and not isinstance(result, np.generic):
            advice = f"; wrap it in np.asarray(..., {dtype.name!r})" if result is not None else ""
            raise self.wrong_result(index, f"an array of {dtype}", result, advice)
        cdef cnp.ndarray array = cnp.PyArray_FROM_OF(result, cnp.NPY_ARRAY_C_CONTIGUOUS)
        if array.descr is not dtype and array.descr != dtype:
            advice = f"; convert it with .astype({dtype.name!r}), or declare that type"
            raise self.wrong_result(index, f"an array of {dtype}", result, advice)
        cdef const Tensor* output = output_like(context, index, array)
        memcpy(output.data, cnp.PyArray_DATA(array), cnp.PyArray_NBYTES(array))
        return 0

    cdef int store_strings(self, Context* context, Py_ssize_t index, result) except -1:
        cdef cnp.ndarray array = np.asarray(result, dtype=object)
        cdef Py_ssize_t position, size
        cdef const char* data
        output_like(context, index, array)
        for position, text in enumerate(array.flat):
            if not isinstance(text, str):
                raise self.wrong_result(index, "made of str", text, f" at position {position}")
            data = PyUnicode_AsUTF8AndSize(text, &size)
            set_text(context, index, position, data, size)
        return 0

    cdef wrong_result(self, index, wanted, result, advice):
        return TypeError(
            f"output {index} of {self.name} must be {wanted}, but the function returned "
            f"{describe(result)}{advice}"
        )


cdef int check_parameters(function, Py_ssize_t input_count, dict attributes) except -1:
    try:
        parameters = inspect.signature(function)
    except ValueError:  # some compiled functions have no signature
        return 0
    try:
        parameters.bind(*[None] * input_count, **attributes)
    except TypeError as error:
        raise TypeError(
            f"a function of {parameters} cannot take {input_count} input(s) and the attributes "
            f"{sorted(attributes)}: {error}"
        ) from None
    return 0


cdef str describe(value):
    if type(value) is cnp.ndarray:
        return f"an array of {value.dtype}"
    return "None" if value is None else f"a value of type {type(value).__name__}"


cdef const Tensor* output_like(Context* context, size_t index, cnp.ndarray array) except NULL:
    return new_output(
        context, index, <const int64_t*>cnp.PyArray_DIMS(array), cnp.PyArray_NDIM(array)
    )


cdef cnp.ndarray copy_in(const Tensor* tensor, cnp.dtype dtype):
    # A copy, because the function may keep the array or a view of it, and onnxruntime reuses the
    # memory as soon as the node is done.
    cdef const Text* texts = <const Text*>tensor.data
    cdef size_t i
    Py_INCREF(dtype)
    cdef cnp.ndarray array = new_array(tensor.rank, <const cnp.npy_intp*>tensor.shape, dtype, 0)
    if tensor.type == STRING:
        flat = array.reshape(-1)
        for i in range(tensor.size):
            flat[i] = texts[i].data[:texts[i].size].decode()
    else:
        memcpy(cnp.PyArray_DATA(array), tensor.data, cnp.PyArray_NBYTES(array))
    cnp.PyArray_CLEARFLAGS(array, cnp.NPY_ARRAY_WRITEABLE)
    return array

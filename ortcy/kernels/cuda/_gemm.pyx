# distutils: sources = ortcy/kernels/cuda/operands.cpp ortcy/kernels/cuda/plan.cpp
"""The direct call. Builds without CUDA, and reaches the CUDA library through one function."""

import ctypes
import sys

from ortcy.kernels.cuda import _library

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libcpp.string cimport string
from libcpp.vector cimport vector


cdef extern from "cuda/operands.hpp" namespace "ortcy::gemm":
    cdef enum class Activation:
        pass
    cdef enum class ComputeType:
        Float

    cdef struct Attributes:
        bint transpose_a, transpose_b, fast_accumulation
        float alpha, beta
        Activation activation
        ComputeType compute_type
        int64_t sm_count

    Activation parse_activation(string name) except +
    ComputeType parse_compute_type(string name) except +


cdef extern from "cuda/operands.hpp" namespace "ortcy::cuda":
    cdef enum class Type:
        Float
        Half
        BFloat16
        Float8

    cdef struct Matrix:
        void* data
        int64_t rows, columns

    cdef struct GemmJob:
        Matrix y

    cdef cppclass Array:
        bint present
        void* data
        Type type
        vector[int64_t] shape, strides

    cdef cppclass Operands:
        Array a, b, c, scale_a, scale_b, scale_y

    ctypedef int (*Entry)(const GemmJob*, int, void*, char*, size_t) noexcept nogil
    int kRefused
    int64_t size_of(Type type)
    GemmJob make_job(const Operands& operands, const Attributes& attributes, Type output) except +
    void set_output(GemmJob& job, const Array& out) except +


cdef extern from "cuda/plan.hpp" namespace "ortcy::cuda":
    cdef struct Layout:
        void* data
        Type type
        int64_t rows, columns, leading
        bint transposed

    cdef struct Matmul:
        Layout first, second, c, d
        const void* bias
        const void* scale_first
        const void* scale_second
        float alpha, beta
        Activation activation
        ComputeType compute_type
        bint fast_accumulation, folds_scales, rectifies_after
        int32_t sm_count

    bint plan_fused(const GemmJob& job, Matmul& matmul)
    Matmul plan_product(const GemmJob& job)
    string explain_refusal(const GemmJob& job, int compute_capability) except +


# DLPack's C exchange API, version 1, as far as we use it.
cdef struct DLTensor:
    char* data
    int32_t device_type, device_id, rank
    uint8_t code, bits
    uint16_t lanes
    int64_t* shape
    int64_t* strides
    uint64_t byte_offset

cdef struct DLExchange:
    uint32_t major, minor
    void* unused[4]
    int (*view)(object array, DLTensor* tensor) except -1

cdef enum:
    DL_CPU = 1
    DL_CUDA = 2
    DL_FLOAT = 2
    DL_BFLOAT = 4
    DL_FLOAT8_E4M3FN = 10

cdef Entry entry = NULL
cdef int32_t device_type = DL_CUDA

cdef dict TYPES = {
    "float32": Type.Float,
    "float16": Type.Half,
    "bfloat16": Type.BFloat16,
    "float8_e4m3fn": Type.Float8,
}


@cython.internal
cdef class Framework:
    """How to read, allocate and order one library's arrays."""

    cdef object module, array_class
    cdef dict types  # by dtype

    def __init__(self, module, array_class):
        self.module, self.array_class, self.types = module, array_class, {}

    cdef int read(self, array, str name, Array& target) except -1:
        """Fills `target`, and returns the device."""
        raise NotImplementedError

    cdef object allocate(self, like, tuple shape, bint as_float, void** data):
        raise NotImplementedError

    cdef object stream(self, int device):
        raise NotImplementedError

    cdef int read_common(self, array, str name, Array& target) except -1:
        if not isinstance(array, self.array_class):
            raise TypeError(
                f"{name} must be a {self.module.__name__} array on the GPU, as a is; "
                f"got {type(array).__name__}"
            )
        dtype = array.dtype
        code = self.types.get(dtype)
        if code is None:
            type_name = str(dtype).removeprefix("torch.")
            if type_name not in TYPES:
                raise TypeError(f"{name} is {type_name}; cast it to one of {', '.join(TYPES)}")
            code = self.types[dtype] = int(TYPES[type_name])
        target.present = True
        target.type = <Type><int>code
        copy_integers(array.shape, 1, target.shape)


cdef int copy_integers(values, int64_t unit, vector[int64_t]& target) except -1:
    cdef int64_t value
    target.reserve(2)
    for value in <tuple>values:  # torch.Size is a tuple too
        if value % unit:
            raise ValueError("an array's strides must be multiples of its element's size")
        target.push_back(value // unit)


cdef bint copy_view(const DLTensor& tensor, Array& target) except -1:
    """False unless `tensor` is on the GPU and has one of our types."""
    if tensor.device_type != device_type:
        return False
    if tensor.code == DL_FLOAT and tensor.bits in (16, 32):
        target.type = Type.Half if tensor.bits == 16 else Type.Float
    elif tensor.code in (DL_BFLOAT, DL_FLOAT8_E4M3FN):
        target.type = Type.BFloat16 if tensor.code == DL_BFLOAT else Type.Float8
    else:
        return False
    target.present = True
    target.data = tensor.data + tensor.byte_offset
    target.shape.assign(tensor.shape, tensor.shape + tensor.rank)
    if tensor.strides != NULL:
        target.strides.assign(tensor.strides, tensor.strides + tensor.rank)
    return True


@cython.internal
cdef class Torch(Framework):
    cdef const DLExchange* exchange  # null in older releases
    cdef object current_stream

    def __init__(self, module):
        super().__init__(module, module.Tensor)
        # What Triton uses: torch.cuda.current_stream takes as long as a small product.
        self.current_stream = getattr(module._C, "_cuda_getCurrentRawStream", None)
        capsule = getattr(module.Tensor, "__dlpack_c_exchange_api__", None)
        if PyCapsule_IsValid(capsule, "dlpack_exchange_api"):
            self.exchange = <DLExchange*>PyCapsule_GetPointer(capsule, "dlpack_exchange_api")
            if self.exchange.major != 1 or self.exchange.view == NULL:
                self.exchange = NULL

    cdef int read(self, array, str name, Array& target) except -1:
        cdef DLTensor tensor
        if self.exchange != NULL and isinstance(array, self.array_class):
            self.exchange.view(array, &tensor)
            if copy_view(tensor, target):
                return max(tensor.device_id, 0)
        # Attributes cost a microsecond a tensor, and name what is wrong with it.
        self.read_common(array, name, target)
        if not array.is_cuda:
            raise TypeError(f"{name} is on {array.device}; move it to the GPU with .cuda()")
        target.data = <void*><uintptr_t>array.data_ptr()
        copy_integers(array.stride(), 1, target.strides)
        return array.get_device()

    cdef object allocate(self, like, tuple shape, bint as_float, void** data):
        rows, columns = shape  # PyTorch parses two integers much faster than a tuple
        if as_float:
            array = like.new_empty(rows, columns, dtype=self.module.float32)
        else:
            array = like.new_empty(rows, columns)
        data[0] = <void*><uintptr_t>array.data_ptr()
        return array

    cdef object stream(self, int device):
        return self.current_stream(device)


@cython.internal
cdef class CuPy(Framework):
    def __init__(self, module):
        super().__init__(module, module.ndarray)

    cdef int read(self, array, str name, Array& target) except -1:
        self.read_common(array, name, target)
        memory = array.data
        target.data = <void*><uintptr_t>memory.ptr
        copy_integers(array.strides, size_of(target.type), target.strides)
        return memory.device_id

    cdef object allocate(self, like, tuple shape, bint as_float, void** data):
        with like.device:
            array = self.module.empty(shape, self.module.float32 if as_float else like.dtype)
        data[0] = <void*><uintptr_t>array.data.ptr
        return array

    cdef object stream(self, int device):
        return self.module.cuda.get_current_stream(device).ptr


cdef dict frameworks = {}  # by class of array


cdef Framework framework_of(array):
    cdef Framework framework = frameworks.get(type(array))
    if framework is not None:
        return framework
    for kind, module_name, class_name in (Torch, "torch", "Tensor"), (CuPy, "cupy", "ndarray"):
        module = sys.modules.get(module_name)
        if module is not None and isinstance(array, getattr(module, class_name)):
            framework = frameworks[type(array)] = kind(module)
            return framework
    raise TypeError(f"a must be a CuPy array or a PyTorch CUDA tensor, got {type(array).__name__}")


cdef int read_beside(Framework framework, array, str name, Array& target, int device) except -1:
    cdef int its_device = framework.read(array, name, target)
    # An empty CuPy array has no memory, and so no device to speak of.
    if its_device != device and target.data != NULL:
        raise ValueError(f"{name} is on GPU {its_device}, but a is on GPU {device}")


def use_entry(function, on_host=False):
    """Sends jobs to a ctypes function, or with None to the CUDA library again.

    `on_host` says that the function is a stand-in, which takes CPU tensors.
    """
    global device_type, entry
    device_type = DL_CPU if on_host else DL_CUDA
    entry = <Entry><uintptr_t>(ctypes.cast(function, ctypes.c_void_p).value or 0)


def gemm(
    a,
    b,
    c=None,
    *,
    scale_a=None,
    scale_b=None,
    scale_y=None,
    float alpha=1.0,
    float beta=1.0,
    bint trans_a=False,
    bint trans_b=False,
    str activation=None,
    str compute_type=None,
    bint fast_accumulation=False,
    int64_t sm_count=0,
    out=None,
):
    """Computes `scale_y * activation(alpha * scale_a * scale_b * a @ b + beta * c)` on the GPU.

    The arrays are all CuPy's or all PyTorch's, on one GPU. The work joins that library's current
    stream, and the call returns without waiting for it. It records no gradients. Before you capture
    a CUDA graph, make the same call once outside it.

    Args:
        a: A matrix of float32, float16, bfloat16 or float8_e4m3fn. It may be a view whose rows or
            columns are contiguous; nothing is copied.
        b: A matrix of the same type.
        c: An array that broadcasts to the result, and has its type. It is not read if `beta` is 0.
        scale_a: A device array of one number.
        scale_b: The same.
        scale_y: The same.
        alpha: The factor of the product.
        beta: The factor of `c`. A node's default is 0.
        trans_a: Whether `a` is transposed first.
        trans_b: Whether `b` is transposed first.
        activation: "RELU" or "GELU" (the tanh approximation). Both keep NaN.
        compute_type: A precision to drop to, such as "CUBLAS_COMPUTE_32F_FAST_TF32".
        fast_accumulation: For float8, trades precision for speed.
        sm_count: The number of multiprocessors to aim for; 0 means all.
        out: Receives the result, and may be `c`. It may be float32 for any input, or of a 16-bit
            type for float8.

    Returns:
        `out`, or else a new array with the type of `a`, or float32 for float8.

    Example:
        >>> x = torch.randn(64, 256, device="cuda")  # doctest: +SKIP
        >>> y = ortcy.kernels.cuda.gemm(x, x.T, activation="GELU")  # doctest: +SKIP
    """
    cdef Operands operands
    cdef Array output
    cdef Attributes attributes
    cdef GemmJob job
    cdef char[512] message
    cdef int status
    if entry == NULL:
        use_entry(_library.load()[1].ortcy_cuda_run)

    cdef Framework framework = framework_of(a)
    cdef int device = framework.read(a, "a", operands.a)
    read_beside(framework, b, "b", operands.b, device)
    if c is not None:
        read_beside(framework, c, "c", operands.c, device)
    if scale_a is not None:
        read_beside(framework, scale_a, "scale_a", operands.scale_a, device)
    if scale_b is not None:
        read_beside(framework, scale_b, "scale_b", operands.scale_b, device)
    if scale_y is not None:
        read_beside(framework, scale_y, "scale_y", operands.scale_y, device)

    attributes.transpose_a, attributes.transpose_b = trans_a, trans_b
    attributes.alpha, attributes.beta = alpha, beta
    attributes.fast_accumulation, attributes.sm_count = fast_accumulation, sm_count
    attributes.activation = <Activation>0  # None
    attributes.compute_type = ComputeType.Float
    if activation is not None:
        attributes.activation = parse_activation(activation.upper().encode())
    if compute_type is not None:
        attributes.compute_type = parse_compute_type(compute_type.encode())

    cdef bint float8 = operands.a.type == Type.Float8
    if out is None:
        job = make_job(operands, attributes, Type.Float if float8 else operands.a.type)
        out = framework.allocate(a, (job.y.rows, job.y.columns), float8, &job.y.data)
    else:
        read_beside(framework, out, "out", output, device)
        job = make_job(operands, attributes, output.type)
        set_output(job, output)

    cdef void* stream = <void*><uintptr_t>framework.stream(device)
    with nogil:
        status = entry(&job, device, stream, message, sizeof(message))
    if status:
        raise (ValueError if status == kRefused else RuntimeError)(message.decode())
    return out


cdef dict layout_fields(const Layout& layout):
    return {
        "data": <uintptr_t>layout.data,
        "type": <int>layout.type,
        "shape": (layout.rows, layout.columns),
        "leading": layout.leading,
        "transposed": layout.transposed,
    }


cdef dict matmul_fields(const Matmul& matmul):
    return {
        "first": layout_fields(matmul.first),
        "second": layout_fields(matmul.second),
        "c": layout_fields(matmul.c),
        "d": layout_fields(matmul.d),
        "bias": <uintptr_t>matmul.bias,
        "scale_first": <uintptr_t>matmul.scale_first,
        "scale_second": <uintptr_t>matmul.scale_second,
        "alpha": matmul.alpha,
        "beta": matmul.beta,
        "activation": <int>matmul.activation,
        "compute_type": <int>matmul.compute_type,
        "fast_accumulation": matmul.fast_accumulation,
        "folds_scales": matmul.folds_scales,
        "rectifies_after": matmul.rectifies_after,
        "sm_count": matmul.sm_count,
    }


def read_plans(uintptr_t job_address, int compute_capability):
    """What would be asked of cuBLASLt for the job that an entry was given. For tests."""
    cdef const GemmJob* job = <const GemmJob*>job_address
    cdef Matmul fused
    return {
        "fused": matmul_fields(fused) if plan_fused(job[0], fused) else None,
        "product": matmul_fields(plan_product(job[0])),
        "refusal": explain_refusal(job[0], compute_capability).decode(),
    }

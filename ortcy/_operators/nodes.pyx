"""Describes users' operators to onnxruntime, and creates and runs their nodes when it asks."""

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libcpp.string cimport string
from libcpp.vector cimport vector

from ortcy._operators.call cimport Computation, Node, NodeEnd, call_guarded, status_of_failure
from ortcy._runtime.domains cimport (
    ORTCY_OPTIONAL, ORTCY_VARIADIC, Domains, OrtcyArgument, OrtcyOpSpec,
)
from ortcy._runtime.api cimport OrtcyRuntime, check, ort, status_from
from ortcy.capi cimport (
    ONNXTensorElementDataType, OrtKernelContext, OrtKernelInfo, OrtStatus,
    OrtTensorTypeAndShapeInfo, OrtValue,
)
from ortcy.ops cimport STRING, Context, Kernel, Tensor, Text, scratch

from ortcy._operators import node_attributes
from ortcy._operators.function_kernel import FunctionKernel
from ortcy.custom import distinct_operators
from ortcy.errors import ModelError


cdef enum:
    STACK_SCRATCH = 64  # counted in long doubles, which are aligned for any type

cdef dict FLAGS = {"required": 0, "optional": ORTCY_OPTIONAL, "variadic": ORTCY_VARIADIC}

ctypedef OrtStatus* (*GetName)(const OrtKernelInfo*, size_t, char*, size_t*) noexcept nogil
# Called through these types, a function that raises only returns -1, with its exception still set.
ctypedef int (*UncheckedStep)(Computation*) noexcept nogil
ctypedef int (*UncheckedCompute)(PyObject*, Context*) noexcept nogil
ctypedef int (*UncheckedRead)(Context*, const OrtTensorTypeAndShapeInfo*, Tensor*) noexcept nogil


@cython.final
cdef class NodeOwner:
    cdef Node node
    cdef vector[NodeEnd] inputs, outputs
    cdef Kernel kernel
    cdef str label


@cython.final
cdef class Overload:
    """One operator at one choice of types, in one session. Owns the kernels of its nodes."""

    cdef OrtcyOpSpec spec
    cdef vector[OrtcyArgument] inputs, outputs
    cdef bytes domain, name
    cdef object op
    cdef int overload
    cdef list attributes, nodes

    def __cinit__(self, op, int overload, list attributes):
        signature = op._signature
        self.op, self.overload = op, overload
        self.attributes, self.nodes = attributes, []
        self.domain, self.name = signature.domain.encode(), signature.name.encode()
        describe(signature.inputs, overload, self.inputs)
        describe(signature.outputs, overload, self.outputs)
        self.spec = OrtcyOpSpec(
            self.domain, self.name, NULL, self.inputs.data(), self.inputs.size(),
            self.outputs.data(), self.outputs.size(), create, compute, destroy, <void*>self,
        )

    cdef dict attributes_of(self, const OrtKernelInfo* info):
        names = index_in(info, "")
        if names is None:
            raise ValueError("onnxruntime made this node itself, so its attributes are unknown")
        indices = [(name, index_in(info, name)) for name in self.attributes[names]]
        # Inside an ONNX function, an attribute may refer to one that the calling node left out.
        return {name: self.attributes[index] for name, index in indices if index is not None}

    cdef Node* new_node(self, const OrtKernelInfo* info) except NULL:
        cdef NodeOwner owner = NodeOwner()
        cdef size_t input_count, output_count
        check(ort.KernelInfo_GetInputCount(info, &input_count))
        check(ort.KernelInfo_GetOutputCount(info, &output_count))
        find_ends(info, ort.KernelInfo_GetInputName, input_count, self.inputs, owner.inputs)
        made = find_ends(
            info, ort.KernelInfo_GetOutputName, output_count, self.outputs, owner.outputs
        )
        signature, implementation = self.op._signature, self.op.__wrapped__
        name = read_name(info, get_node_name, 0)
        place = repr(name) if name else f"for {', '.join(filter(None, made))}"
        owner.label = f"the {signature.name} node {place}"
        try:
            attributes = self.attributes_of(info)
            if is_kernel_type(implementation):
                owner.kernel = implementation(**attributes)
            else:
                owner.kernel = FunctionKernel(
                    implementation, signature, self.overload, input_count, attributes
                )
        except Exception as error:
            raise ModelError(f"cannot create {owner.label}: {error}") from error
        owner.node = Node(
            <PyObject*>owner.kernel, <PyObject*>owner.label, owner.inputs.data(), input_count,
            owner.outputs.data(), output_count,
        )
        self.nodes.append(owner)
        return &owner.node


cdef int describe(arguments, int overload, vector[OrtcyArgument]& described) except -1:
    for argument in arguments:
        described.push_back(OrtcyArgument(
            <ONNXTensorElementDataType><int>argument.type_in(overload), FLAGS[argument.kind]
        ))
    return 0


cdef object index_in(const OrtKernelInfo* info, str name):
    cdef int64_t index
    key = (node_attributes.MARK + name).encode()
    cdef OrtStatus* status = ort.KernelInfoGetAttribute_int64(info, key, &index)
    if status == NULL:
        return index
    ort.ReleaseStatus(status)
    return None


cdef OrtStatus* get_node_name(
    const OrtKernelInfo* info, size_t _, char* name, size_t* size
) noexcept nogil:
    return ort.KernelInfo_GetNodeName(info, name, size)


cdef str read_name(const OrtKernelInfo* info, GetName get, size_t index):
    cdef size_t size = 0
    cdef string name
    check(get(info, index, NULL, &size))
    name.resize(size)
    check(get(info, index, &name[0], &size))
    return name.c_str().decode("utf-8", "replace")


cdef list find_ends(
    const OrtKernelInfo* info, GetName get, size_t count, vector[OrtcyArgument]& declared,
    vector[NodeEnd]& ends,
):
    """Fills `ends` with a node's inputs or outputs, and returns their names."""
    cdef size_t i
    names = [read_name(info, get, i) for i in range(count)]
    for i in range(count):
        ends.push_back(NodeEnd(declared[min(i, declared.size() - 1)].type, names[i] != ""))
    return names


cdef OrtStatus* create(
    const OrtcyOpSpec* spec, const OrtcyRuntime* _, const OrtKernelInfo* info, void** node
) noexcept nogil:
    cdef Creation creation = Creation(spec, info, node)
    return call_guarded(create_node, &creation)


cdef struct Creation:
    const OrtcyOpSpec* spec
    const OrtKernelInfo* info
    void** node


cdef OrtStatus* create_node(void* argument) noexcept nogil:
    cdef Creation* creation = <Creation*>argument
    with gil:
        try:
            creation.node[0] = (<Overload>creation.spec.user_data).new_node(creation.info)
            return NULL
        except BaseException as error:
            return status_from(error)


cdef void destroy(void* _) noexcept nogil:
    pass  # its Overload frees the node, so that releasing a session never needs the GIL


cdef int view_strings(Context* context, const OrtValue* value, Tensor* tensor) except -1 nogil:
    cdef size_t i, length, count = tensor.size
    check(ort.GetStringTensorDataLength(value, &length))
    cdef char* content = <char*>scratch(context, length)
    cdef size_t* offsets = <size_t*>scratch(context, (count + 1) * sizeof(size_t))
    cdef Text* texts = <Text*>scratch(context, count * sizeof(Text))
    check(ort.GetStringTensorContent(value, content, length, offsets, count))
    offsets[count] = length
    for i in range(count):
        texts[i] = Text(content + offsets[i], offsets[i + 1] - offsets[i])
    tensor.data = texts
    return 0


cdef int read_shape(
    Context* context, const OrtTensorTypeAndShapeInfo* info, Tensor* tensor
) except -1 nogil:
    check(ort.GetDimensionsCount(info, &tensor.rank))
    cdef int64_t* shape = <int64_t*>scratch(context, tensor.rank * sizeof(int64_t))
    tensor.shape = shape
    return check(ort.GetDimensions(info, shape, tensor.rank))


cdef int view_input(Computation* call, size_t index) except -1 nogil:
    cdef Context* context = <Context*>call
    cdef Tensor* tensor = &call.inputs[index]
    cdef const OrtValue* value
    cdef OrtTensorTypeAndShapeInfo* info
    check(ort.KernelContext_GetInput(call.handle, index, &value))
    check(ort.GetTensorTypeAndShape(value, &info))
    cdef int outcome = (<UncheckedRead>read_shape)(context, info, tensor)
    ort.ReleaseTensorTypeAndShapeInfo(info)
    if outcome == -1:
        return -1

    cdef size_t axis
    tensor.type, tensor.size = call.node.inputs[index].type, 1
    for axis in range(tensor.rank):
        tensor.size *= tensor.shape[axis]
    if tensor.size == 0:
        tensor.data = tensor
    elif tensor.type == STRING:
        view_strings(context, value, tensor)
    else:
        check(ort.GetTensorMutableData(<OrtValue*>value, &tensor.data))
    return 0


cdef int refuse_missing_output(size_t index) except -1 with gil:
    raise RuntimeError(f"compute returned without creating output {index}")


cdef int start_call(Computation* call) except -1 nogil:
    cdef const Node* node = call.node
    cdef Context* context = <Context*>call
    cdef size_t i
    call.inputs = <Tensor*>scratch(context, (node.input_count + node.output_count) * sizeof(Tensor))
    call.outputs = call.inputs + node.input_count
    call.output_values = <OrtValue**>scratch(context, node.output_count * sizeof(OrtValue*))
    for i in range(node.output_count):
        call.outputs[i].data = NULL
    for i in range(node.input_count):
        if node.inputs[i].used:
            view_input(call, i)
    return 0


cdef int check_outputs(Computation* call) except -1 nogil:
    cdef size_t i
    for i in range(call.node.output_count):
        if call.node.outputs[i].used and call.outputs[i].data == NULL:
            refuse_missing_output(i)
    return 0


cdef OrtStatus* run_node(void* argument) noexcept nogil:
    cdef Computation* call = <Computation*>argument
    cdef PyObject* kernel = call.node.kernel
    # Passing on a -1 that came without an exception would crash Python 3.12.
    if (
        (<UncheckedStep>start_call)(call) == -1
        or (<UncheckedCompute>(<Kernel>kernel).compute)(kernel, <Context*>call) == -1
        or (<UncheckedStep>check_outputs)(call) == -1
    ):
        return status_of_failure(call.node)
    return NULL


cdef OrtStatus* compute(void* node, OrtKernelContext* handle) noexcept nogil:
    cdef long double[STACK_SCRATCH] stack
    cdef Computation call = Computation(
        <Node*>node, handle, NULL, NULL, NULL, <char*>stack, sizeof(stack), NULL
    )
    cdef OrtStatus* status = call_guarded(run_node, &call)
    cdef void* block
    while call.blocks != NULL:
        block, call.blocks = call.blocks, (<void**>call.blocks)[0]
        free(block)
    return status


def is_kernel_type(implementation):
    return isinstance(implementation, type) and issubclass(implementation, Kernel)


def attach(Domains domains not None, operators, model):
    """Adds `operators` to `domains`, which then owns them, and marks their nodes in `model`."""
    cdef Overload overload
    operators = distinct_operators(operators)
    names = {(op._signature.domain, op._signature.name) for op in operators}
    attributes = node_attributes.index_attributes(model, names)
    for op in operators:
        for index in range(op._signature.overloads):
            overload = Overload(op, index, attributes)
            domains.add(&overload.spec, overload)

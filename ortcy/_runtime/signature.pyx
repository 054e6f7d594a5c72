"""Reads the names, types and metadata of a loaded model."""

from libc.stdint cimport int64_t
from libcpp.vector cimport vector

cimport ortcy.capi as capi
from ortcy._runtime.api cimport allocator, check, ort, take_string

from ortcy.metadata import ModelMetadata, _ValueType

ctypedef capi.OrtStatus* (*TextReader)(
    const capi.OrtModelMetadata*, capi.OrtAllocator*, char**
) noexcept nogil


cdef object tensor_type(str kind, const OrtTypeInfo* info):
    cdef const capi.OrtTensorTypeAndShapeInfo* tensor
    cdef capi.ONNXTensorElementDataType element
    cdef size_t rank
    cdef vector[int64_t] sizes
    cdef vector[const char*] names
    check(ort.CastTypeInfoToTensorInfo(info, &tensor))
    check(ort.GetTensorElementType(tensor, &element))
    check(ort.GetDimensionsCount(tensor, &rank))
    sizes.resize(rank)
    names.resize(rank)
    check(ort.GetDimensions(tensor, sizes.data(), rank))
    check(ort.GetSymbolicDimensions(tensor, names.data(), rank))
    dimensions = []
    for axis in range(rank):
        if sizes[axis] >= 0:
            dimensions.append(sizes[axis])
        elif names[axis] != NULL and names[axis][0] != 0:
            dimensions.append(names[axis].decode("utf-8", "replace"))
        else:
            dimensions.append(None)
    return _ValueType(kind, <int>element, tuple(dimensions))


cdef object take_type(OrtTypeInfo* info):
    cdef capi.ONNXType kind
    cdef capi.ONNXTensorElementDataType key
    cdef const capi.OrtSequenceTypeInfo* sequence
    cdef const capi.OrtMapTypeInfo* mapping
    cdef const capi.OrtOptionalTypeInfo* optional
    cdef OrtTypeInfo* inner
    try:
        check(ort.GetOnnxTypeFromTypeInfo(info, &kind))
        if kind == capi.ONNX_TYPE_TENSOR:
            return tensor_type("tensor", info)
        if kind == capi.ONNX_TYPE_SPARSETENSOR:
            return tensor_type("sparse_tensor", info)
        if kind == capi.ONNX_TYPE_SEQUENCE:
            check(ort.CastTypeInfoToSequenceTypeInfo(info, &sequence))
            check(ort.GetSequenceElementType(sequence, &inner))
            return _ValueType("seq", inner=take_type(inner))
        if kind == capi.ONNX_TYPE_MAP:
            check(ort.CastTypeInfoToMapTypeInfo(info, &mapping))
            check(ort.GetMapKeyType(mapping, &key))
            check(ort.GetMapValueType(mapping, &inner))
            return _ValueType("map", <int>key, inner=take_type(inner))
        if kind == capi.ONNX_TYPE_OPTIONAL:
            check(ort.CastTypeInfoToOptionalTypeInfo(info, &optional))
            check(ort.GetOptionalContainedTypeInfo(optional, &inner))
            return _ValueType("optional", inner=take_type(inner))
        return _ValueType("opaque")
    finally:
        ort.ReleaseTypeInfo(info)


cdef list read_side(OrtSession* session, Role role):
    cdef size_t count, index
    cdef char* name
    cdef OrtTypeInfo* info
    get_count, get_name = ort.SessionGetInputCount, ort.SessionGetInputName
    get_type = ort.SessionGetInputTypeInfo
    if role == OUTPUTS:
        get_count, get_name = ort.SessionGetOutputCount, ort.SessionGetOutputName
        get_type = ort.SessionGetOutputTypeInfo
    elif role == INITIALIZERS:
        get_count = ort.SessionGetOverridableInitializerCount
        get_name = ort.SessionGetOverridableInitializerName
        get_type = ort.SessionGetOverridableInitializerTypeInfo
    check(get_count(session, &count))
    pairs = []
    for index in range(count):
        check(get_name(session, index, allocator, &name))
        text = take_string(name)
        check(get_type(session, index, &info))
        pairs.append((text, take_type(info)))
    return pairs


cdef str read_text(TextReader reader, const capi.OrtModelMetadata* metadata):
    cdef char* text
    check(reader(metadata, allocator, &text))
    return take_string(text)


cdef dict read_custom_entries(const capi.OrtModelMetadata* metadata):
    cdef char** keys
    cdef char* text
    cdef int64_t count, index
    check(ort.ModelMetadataGetCustomMetadataMapKeys(metadata, allocator, &keys, &count))
    entries = {}
    for index in range(count):
        check(ort.ModelMetadataLookupCustomMetadataMap(metadata, allocator, keys[index], &text))
        entries[take_string(keys[index])] = "" if text == NULL else take_string(text)
    if count:
        allocator.Free(allocator, keys)
    return entries


cdef object read_metadata(OrtSession* session):
    cdef capi.OrtModelMetadata* metadata
    cdef int64_t version
    check(ort.SessionGetModelMetadata(session, &metadata))
    try:
        check(ort.ModelMetadataGetVersion(metadata, &version))
        return ModelMetadata(
            producer_name=read_text(ort.ModelMetadataGetProducerName, metadata),
            graph_name=read_text(ort.ModelMetadataGetGraphName, metadata),
            graph_description=read_text(ort.ModelMetadataGetGraphDescription, metadata),
            domain=read_text(ort.ModelMetadataGetDomain, metadata),
            description=read_text(ort.ModelMetadataGetDescription, metadata),
            version=version,
            custom_metadata_map=read_custom_entries(metadata),
        )
    finally:
        ort.ReleaseModelMetadata(metadata)

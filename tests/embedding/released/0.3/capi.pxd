# onnxruntime's C API at version 16, as include/ortcy/ort_abi.h declares it.
# A module that cimports this file compiles with `-I` and `ortcy.get_include()`.

from libc.stdint cimport int64_t, uint32_t, uint64_t


cdef extern from "ortcy/ort_abi.h" nogil:
    enum:
        ORTCY_API_VERSION

    ctypedef char ORTCHAR_T  # a character of a path, which is a wchar_t on Windows

    ctypedef enum ONNXTensorElementDataType:
        ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED
        ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT
        ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8
        ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8
        ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16
        ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16
        ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32
        ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64
        ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING
        ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL
        ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16
        ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE
        ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32
        ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64
        ONNX_TENSOR_ELEMENT_DATA_TYPE_COMPLEX64
        ONNX_TENSOR_ELEMENT_DATA_TYPE_COMPLEX128
        ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16
        ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E4M3FN
        ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E4M3FNUZ
        ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E5M2
        ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E5M2FNUZ

    ctypedef enum ONNXType:
        ONNX_TYPE_UNKNOWN
        ONNX_TYPE_TENSOR
        ONNX_TYPE_SEQUENCE
        ONNX_TYPE_MAP
        ONNX_TYPE_OPAQUE
        ONNX_TYPE_SPARSETENSOR
        ONNX_TYPE_OPTIONAL

    ctypedef enum OrtSparseFormat:
        ORT_SPARSE_UNDEFINED
        ORT_SPARSE_COO
        ORT_SPARSE_CSRC
        ORT_SPARSE_BLOCK_SPARSE

    ctypedef enum OrtSparseIndicesFormat:
        ORT_SPARSE_COO_INDICES
        ORT_SPARSE_CSR_INNER_INDICES
        ORT_SPARSE_CSR_OUTER_INDICES
        ORT_SPARSE_BLOCK_SPARSE_INDICES

    ctypedef enum OrtLoggingLevel:
        ORT_LOGGING_LEVEL_VERBOSE
        ORT_LOGGING_LEVEL_INFO
        ORT_LOGGING_LEVEL_WARNING
        ORT_LOGGING_LEVEL_ERROR
        ORT_LOGGING_LEVEL_FATAL

    ctypedef enum OrtErrorCode:
        ORT_OK
        ORT_FAIL
        ORT_INVALID_ARGUMENT
        ORT_NO_SUCHFILE
        ORT_NO_MODEL
        ORT_ENGINE_ERROR
        ORT_RUNTIME_EXCEPTION
        ORT_INVALID_PROTOBUF
        ORT_MODEL_LOADED
        ORT_NOT_IMPLEMENTED
        ORT_INVALID_GRAPH
        ORT_EP_FAIL

    ctypedef enum OrtOpAttrType:
        ORT_OP_ATTR_UNDEFINED
        ORT_OP_ATTR_INT
        ORT_OP_ATTR_INTS
        ORT_OP_ATTR_FLOAT
        ORT_OP_ATTR_FLOATS
        ORT_OP_ATTR_STRING
        ORT_OP_ATTR_STRINGS

    ctypedef enum GraphOptimizationLevel:
        ORT_DISABLE_ALL
        ORT_ENABLE_BASIC
        ORT_ENABLE_EXTENDED
        ORT_ENABLE_ALL

    ctypedef enum ExecutionMode:
        ORT_SEQUENTIAL
        ORT_PARALLEL

    ctypedef enum OrtLanguageProjection:
        ORT_PROJECTION_C
        ORT_PROJECTION_CPLUSPLUS
        ORT_PROJECTION_CSHARP
        ORT_PROJECTION_PYTHON
        ORT_PROJECTION_JAVA
        ORT_PROJECTION_WINML
        ORT_PROJECTION_NODEJS

    ctypedef enum OrtAllocatorType:
        OrtInvalidAllocator
        OrtDeviceAllocator
        OrtArenaAllocator

    ctypedef enum OrtMemType:
        OrtMemTypeCPUInput
        OrtMemTypeCPUOutput
        OrtMemTypeDefault

    ctypedef enum OrtMemoryInfoDeviceType:
        OrtMemoryInfoDeviceType_CPU
        OrtMemoryInfoDeviceType_GPU
        OrtMemoryInfoDeviceType_FPGA

    ctypedef enum OrtCustomOpInputOutputCharacteristic:
        INPUT_OUTPUT_REQUIRED
        INPUT_OUTPUT_OPTIONAL
        INPUT_OUTPUT_VARIADIC

    ctypedef struct OrtAllocator
    ctypedef struct OrtApi
    ctypedef struct OrtApiBase
    ctypedef struct OrtArenaCfg
    ctypedef struct OrtCANNProviderOptions
    ctypedef struct OrtCUDAProviderOptions
    ctypedef struct OrtCUDAProviderOptionsV2
    ctypedef struct OrtCustomHandleType
    ctypedef struct OrtCustomOp
    ctypedef struct OrtCustomOpDomain
    ctypedef struct OrtDnnlProviderOptions
    ctypedef struct OrtEnv
    ctypedef struct OrtIoBinding
    ctypedef struct OrtKernelContext
    ctypedef struct OrtKernelInfo
    ctypedef struct OrtLogger
    ctypedef struct OrtMIGraphXProviderOptions
    ctypedef struct OrtMapTypeInfo
    ctypedef struct OrtMemoryInfo
    ctypedef struct OrtModelMetadata
    ctypedef struct OrtOp
    ctypedef struct OrtOpAttr
    ctypedef struct OrtOpenVINOProviderOptions
    ctypedef struct OrtOptionalTypeInfo
    ctypedef struct OrtPrepackedWeightsContainer
    ctypedef struct OrtROCMProviderOptions
    ctypedef struct OrtRunOptions
    ctypedef struct OrtSequenceTypeInfo
    ctypedef struct OrtSession
    ctypedef struct OrtSessionOptions
    ctypedef struct OrtStatus
    ctypedef struct OrtTensorRTProviderOptions
    ctypedef struct OrtTensorRTProviderOptionsV2
    ctypedef struct OrtTensorTypeAndShapeInfo
    ctypedef struct OrtThreadingOptions
    ctypedef struct OrtTrainingApi
    ctypedef struct OrtTypeInfo
    ctypedef struct OrtValue

    ctypedef void (*OrtLoggingFunction)(
        void*, OrtLoggingLevel, const char*, const char*, const char*, const char*
    ) noexcept nogil
    ctypedef void (*OrtThreadWorkerFn)(void*) noexcept nogil
    ctypedef const OrtCustomHandleType* (*OrtCustomCreateThreadFn)(
        void*, OrtThreadWorkerFn, void*
    ) noexcept nogil
    ctypedef void (*OrtCustomJoinThreadFn)(const OrtCustomHandleType*) noexcept nogil
    ctypedef void (*RunAsyncCallbackFn)(void*, OrtValue**, size_t, OrtStatus*) noexcept nogil

    ctypedef struct OrtApiBase:
        const OrtApi* (*GetApi)(uint32_t) nogil
        const char* (*GetVersionString)() nogil

    ctypedef struct OrtAllocator:
        uint32_t version
        void* (*Alloc)(OrtAllocator*, size_t) nogil
        void (*Free)(OrtAllocator*, void*) nogil
        const OrtMemoryInfo* (*Info)(const OrtAllocator*) nogil

    ctypedef struct OrtCustomOp:
        uint32_t version
        void* (*CreateKernel)(const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*) nogil
        const char* (*GetName)(const OrtCustomOp*) nogil
        const char* (*GetExecutionProviderType)(const OrtCustomOp*) nogil
        ONNXTensorElementDataType (*GetInputType)(const OrtCustomOp*, size_t) nogil
        size_t (*GetInputTypeCount)(const OrtCustomOp*) nogil
        ONNXTensorElementDataType (*GetOutputType)(const OrtCustomOp*, size_t) nogil
        size_t (*GetOutputTypeCount)(const OrtCustomOp*) nogil
        void (*KernelCompute)(void*, OrtKernelContext*) nogil
        void (*KernelDestroy)(void*) nogil
        OrtCustomOpInputOutputCharacteristic (*GetInputCharacteristic)(
            const OrtCustomOp*, size_t
        ) nogil
        OrtCustomOpInputOutputCharacteristic (*GetOutputCharacteristic)(
            const OrtCustomOp*, size_t
        ) nogil
        OrtMemType (*GetInputMemoryType)(const OrtCustomOp*, size_t) nogil
        int (*GetVariadicInputMinArity)(const OrtCustomOp*) nogil
        int (*GetVariadicInputHomogeneity)(const OrtCustomOp*) nogil
        int (*GetVariadicOutputMinArity)(const OrtCustomOp*) nogil
        int (*GetVariadicOutputHomogeneity)(const OrtCustomOp*) nogil
        OrtStatus* (*CreateKernelV2)(
            const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*, void**
        ) nogil
        OrtStatus* (*KernelComputeV2)(void*, OrtKernelContext*) nogil

    ctypedef struct OrtApi:
        OrtStatus* (*CreateStatus)(OrtErrorCode, const char*) nogil
        OrtErrorCode (*GetErrorCode)(const OrtStatus*) nogil
        const char* (*GetErrorMessage)(const OrtStatus*) nogil
        OrtStatus* (*CreateEnv)(OrtLoggingLevel, const char*, OrtEnv**) nogil
        OrtStatus* (*CreateEnvWithCustomLogger)(
            OrtLoggingFunction, void*, OrtLoggingLevel, const char*, OrtEnv**
        ) nogil
        OrtStatus* (*EnableTelemetryEvents)(const OrtEnv*) nogil
        OrtStatus* (*DisableTelemetryEvents)(const OrtEnv*) nogil
        OrtStatus* (*CreateSession)(
            const OrtEnv*, const ORTCHAR_T*, const OrtSessionOptions*, OrtSession**
        ) nogil
        OrtStatus* (*CreateSessionFromArray)(
            const OrtEnv*, const void*, size_t, const OrtSessionOptions*, OrtSession**
        ) nogil
        OrtStatus* (*Run)(
            OrtSession*, const OrtRunOptions*, const char* const*, const OrtValue* const*, size_t,
            const char* const*, size_t, OrtValue**
        ) nogil
        OrtStatus* (*CreateSessionOptions)(OrtSessionOptions**) nogil
        OrtStatus* (*SetOptimizedModelFilePath)(OrtSessionOptions*, const ORTCHAR_T*) nogil
        OrtStatus* (*CloneSessionOptions)(const OrtSessionOptions*, OrtSessionOptions**) nogil
        OrtStatus* (*SetSessionExecutionMode)(OrtSessionOptions*, ExecutionMode) nogil
        OrtStatus* (*EnableProfiling)(OrtSessionOptions*, const ORTCHAR_T*) nogil
        OrtStatus* (*DisableProfiling)(OrtSessionOptions*) nogil
        OrtStatus* (*EnableMemPattern)(OrtSessionOptions*) nogil
        OrtStatus* (*DisableMemPattern)(OrtSessionOptions*) nogil
        OrtStatus* (*EnableCpuMemArena)(OrtSessionOptions*) nogil
        OrtStatus* (*DisableCpuMemArena)(OrtSessionOptions*) nogil
        OrtStatus* (*SetSessionLogId)(OrtSessionOptions*, const char*) nogil
        OrtStatus* (*SetSessionLogVerbosityLevel)(OrtSessionOptions*, int) nogil
        OrtStatus* (*SetSessionLogSeverityLevel)(OrtSessionOptions*, int) nogil
        OrtStatus* (*SetSessionGraphOptimizationLevel)(
            OrtSessionOptions*, GraphOptimizationLevel
        ) nogil
        OrtStatus* (*SetIntraOpNumThreads)(OrtSessionOptions*, int) nogil
        OrtStatus* (*SetInterOpNumThreads)(OrtSessionOptions*, int) nogil
        OrtStatus* (*CreateCustomOpDomain)(const char*, OrtCustomOpDomain**) nogil
        OrtStatus* (*CustomOpDomain_Add)(OrtCustomOpDomain*, const OrtCustomOp*) nogil
        OrtStatus* (*AddCustomOpDomain)(OrtSessionOptions*, OrtCustomOpDomain*) nogil
        OrtStatus* (*RegisterCustomOpsLibrary)(OrtSessionOptions*, const char*, void**) nogil
        OrtStatus* (*SessionGetInputCount)(const OrtSession*, size_t*) nogil
        OrtStatus* (*SessionGetOutputCount)(const OrtSession*, size_t*) nogil
        OrtStatus* (*SessionGetOverridableInitializerCount)(const OrtSession*, size_t*) nogil
        OrtStatus* (*SessionGetInputTypeInfo)(const OrtSession*, size_t, OrtTypeInfo**) nogil
        OrtStatus* (*SessionGetOutputTypeInfo)(const OrtSession*, size_t, OrtTypeInfo**) nogil
        OrtStatus* (*SessionGetOverridableInitializerTypeInfo)(
            const OrtSession*, size_t, OrtTypeInfo**
        ) nogil
        OrtStatus* (*SessionGetInputName)(const OrtSession*, size_t, OrtAllocator*, char**) nogil
        OrtStatus* (*SessionGetOutputName)(const OrtSession*, size_t, OrtAllocator*, char**) nogil
        OrtStatus* (*SessionGetOverridableInitializerName)(
            const OrtSession*, size_t, OrtAllocator*, char**
        ) nogil
        OrtStatus* (*CreateRunOptions)(OrtRunOptions**) nogil
        OrtStatus* (*RunOptionsSetRunLogVerbosityLevel)(OrtRunOptions*, int) nogil
        OrtStatus* (*RunOptionsSetRunLogSeverityLevel)(OrtRunOptions*, int) nogil
        OrtStatus* (*RunOptionsSetRunTag)(OrtRunOptions*, const char*) nogil
        OrtStatus* (*RunOptionsGetRunLogVerbosityLevel)(const OrtRunOptions*, int*) nogil
        OrtStatus* (*RunOptionsGetRunLogSeverityLevel)(const OrtRunOptions*, int*) nogil
        OrtStatus* (*RunOptionsGetRunTag)(const OrtRunOptions*, const char**) nogil
        OrtStatus* (*RunOptionsSetTerminate)(OrtRunOptions*) nogil
        OrtStatus* (*RunOptionsUnsetTerminate)(OrtRunOptions*) nogil
        OrtStatus* (*CreateTensorAsOrtValue)(
            OrtAllocator*, const int64_t*, size_t, ONNXTensorElementDataType, OrtValue**
        ) nogil
        OrtStatus* (*CreateTensorWithDataAsOrtValue)(
            const OrtMemoryInfo*, void*, size_t, const int64_t*, size_t, ONNXTensorElementDataType,
            OrtValue**
        ) nogil
        OrtStatus* (*IsTensor)(const OrtValue*, int*) nogil
        OrtStatus* (*GetTensorMutableData)(OrtValue*, void**) nogil
        OrtStatus* (*FillStringTensor)(OrtValue*, const char* const*, size_t) nogil
        OrtStatus* (*GetStringTensorDataLength)(const OrtValue*, size_t*) nogil
        OrtStatus* (*GetStringTensorContent)(const OrtValue*, void*, size_t, size_t*, size_t) nogil
        OrtStatus* (*CastTypeInfoToTensorInfo)(
            const OrtTypeInfo*, const OrtTensorTypeAndShapeInfo**
        ) nogil
        OrtStatus* (*GetOnnxTypeFromTypeInfo)(const OrtTypeInfo*, ONNXType*) nogil
        OrtStatus* (*CreateTensorTypeAndShapeInfo)(OrtTensorTypeAndShapeInfo**) nogil
        OrtStatus* (*SetTensorElementType)(
            OrtTensorTypeAndShapeInfo*, ONNXTensorElementDataType
        ) nogil
        OrtStatus* (*SetDimensions)(OrtTensorTypeAndShapeInfo*, const int64_t*, size_t) nogil
        OrtStatus* (*GetTensorElementType)(
            const OrtTensorTypeAndShapeInfo*, ONNXTensorElementDataType*
        ) nogil
        OrtStatus* (*GetDimensionsCount)(const OrtTensorTypeAndShapeInfo*, size_t*) nogil
        OrtStatus* (*GetDimensions)(const OrtTensorTypeAndShapeInfo*, int64_t*, size_t) nogil
        OrtStatus* (*GetSymbolicDimensions)(
            const OrtTensorTypeAndShapeInfo*, const char**, size_t
        ) nogil
        OrtStatus* (*GetTensorShapeElementCount)(const OrtTensorTypeAndShapeInfo*, size_t*) nogil
        OrtStatus* (*GetTensorTypeAndShape)(const OrtValue*, OrtTensorTypeAndShapeInfo**) nogil
        OrtStatus* (*GetTypeInfo)(const OrtValue*, OrtTypeInfo**) nogil
        OrtStatus* (*GetValueType)(const OrtValue*, ONNXType*) nogil
        OrtStatus* (*CreateMemoryInfo)(
            const char*, OrtAllocatorType, int, OrtMemType, OrtMemoryInfo**
        ) nogil
        OrtStatus* (*CreateCpuMemoryInfo)(OrtAllocatorType, OrtMemType, OrtMemoryInfo**) nogil
        OrtStatus* (*CompareMemoryInfo)(const OrtMemoryInfo*, const OrtMemoryInfo*, int*) nogil
        OrtStatus* (*MemoryInfoGetName)(const OrtMemoryInfo*, const char**) nogil
        OrtStatus* (*MemoryInfoGetId)(const OrtMemoryInfo*, int*) nogil
        OrtStatus* (*MemoryInfoGetMemType)(const OrtMemoryInfo*, OrtMemType*) nogil
        OrtStatus* (*MemoryInfoGetType)(const OrtMemoryInfo*, OrtAllocatorType*) nogil
        OrtStatus* (*AllocatorAlloc)(OrtAllocator*, size_t, void**) nogil
        OrtStatus* (*AllocatorFree)(OrtAllocator*, void*) nogil
        OrtStatus* (*AllocatorGetInfo)(const OrtAllocator*, const OrtMemoryInfo**) nogil
        OrtStatus* (*GetAllocatorWithDefaultOptions)(OrtAllocator**) nogil
        OrtStatus* (*AddFreeDimensionOverride)(OrtSessionOptions*, const char*, int64_t) nogil
        OrtStatus* (*GetValue)(const OrtValue*, int, OrtAllocator*, OrtValue**) nogil
        OrtStatus* (*GetValueCount)(const OrtValue*, size_t*) nogil
        OrtStatus* (*CreateValue)(const OrtValue* const*, size_t, ONNXType, OrtValue**) nogil
        OrtStatus* (*CreateOpaqueValue)(
            const char*, const char*, const void*, size_t, OrtValue**
        ) nogil
        OrtStatus* (*GetOpaqueValue)(const char*, const char*, const OrtValue*, void*, size_t) nogil
        OrtStatus* (*KernelInfoGetAttribute_float)(const OrtKernelInfo*, const char*, float*) nogil
        OrtStatus* (*KernelInfoGetAttribute_int64)(
            const OrtKernelInfo*, const char*, int64_t*
        ) nogil
        OrtStatus* (*KernelInfoGetAttribute_string)(
            const OrtKernelInfo*, const char*, char*, size_t*
        ) nogil
        OrtStatus* (*KernelContext_GetInputCount)(const OrtKernelContext*, size_t*) nogil
        OrtStatus* (*KernelContext_GetOutputCount)(const OrtKernelContext*, size_t*) nogil
        OrtStatus* (*KernelContext_GetInput)(
            const OrtKernelContext*, size_t, const OrtValue**
        ) nogil
        OrtStatus* (*KernelContext_GetOutput)(
            OrtKernelContext*, size_t, const int64_t*, size_t, OrtValue**
        ) nogil
        void (*ReleaseEnv)(OrtEnv*) nogil
        void (*ReleaseStatus)(OrtStatus*) nogil
        void (*ReleaseMemoryInfo)(OrtMemoryInfo*) nogil
        void (*ReleaseSession)(OrtSession*) nogil
        void (*ReleaseValue)(OrtValue*) nogil
        void (*ReleaseRunOptions)(OrtRunOptions*) nogil
        void (*ReleaseTypeInfo)(OrtTypeInfo*) nogil
        void (*ReleaseTensorTypeAndShapeInfo)(OrtTensorTypeAndShapeInfo*) nogil
        void (*ReleaseSessionOptions)(OrtSessionOptions*) nogil
        void (*ReleaseCustomOpDomain)(OrtCustomOpDomain*) nogil
        OrtStatus* (*GetDenotationFromTypeInfo)(const OrtTypeInfo*, const char**, size_t*) nogil
        OrtStatus* (*CastTypeInfoToMapTypeInfo)(const OrtTypeInfo*, const OrtMapTypeInfo**) nogil
        OrtStatus* (*CastTypeInfoToSequenceTypeInfo)(
            const OrtTypeInfo*, const OrtSequenceTypeInfo**
        ) nogil
        OrtStatus* (*GetMapKeyType)(const OrtMapTypeInfo*, ONNXTensorElementDataType*) nogil
        OrtStatus* (*GetMapValueType)(const OrtMapTypeInfo*, OrtTypeInfo**) nogil
        OrtStatus* (*GetSequenceElementType)(const OrtSequenceTypeInfo*, OrtTypeInfo**) nogil
        void (*ReleaseMapTypeInfo)(OrtMapTypeInfo*) nogil
        void (*ReleaseSequenceTypeInfo)(OrtSequenceTypeInfo*) nogil
        OrtStatus* (*SessionEndProfiling)(OrtSession*, OrtAllocator*, char**) nogil
        OrtStatus* (*SessionGetModelMetadata)(const OrtSession*, OrtModelMetadata**) nogil
        OrtStatus* (*ModelMetadataGetProducerName)(
            const OrtModelMetadata*, OrtAllocator*, char**
        ) nogil
        OrtStatus* (*ModelMetadataGetGraphName)(
            const OrtModelMetadata*, OrtAllocator*, char**
        ) nogil
        OrtStatus* (*ModelMetadataGetDomain)(const OrtModelMetadata*, OrtAllocator*, char**) nogil
        OrtStatus* (*ModelMetadataGetDescription)(
            const OrtModelMetadata*, OrtAllocator*, char**
        ) nogil
        OrtStatus* (*ModelMetadataLookupCustomMetadataMap)(
            const OrtModelMetadata*, OrtAllocator*, const char*, char**
        ) nogil
        OrtStatus* (*ModelMetadataGetVersion)(const OrtModelMetadata*, int64_t*) nogil
        void (*ReleaseModelMetadata)(OrtModelMetadata*) nogil
        OrtStatus* (*CreateEnvWithGlobalThreadPools)(
            OrtLoggingLevel, const char*, const OrtThreadingOptions*, OrtEnv**
        ) nogil
        OrtStatus* (*DisablePerSessionThreads)(OrtSessionOptions*) nogil
        OrtStatus* (*CreateThreadingOptions)(OrtThreadingOptions**) nogil
        void (*ReleaseThreadingOptions)(OrtThreadingOptions*) nogil
        OrtStatus* (*ModelMetadataGetCustomMetadataMapKeys)(
            const OrtModelMetadata*, OrtAllocator*, char***, int64_t*
        ) nogil
        OrtStatus* (*AddFreeDimensionOverrideByName)(OrtSessionOptions*, const char*, int64_t) nogil
        OrtStatus* (*GetAvailableProviders)(char***, int*) nogil
        OrtStatus* (*ReleaseAvailableProviders)(char**, int) nogil
        OrtStatus* (*GetStringTensorElementLength)(const OrtValue*, size_t, size_t*) nogil
        OrtStatus* (*GetStringTensorElement)(const OrtValue*, size_t, size_t, void*) nogil
        OrtStatus* (*FillStringTensorElement)(OrtValue*, const char*, size_t) nogil
        OrtStatus* (*AddSessionConfigEntry)(OrtSessionOptions*, const char*, const char*) nogil
        OrtStatus* (*CreateAllocator)(const OrtSession*, const OrtMemoryInfo*, OrtAllocator**) nogil
        void (*ReleaseAllocator)(OrtAllocator*) nogil
        OrtStatus* (*RunWithBinding)(OrtSession*, const OrtRunOptions*, const OrtIoBinding*) nogil
        OrtStatus* (*CreateIoBinding)(OrtSession*, OrtIoBinding**) nogil
        void (*ReleaseIoBinding)(OrtIoBinding*) nogil
        OrtStatus* (*BindInput)(OrtIoBinding*, const char*, const OrtValue*) nogil
        OrtStatus* (*BindOutput)(OrtIoBinding*, const char*, const OrtValue*) nogil
        OrtStatus* (*BindOutputToDevice)(OrtIoBinding*, const char*, const OrtMemoryInfo*) nogil
        OrtStatus* (*GetBoundOutputNames)(
            const OrtIoBinding*, OrtAllocator*, char**, size_t**, size_t*
        ) nogil
        OrtStatus* (*GetBoundOutputValues)(
            const OrtIoBinding*, OrtAllocator*, OrtValue***, size_t*
        ) nogil
        void (*ClearBoundInputs)(OrtIoBinding*) nogil
        void (*ClearBoundOutputs)(OrtIoBinding*) nogil
        OrtStatus* (*TensorAt)(OrtValue*, const int64_t*, size_t, void**) nogil
        OrtStatus* (*CreateAndRegisterAllocator)(
            OrtEnv*, const OrtMemoryInfo*, const OrtArenaCfg*
        ) nogil
        OrtStatus* (*SetLanguageProjection)(const OrtEnv*, OrtLanguageProjection) nogil
        OrtStatus* (*SessionGetProfilingStartTimeNs)(const OrtSession*, uint64_t*) nogil
        OrtStatus* (*SetGlobalIntraOpNumThreads)(OrtThreadingOptions*, int) nogil
        OrtStatus* (*SetGlobalInterOpNumThreads)(OrtThreadingOptions*, int) nogil
        OrtStatus* (*SetGlobalSpinControl)(OrtThreadingOptions*, int) nogil
        OrtStatus* (*AddInitializer)(OrtSessionOptions*, const char*, const OrtValue*) nogil
        OrtStatus* (*CreateEnvWithCustomLoggerAndGlobalThreadPools)(
            OrtLoggingFunction, void*, OrtLoggingLevel, const char*, const OrtThreadingOptions*,
            OrtEnv**
        ) nogil
        OrtStatus* (*SessionOptionsAppendExecutionProvider_CUDA)(
            OrtSessionOptions*, const OrtCUDAProviderOptions*
        ) nogil
        OrtStatus* (*SessionOptionsAppendExecutionProvider_ROCM)(
            OrtSessionOptions*, const OrtROCMProviderOptions*
        ) nogil
        OrtStatus* (*SessionOptionsAppendExecutionProvider_OpenVINO)(
            OrtSessionOptions*, const OrtOpenVINOProviderOptions*
        ) nogil
        OrtStatus* (*SetGlobalDenormalAsZero)(OrtThreadingOptions*) nogil
        OrtStatus* (*CreateArenaCfg)(size_t, int, int, int, OrtArenaCfg**) nogil
        void (*ReleaseArenaCfg)(OrtArenaCfg*) nogil
        OrtStatus* (*ModelMetadataGetGraphDescription)(
            const OrtModelMetadata*, OrtAllocator*, char**
        ) nogil
        OrtStatus* (*SessionOptionsAppendExecutionProvider_TensorRT)(
            OrtSessionOptions*, const OrtTensorRTProviderOptions*
        ) nogil
        OrtStatus* (*SetCurrentGpuDeviceId)(int) nogil
        OrtStatus* (*GetCurrentGpuDeviceId)(int*) nogil
        OrtStatus* (*KernelInfoGetAttributeArray_float)(
            const OrtKernelInfo*, const char*, float*, size_t*
        ) nogil
        OrtStatus* (*KernelInfoGetAttributeArray_int64)(
            const OrtKernelInfo*, const char*, int64_t*, size_t*
        ) nogil
        OrtStatus* (*CreateArenaCfgV2)(
            const char* const*, const size_t*, size_t, OrtArenaCfg**
        ) nogil
        OrtStatus* (*AddRunConfigEntry)(OrtRunOptions*, const char*, const char*) nogil
        OrtStatus* (*CreatePrepackedWeightsContainer)(OrtPrepackedWeightsContainer**) nogil
        void (*ReleasePrepackedWeightsContainer)(OrtPrepackedWeightsContainer*) nogil
        OrtStatus* (*CreateSessionWithPrepackedWeightsContainer)(
            const OrtEnv*, const ORTCHAR_T*, const OrtSessionOptions*,
            OrtPrepackedWeightsContainer*, OrtSession**
        ) nogil
        OrtStatus* (*CreateSessionFromArrayWithPrepackedWeightsContainer)(
            const OrtEnv*, const void*, size_t, const OrtSessionOptions*,
            OrtPrepackedWeightsContainer*, OrtSession**
        ) nogil
        OrtStatus* (*SessionOptionsAppendExecutionProvider_TensorRT_V2)(
            OrtSessionOptions*, const OrtTensorRTProviderOptionsV2*
        ) nogil
        OrtStatus* (*CreateTensorRTProviderOptions)(OrtTensorRTProviderOptionsV2**) nogil
        OrtStatus* (*UpdateTensorRTProviderOptions)(
            OrtTensorRTProviderOptionsV2*, const char* const*, const char* const*, size_t
        ) nogil
        OrtStatus* (*GetTensorRTProviderOptionsAsString)(
            const OrtTensorRTProviderOptionsV2*, OrtAllocator*, char**
        ) nogil
        void (*ReleaseTensorRTProviderOptions)(OrtTensorRTProviderOptionsV2*) nogil
        OrtStatus* (*EnableOrtCustomOps)(OrtSessionOptions*) nogil
        OrtStatus* (*RegisterAllocator)(OrtEnv*, OrtAllocator*) nogil
        OrtStatus* (*UnregisterAllocator)(OrtEnv*, const OrtMemoryInfo*) nogil
        OrtStatus* (*IsSparseTensor)(const OrtValue*, int*) nogil
        OrtStatus* (*CreateSparseTensorAsOrtValue)(
            OrtAllocator*, const int64_t*, size_t, ONNXTensorElementDataType, OrtValue**
        ) nogil
        OrtStatus* (*FillSparseTensorCoo)(
            OrtValue*, const OrtMemoryInfo*, const int64_t*, size_t, const void*, const int64_t*,
            size_t
        ) nogil
        OrtStatus* (*FillSparseTensorCsr)(
            OrtValue*, const OrtMemoryInfo*, const int64_t*, size_t, const void*, const int64_t*,
            size_t, const int64_t*, size_t
        ) nogil
        OrtStatus* (*FillSparseTensorBlockSparse)(
            OrtValue*, const OrtMemoryInfo*, const int64_t*, size_t, const void*, const int64_t*,
            size_t, const int*
        ) nogil
        OrtStatus* (*CreateSparseTensorWithValuesAsOrtValue)(
            const OrtMemoryInfo*, void*, const int64_t*, size_t, const int64_t*, size_t,
            ONNXTensorElementDataType, OrtValue**
        ) nogil
        OrtStatus* (*UseCooIndices)(OrtValue*, int64_t*, size_t) nogil
        OrtStatus* (*UseCsrIndices)(OrtValue*, int64_t*, size_t, int64_t*, size_t) nogil
        OrtStatus* (*UseBlockSparseIndices)(OrtValue*, const int64_t*, size_t, int*) nogil
        OrtStatus* (*GetSparseTensorFormat)(const OrtValue*, OrtSparseFormat*) nogil
        OrtStatus* (*GetSparseTensorValuesTypeAndShape)(
            const OrtValue*, OrtTensorTypeAndShapeInfo**
        ) nogil
        OrtStatus* (*GetSparseTensorValues)(const OrtValue*, const void**) nogil
        OrtStatus* (*GetSparseTensorIndicesTypeShape)(
            const OrtValue*, OrtSparseIndicesFormat, OrtTensorTypeAndShapeInfo**
        ) nogil
        OrtStatus* (*GetSparseTensorIndices)(
            const OrtValue*, OrtSparseIndicesFormat, size_t*, const void**
        ) nogil
        OrtStatus* (*HasValue)(const OrtValue*, int*) nogil
        OrtStatus* (*KernelContext_GetGPUComputeStream)(const OrtKernelContext*, void**) nogil
        OrtStatus* (*GetTensorMemoryInfo)(const OrtValue*, const OrtMemoryInfo**) nogil
        OrtStatus* (*GetExecutionProviderApi)(const char*, uint32_t, const void**) nogil
        OrtStatus* (*SessionOptionsSetCustomCreateThreadFn)(
            OrtSessionOptions*, OrtCustomCreateThreadFn
        ) nogil
        OrtStatus* (*SessionOptionsSetCustomThreadCreationOptions)(OrtSessionOptions*, void*) nogil
        OrtStatus* (*SessionOptionsSetCustomJoinThreadFn)(
            OrtSessionOptions*, OrtCustomJoinThreadFn
        ) nogil
        OrtStatus* (*SetGlobalCustomCreateThreadFn)(
            OrtThreadingOptions*, OrtCustomCreateThreadFn
        ) nogil
        OrtStatus* (*SetGlobalCustomThreadCreationOptions)(OrtThreadingOptions*, void*) nogil
        OrtStatus* (*SetGlobalCustomJoinThreadFn)(OrtThreadingOptions*, OrtCustomJoinThreadFn) nogil
        OrtStatus* (*SynchronizeBoundInputs)(OrtIoBinding*) nogil
        OrtStatus* (*SynchronizeBoundOutputs)(OrtIoBinding*) nogil
        OrtStatus* (*SessionOptionsAppendExecutionProvider_CUDA_V2)(
            OrtSessionOptions*, const OrtCUDAProviderOptionsV2*
        ) nogil
        OrtStatus* (*CreateCUDAProviderOptions)(OrtCUDAProviderOptionsV2**) nogil
        OrtStatus* (*UpdateCUDAProviderOptions)(
            OrtCUDAProviderOptionsV2*, const char* const*, const char* const*, size_t
        ) nogil
        OrtStatus* (*GetCUDAProviderOptionsAsString)(
            const OrtCUDAProviderOptionsV2*, OrtAllocator*, char**
        ) nogil
        void (*ReleaseCUDAProviderOptions)(OrtCUDAProviderOptionsV2*) nogil
        OrtStatus* (*SessionOptionsAppendExecutionProvider_MIGraphX)(
            OrtSessionOptions*, const OrtMIGraphXProviderOptions*
        ) nogil
        OrtStatus* (*AddExternalInitializers)(
            OrtSessionOptions*, const char* const*, const OrtValue* const*, size_t
        ) nogil
        OrtStatus* (*CreateOpAttr)(const char*, const void*, int, OrtOpAttrType, OrtOpAttr**) nogil
        void (*ReleaseOpAttr)(OrtOpAttr*) nogil
        OrtStatus* (*CreateOp)(
            const OrtKernelInfo*, const char*, const char*, int, const char**,
            const ONNXTensorElementDataType*, int, const OrtOpAttr* const*, int, int, int, OrtOp**
        ) nogil
        OrtStatus* (*InvokeOp)(
            const OrtKernelContext*, const OrtOp*, const OrtValue* const*, int, OrtValue* const*,
            int
        ) nogil
        void (*ReleaseOp)(OrtOp*) nogil
        OrtStatus* (*SessionOptionsAppendExecutionProvider)(
            OrtSessionOptions*, const char*, const char* const*, const char* const*, size_t
        ) nogil
        OrtStatus* (*CopyKernelInfo)(const OrtKernelInfo*, OrtKernelInfo**) nogil
        void (*ReleaseKernelInfo)(OrtKernelInfo*) nogil
        const OrtTrainingApi* (*GetTrainingApi)(uint32_t) nogil
        OrtStatus* (*SessionOptionsAppendExecutionProvider_CANN)(
            OrtSessionOptions*, const OrtCANNProviderOptions*
        ) nogil
        OrtStatus* (*CreateCANNProviderOptions)(OrtCANNProviderOptions**) nogil
        OrtStatus* (*UpdateCANNProviderOptions)(
            OrtCANNProviderOptions*, const char* const*, const char* const*, size_t
        ) nogil
        OrtStatus* (*GetCANNProviderOptionsAsString)(
            const OrtCANNProviderOptions*, OrtAllocator*, char**
        ) nogil
        void (*ReleaseCANNProviderOptions)(OrtCANNProviderOptions*) nogil
        void (*MemoryInfoGetDeviceType)(const OrtMemoryInfo*, OrtMemoryInfoDeviceType*) nogil
        OrtStatus* (*UpdateEnvWithCustomLogLevel)(OrtEnv*, OrtLoggingLevel) nogil
        OrtStatus* (*SetGlobalIntraOpThreadAffinity)(OrtThreadingOptions*, const char*) nogil
        OrtStatus* (*RegisterCustomOpsLibrary_V2)(OrtSessionOptions*, const ORTCHAR_T*) nogil
        OrtStatus* (*RegisterCustomOpsUsingFunction)(OrtSessionOptions*, const char*) nogil
        OrtStatus* (*KernelInfo_GetInputCount)(const OrtKernelInfo*, size_t*) nogil
        OrtStatus* (*KernelInfo_GetOutputCount)(const OrtKernelInfo*, size_t*) nogil
        OrtStatus* (*KernelInfo_GetInputName)(const OrtKernelInfo*, size_t, char*, size_t*) nogil
        OrtStatus* (*KernelInfo_GetOutputName)(const OrtKernelInfo*, size_t, char*, size_t*) nogil
        OrtStatus* (*KernelInfo_GetInputTypeInfo)(const OrtKernelInfo*, size_t, OrtTypeInfo**) nogil
        OrtStatus* (*KernelInfo_GetOutputTypeInfo)(
            const OrtKernelInfo*, size_t, OrtTypeInfo**
        ) nogil
        OrtStatus* (*KernelInfoGetAttribute_tensor)(
            const OrtKernelInfo*, const char*, OrtAllocator*, OrtValue**
        ) nogil
        OrtStatus* (*HasSessionConfigEntry)(const OrtSessionOptions*, const char*, int*) nogil
        OrtStatus* (*GetSessionConfigEntry)(
            const OrtSessionOptions*, const char*, char*, size_t*
        ) nogil
        OrtStatus* (*SessionOptionsAppendExecutionProvider_Dnnl)(
            OrtSessionOptions*, const OrtDnnlProviderOptions*
        ) nogil
        OrtStatus* (*CreateDnnlProviderOptions)(OrtDnnlProviderOptions**) nogil
        OrtStatus* (*UpdateDnnlProviderOptions)(
            OrtDnnlProviderOptions*, const char* const*, const char* const*, size_t
        ) nogil
        OrtStatus* (*GetDnnlProviderOptionsAsString)(
            const OrtDnnlProviderOptions*, OrtAllocator*, char**
        ) nogil
        void (*ReleaseDnnlProviderOptions)(OrtDnnlProviderOptions*) nogil
        OrtStatus* (*KernelInfo_GetNodeName)(const OrtKernelInfo*, char*, size_t*) nogil
        OrtStatus* (*KernelInfo_GetLogger)(const OrtKernelInfo*, const OrtLogger**) nogil
        OrtStatus* (*KernelContext_GetLogger)(const OrtKernelContext*, const OrtLogger**) nogil
        OrtStatus* (*Logger_LogMessage)(
            const OrtLogger*, OrtLoggingLevel, const char*, const ORTCHAR_T*, int, const char*
        ) nogil
        OrtStatus* (*Logger_GetLoggingSeverityLevel)(const OrtLogger*, OrtLoggingLevel*) nogil
        OrtStatus* (*KernelInfoGetConstantInput_tensor)(
            const OrtKernelInfo*, size_t, int*, const OrtValue**
        ) nogil
        OrtStatus* (*CastTypeInfoToOptionalTypeInfo)(
            const OrtTypeInfo*, const OrtOptionalTypeInfo**
        ) nogil
        OrtStatus* (*GetOptionalContainedTypeInfo)(const OrtOptionalTypeInfo*, OrtTypeInfo**) nogil
        OrtStatus* (*GetResizedStringTensorElementBuffer)(OrtValue*, size_t, size_t, char**) nogil
        OrtStatus* (*KernelContext_GetAllocator)(
            const OrtKernelContext*, const OrtMemoryInfo*, OrtAllocator**
        ) nogil
        const char* (*GetBuildInfoString)() nogil
        OrtStatus* (*CreateROCMProviderOptions)(OrtROCMProviderOptions**) nogil
        OrtStatus* (*UpdateROCMProviderOptions)(
            OrtROCMProviderOptions*, const char* const*, const char* const*, size_t
        ) nogil
        OrtStatus* (*GetROCMProviderOptionsAsString)(
            const OrtROCMProviderOptions*, OrtAllocator*, char**
        ) nogil
        void (*ReleaseROCMProviderOptions)(OrtROCMProviderOptions*) nogil
        OrtStatus* (*CreateAndRegisterAllocatorV2)(
            OrtEnv*, const char*, const OrtMemoryInfo*, const OrtArenaCfg*, const char* const*,
            const char* const*, size_t
        ) nogil
        OrtStatus* (*RunAsync)(
            OrtSession*, const OrtRunOptions*, const char* const*, const OrtValue* const*, size_t,
            const char* const*, size_t, OrtValue**, RunAsyncCallbackFn, void*
        ) nogil
        OrtStatus* (*UpdateTensorRTProviderOptionsWithValue)(
            OrtTensorRTProviderOptionsV2*, const char*, void*
        ) nogil
        OrtStatus* (*GetTensorRTProviderOptionsByName)(
            const OrtTensorRTProviderOptionsV2*, const char*, void**
        ) nogil
        OrtStatus* (*UpdateCUDAProviderOptionsWithValue)(
            OrtCUDAProviderOptionsV2*, const char*, void*
        ) nogil
        OrtStatus* (*GetCUDAProviderOptionsByName)(
            const OrtCUDAProviderOptionsV2*, const char*, void**
        ) nogil
        OrtStatus* (*KernelContext_GetResource)(const OrtKernelContext*, int, int, void**) nogil

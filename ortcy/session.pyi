import os
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, overload

import numpy as np
from onnx import ModelProto
from typing_extensions import Self, disjoint_base

from ortcy._dtypes import Array
from ortcy._load.roles import Roles
from ortcy._run.io_binding import IOBinding
from ortcy._values.value import OrtValue
from ortcy.metadata import AssignedSubgraph, ModelMetadata, NodeArg
from ortcy.report import Explanation

_Path: TypeAlias = str | os.PathLike[str]
_Model: TypeAlias = _Path | bytes | bytearray | memoryview | ModelProto
_Provider: TypeAlias = str | tuple[str, Mapping[str, object]]

@disjoint_base
class Binding:
    def __call__(self) -> tuple[Array, ...]: ...
    @property
    def inputs(self) -> tuple[Array, ...]: ...
    @property
    def outputs(self) -> tuple[Array, ...]: ...

@disjoint_base
class CompiledMethod:
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def row_shape(self) -> tuple[int, ...]: ...

@disjoint_base
class OrtSession:
    def __init__(
        self,
        filename: _Model | None = None,
        graph_optimization_level: Any = -1,
        enable_cuda: bool | Sequence[_Provider] | None = False,
        cuda_device_id: int | Sequence[Mapping[str, object]] | None = 0,
        set_denormal_as_zero: bool = False,
        optimized_file_path: _Path | None = None,
        inter_op_num_threads: int = -1,
        intra_op_num_threads: int = -1,
        custom_libs: Iterable[_Path] | None = None,
        *,
        accelerate: bool = True,
        fix_known_errors: bool = True,
        zipmap: bool = True,
        custom_ops: Iterable[Callable[..., Any]] | None = None,
        providers: Sequence[_Provider] | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
        config: Mapping[str, object] | None = None,
        log_severity_level: int | None = None,
        profile_prefix: _Path | None = None,
        enable_cpu_mem_arena: bool | None = None,
        sess_options: Any = None,
        path_or_bytes: _Model | None = None,
        disabled_optimizers: Iterable[str] | None = None,
        enable_fallback: bool = False,
        read_config_from_model: bool | None = None,
    ) -> None: ...
    def run(
        self,
        inputs: object = None,
        input_feed: object = None,
        run_options: object = None,
        *,
        output_names: Sequence[str] | None = None,
        timeout: float | None = None,
    ) -> list[Any]: ...
    def run_1_1(self, input1: object) -> Any: ...
    def run_2(self, input1: object, input2: object) -> list[Any]: ...
    def run_with_ort_values(
        self,
        inputs: object = None,
        input_dict_ort_values: object = None,
        run_options: object = None,
        *,
        output_names: Sequence[str] | None = None,
        timeout: float | None = None,
    ) -> list[OrtValue]: ...
    @overload
    def run_async(
        self,
        inputs: object = None,
        input_feed: object = None,
        callback: None = None,
        user_data: object = None,
        run_options: object = None,
        *,
        output_names: Sequence[str] | None = None,
        timeout: float | None = None,
    ) -> Coroutine[Any, Any, list[Any]]: ...
    @overload
    def run_async(
        self,
        inputs: object,
        input_feed: object,
        callback: Callable[[list[Any], Any, str], object],
        user_data: object = None,
        run_options: object = None,
        *,
        output_names: Sequence[str] | None = None,
        timeout: float | None = None,
    ) -> None: ...
    def bind(self, inputs: object, outputs: object = None) -> Binding: ...
    def io_binding(self) -> IOBinding: ...
    def run_with_iobinding(self, iobinding: IOBinding, run_options: object = None) -> None: ...
    def run_with_ortvaluevector(
        self,
        run_options: object,
        feed_names: Sequence[str],
        feeds: Any,
        fetch_names: Sequence[str],
        fetches: Any,
        fetch_devices: Sequence[Any],
    ) -> None: ...
    def create_ortvalue_from_shape_and_type(
        self,
        shape: Sequence[int],
        element_type: Any,
        device_type: str,
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue: ...
    def enable_fallback(self) -> None: ...
    def disable_fallback(self) -> None: ...
    def get_input_count(self) -> int: ...
    def get_output_count(self) -> int: ...
    def get_inputs(self) -> list[NodeArg]: ...
    def get_overridable_initializers(self) -> list[NodeArg]: ...
    def get_outputs(self) -> list[NodeArg]: ...
    def get_modelmeta(self) -> ModelMetadata: ...
    def get_providers(self) -> list[str]: ...
    def get_provider_options(self) -> dict[str, dict[str, str]]: ...
    def set_providers(
        self,
        providers: Sequence[_Provider] | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
    ) -> None: ...
    def get_session_options(self) -> Any: ...
    def get_provider_graph_assignment_info(self) -> list[AssignedSubgraph]: ...
    def get_input_memory_infos(self) -> list[Any]: ...
    def get_output_memory_infos(self) -> list[Any]: ...
    def get_input_epdevices(self) -> list[Any]: ...
    def set_ep_dynamic_options(self, options: Mapping[str, object]) -> None: ...
    def release_captured_graph(self, graph_annotation_id: int = 0) -> None: ...
    def get_tuning_results(self) -> list[Any]: ...
    def set_tuning_results(
        self, results: Sequence[Any], *, error_on_invalid: bool = False
    ) -> None: ...
    def end_profiling(self) -> str: ...
    def get_profiling_start_time_ns(self) -> int: ...
    def explain(self) -> Explanation: ...
    @property
    def classes_(self) -> Array | None: ...
    def close(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

def _compiled_method(
    session: OrtSession, position: int, columns: list[int], example: Any, method: Any
) -> CompiledMethod: ...
def _options(session: OrtSession) -> Any: ...
def _roles(session: OrtSession) -> Roles: ...
def _conformed(session: OrtSession, name: str, value: Any) -> Any: ...
def _sibling(session: OrtSession, model: object) -> OrtSession: ...

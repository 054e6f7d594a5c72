"""A session's settings, checked and put in one form."""

import operator
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ortcy._load import session_options
from ortcy._load.given import GivenOptions
from ortcy._runtime import api
from ortcy._runtime.package import ep_devices
from ortcy.errors import RuntimeUnavailable

AZURE = "AzureExecutionProvider"  # in every wheel, and takes no nodes
CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
TENSORRT = "TensorrtExecutionProvider"
WEBGPU = "WebGpuExecutionProvider"

Provider = tuple[str, dict[str, str]]


@dataclass(frozen=True)
class Options:
    """Pickles store these fields by name: add more with a default, and never rename one."""

    graph_optimization_level: int = -1
    optimized_file_path: str | None = None
    inter_op_num_threads: int = -1
    intra_op_num_threads: int = -1
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    parallel_execution: bool = False
    profile_prefix: str | None = None
    providers: tuple[Provider, ...] = ()  # those before the CPU, which is always last
    config: dict[str, str] = field(default_factory=dict)
    custom_libs: tuple[str, ...] = ()
    custom_ops: tuple[Any, ...] = ()
    accelerate: bool = True
    fix_known_errors: bool = True
    zipmap: bool = True
    flags: dict[str, int] = field(default_factory=dict)  # attributes that only a SessionOptions has
    given: GivenOptions | None = None  # the caller's SessionOptions; never stored

    def __post_init__(self) -> None:
        if self.graph_optimization_level not in (-1, 0, 1, 2, 3, 99):
            raise ValueError(
                f"graph_optimization_level is {self.graph_optimization_level}; "
                "use 0 (none), 1 (basic), 2 (extended), 99 (all) or -1 (the default)"
            )
        for name in ("inter_op_num_threads", "intra_op_num_threads"):
            if operator.index(getattr(self, name)) < -1:
                raise ValueError(
                    f"{name} is {getattr(self, name)}; use a count, or -1 for the default"
                )
        if self.log_severity_level not in range(-1, 5):
            raise ValueError("log_severity_level goes from 0 (verbose) to 4 (fatal errors only)")

    @property
    def has_given_providers(self) -> bool:
        return self.given is not None and self.given.applies and self.given.has_providers

    @property
    def offloads(self) -> bool:
        return self.has_given_providers or any(name != AZURE for name, _ in self.providers)

    @property
    def captures(self) -> bool:
        """Whether WebGPU records the first run, and replays it."""
        own = dict(self.providers).get(WEBGPU, {}).get("enableGraphCapture")
        return (own or self.config.get(f"ep.{WEBGPU.lower()}.enableGraphCapture")) == "1"

    @property
    def allows_fusion(self) -> bool:
        """False if standard nodes may be meant for a device, or for operators of the user's."""
        if not self.custom_ops:
            return not self.offloads
        from ortcy.custom import CustomOp  # not before, for it would slow every start

        signatures = [op._signature for op in self.custom_ops if isinstance(op, CustomOp)]
        return not self.offloads and all(s.domain not in ("", "ai.onnx.ml") for s in signatures)

    @property
    def needs_executor(self) -> bool:
        """Whether a setting would be lost if a kernel were called directly."""
        flushes = self.config.get("session.set_denormal_as_zero") == "1"
        return flushes or self.offloads or self.profile_prefix is not None


def _texts(entries: Mapping[str, object] | None) -> dict[str, str]:
    return {
        key: str(int(value) if isinstance(value, bool) else value)
        for key, value in (entries or {}).items()
    }


def _list_providers(providers: Sequence[Any], options: Sequence[Any] | None) -> list[Provider]:
    if isinstance(providers, str):
        raise TypeError(f"providers must be a list, such as [{providers!r}]")
    if options is not None:
        if len(options) != len(providers) or not all(isinstance(p, str) for p in providers):
            raise ValueError("provider_options needs one dict for each name in providers")
        providers = list(zip(providers, options, strict=True))
    pairs: list[Any] = [(p, {}) if isinstance(p, str) else p for p in providers]
    for pair in pairs:
        is_pair = isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)
        if not is_pair or not isinstance(pair[1], Mapping | None):
            raise ValueError(f"a provider is a name, or a name and a dict, not {pair!r:.80}")
    return [(name, _texts(settings)) for name, settings in pairs]


def _available() -> list[str]:
    plug_ins = (device.ep_name for device in ep_devices())
    return list(dict.fromkeys([*api.ort_get_available_providers(), *plug_ins]))


def _unavailable(name: str, available: list[str]) -> str:
    message = f"{name} is not among this onnxruntime's providers, {available}"
    if name in (CUDA, TENSORRT):
        message += "; run `pip uninstall onnxruntime` and `pip install onnxruntime-gpu`"
    else:
        message += "; if it is a plug-in, call register_execution_provider_library first"
    return message


def _usable_providers(wanted: list[Provider], enable_cuda: bool) -> tuple[Provider, ...]:
    if all(name == CPU for name, _ in wanted):
        return ()
    available = _available()
    missing = [name for name, _ in wanted if name not in available]
    if enable_cuda and CUDA in missing:
        raise RuntimeUnavailable(_unavailable(CUDA, available))
    if len(missing) == len(wanted):
        raise RuntimeUnavailable(_unavailable(missing[0], available))
    for name in missing:
        warnings.warn(_unavailable(name, available), stacklevel=4)
    usable: dict[str, dict[str, str]] = {}
    for name, options in wanted:
        if name == CPU:
            break
        if name in available:
            usable.setdefault(name, options)
    check_providers(tuple(usable.items()))
    return tuple(usable.items())


def check_providers(providers: tuple[Provider, ...]) -> None:
    """Raises unless this process can use all of `providers`."""
    for name, _ in providers:
        if name not in (available := _available()):
            raise RuntimeUnavailable(_unavailable(name, available))
        alone = "ORTCY_RUNTIME" in os.environ and "onnxruntime" not in sys.modules
        if name in (CUDA, TENSORRT) and not (api.is_shared() or alone):
            raise RuntimeUnavailable(
                "CUDA needs ortcy and the onnxruntime package to share one copy of the runtime, "
                "or each corrupts the other; install onnxruntime-gpu 1.23 or later, and unset "
                "ORTCY_RUNTIME"
            )


def with_providers(
    options: Options, providers: Sequence[Any] | None, provider_options: Sequence[Any] | None
) -> Options:
    wanted = _list_providers(providers or [], provider_options)
    given = options.given
    if wanted and given is not None and options.has_given_providers:
        given = session_options.take(given.original, names_providers=True)
    usable = _usable_providers(wanted, enable_cuda=False)
    return replace(options, providers=usable, given=given)


def _path(path: Any) -> str | None:
    return os.path.abspath(os.fsdecode(path)) if path else None


def make_options(
    *,
    sess_options: Any,
    providers: Sequence[Any] | None,
    provider_options: Sequence[Any] | None,
    enable_cuda: bool,
    cuda_device_id: int,
    set_denormal_as_zero: bool,
    config: Mapping[str, object] | None,
    custom_libs: Any,
    custom_ops: Any,
    disabled_optimizers: Any,
    **given: Any,
) -> Options:
    """Takes the arguments of OrtSession. One that is not None or -1 overrides `sess_options`."""
    if hasattr(given["graph_optimization_level"], "intra_op_num_threads"):
        sess_options = given.pop("graph_optimization_level")  # InferenceSession's second argument
    if isinstance(enable_cuda, list | tuple):  # InferenceSession's third and fourth arguments
        providers, enable_cuda = enable_cuda, False
        if isinstance(cuda_device_id, list | tuple):
            provider_options = cuda_device_id
    wanted = _list_providers(providers or [], provider_options)
    if enable_cuda:
        wanted.insert(0, (CUDA, {"device_id": str(cuda_device_id)} | dict(wanted).get(CUDA, {})))

    settings = {} if sess_options is None else session_options.read(sess_options, bool(wanted))
    settings |= {name: value for name, value in given.items() if value not in (None, -1)}
    level = settings.get("graph_optimization_level", -1)
    if not hasattr(level, "__index__"):
        raise TypeError(
            "the second argument must be a graph_optimization_level or a SessionOptions, "
            f"not {level!r:.80}"
        )
    settings["graph_optimization_level"] = int(level)
    for name in ("optimized_file_path", "profile_prefix"):
        settings[name] = _path(settings.get(name))

    settings["config"] = settings.get("config", {}) | _texts(config)
    if disabled_optimizers:
        names = (
            [disabled_optimizers] if isinstance(disabled_optimizers, str) else disabled_optimizers
        )
        settings["config"]["optimization.disable_specified_optimizers"] = ";".join(names)
    if set_denormal_as_zero:
        settings["config"]["session.set_denormal_as_zero"] = "1"

    if isinstance(custom_libs, str | os.PathLike):
        custom_libs = [custom_libs]
    libraries = (os.fsdecode(path) for path in custom_libs or ())
    return Options(
        **settings,
        providers=_usable_providers(wanted, bool(enable_cuda)),
        custom_libs=tuple(
            dict.fromkeys(os.path.abspath(p) if os.path.exists(p) else p for p in libraries)
        ),
        custom_ops=(custom_ops,) if callable(custom_ops) else tuple(custom_ops or ()),
    )

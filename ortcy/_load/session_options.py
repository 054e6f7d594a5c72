"""Translates between onnxruntime.SessionOptions and the fields of `Options`."""

import contextlib
import os
import warnings
from collections.abc import Mapping
from typing import Any

from ortcy._load.given import GivenOptions
from ortcy._runtime.api import is_shared
from ortcy._runtime.package import too_old
from ortcy.errors import RuntimeUnavailable

EXTERNAL_FOLDER = "session.model_external_initializers_file_folder_path"
# The one way to learn which providers a SessionOptions chose.
_RECORDING = {"session.record_ep_graph_assignment_info": "1"}
_REGISTERED = "ortcy.registered."  # begins the entry that one of our operator libraries leaves

# Our name: its name in onnxruntime.SessionOptions.
_ATTRIBUTES = {
    "graph_optimization_level": "graph_optimization_level",
    "optimized_file_path": "optimized_model_filepath",
    "inter_op_num_threads": "inter_op_num_threads",
    "intra_op_num_threads": "intra_op_num_threads",
    "log_severity_level": "log_severity_level",
    "log_verbosity_level": "log_verbosity_level",
    "logid": "logid",
    "enable_cpu_mem_arena": "enable_cpu_mem_arena",
    "enable_mem_pattern": "enable_mem_pattern",
}
# Those that API 16 cannot set, with their defaults.
_FLAGS = {
    "enable_mem_reuse": 1,
    "execution_order": 0,
    "use_deterministic_compute": 0,
    "use_per_session_threads": 1,
}
# Before 1.23 the entries cannot be listed, so these are asked for by name.
_COMMON_ENTRIES = (
    EXTERNAL_FOLDER,
    "mlas.enable_gemm_fastmath_arm64_bfloat16",
    "optimization.disable_specified_optimizers",
    "optimization.enable_gelu_approximation",
    "session.disable_cpu_ep_fallback",
    "session.disable_prepacking",
    "session.disable_quant_qdq",
    "session.dynamic_block_base",
    "session.force_spinning_stop",
    "session.inter_op.allow_spinning",
    "session.intra_op.allow_spinning",
    "session.intra_op_thread_affinities",
    "session.load_model_format",
    "session.optimized_model_external_initializers_file_name",
    "session.optimized_model_external_initializers_min_size_in_bytes",
    "session.qdq_matmulnbits_accuracy_level",
    "session.save_model_format",
    "session.set_denormal_as_zero",
    "session.strict_shape_type_inference",
    "session.use_device_allocator_for_initializers",
    "session.x64quantprecision",
)
_LOST = "its operator libraries, free dimension overrides and rarer settings have no effect"


def _common_entries(options: Any) -> dict[str, str]:
    entries = {}
    for key in _COMMON_ENTRIES:
        with contextlib.suppress(RuntimeError):  # its way to say "not set"
            entries[key] = options.get_session_config_entry(key)
    return entries


def take(options: Any, names_providers: bool) -> GivenOptions:
    given = GivenOptions(options, is_shared())
    if given.has_providers and names_providers:
        # As in onnxruntime, the argument wins. No call removes a provider from the options.
        message = f"sess_options has providers, which `providers` replaces, so {_LOST}"
        warnings.warn(f"{message}; name the providers in one place", stacklevel=4)
        return GivenOptions(options, False)
    if given.has_providers and not given.applies:
        raise RuntimeUnavailable(too_old("a provider in sess_options"))
    if not given.applies:
        warnings.warn(too_old(f"sess_options is read in part: {_LOST}. The rest"), stacklevel=4)
    return given


def read(options: Any, names_providers: bool) -> dict[str, Any]:
    """The fields of `Options` that a SessionOptions stands for."""
    if not hasattr(options, "intra_op_num_threads"):
        raise TypeError(
            f"sess_options must be an onnxruntime.SessionOptions, not {type(options).__name__}"
        )
    settings = {ours: getattr(options, theirs) for ours, theirs in _ATTRIBUTES.items()}
    settings["parallel_execution"] = int(options.execution_mode) == 1
    settings["profile_prefix"] = options.profile_file_prefix if options.enable_profiling else None
    settings["given"] = given = take(options, names_providers)
    entries = given.entries()
    entries = _common_entries(options) if entries is None else entries
    settings["config"] = {k: v for k, v in entries.items() if not k.startswith(_REGISTERED)}
    if given.has_providers and given.applies:
        settings["config"] |= _RECORDING
    flags = {name: int(getattr(options, name, default)) for name, default in _FLAGS.items()}
    settings["flags"] = dict(flags.items() - _FLAGS.items()) if is_shared() else {}
    return settings


def registers_kernels(given: GivenOptions | None) -> bool:
    """Whether the caller has put one of our operator libraries into the options."""
    return given is not None and any(key.startswith(_REGISTERED) for key in given.entries() or ())


def build(attributes: Mapping[str, object]) -> Any:
    """A SessionOptions with these attributes. An enumeration is given by its number."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    for name, value in attributes.items():
        setattr(options, name, type(getattr(options, name))(value))
    return options


def _holds(options: Any, name: str, value: object) -> bool:
    held = getattr(options, name)
    if isinstance(held, str):
        return value in (held, os.path.abspath(held))
    return int(held) == value


def write(settings: Mapping[str, Any]) -> Any:
    """The inverse of `read`: the caller's own object, unless other arguments overrode it."""
    attributes = {theirs: settings[ours] for ours, theirs in _ATTRIBUTES.items()}
    attributes |= settings["flags"] | {
        "execution_mode": int(settings["parallel_execution"]),
        "enable_profiling": settings["profile_prefix"] is not None,
        "profile_file_prefix": settings["profile_prefix"],
    }
    attributes = {name: x for name, x in attributes.items() if x not in (None, -1)}
    if (given := settings["given"]) is not None and given.applies:
        is_same = all(_holds(given.original, *pair) for pair in attributes.items())
        if is_same and settings["config"].items() <= {**given.entries(), **_RECORDING}.items():
            return given.original
    options = build(attributes)
    for key, value in settings["config"].items():
        options.add_session_config_entry(key, value)
    return options

"""`ortcy info`."""

import importlib
import platform
import textwrap
from argparse import Namespace
from importlib.metadata import distributions, version
from pathlib import Path

import ortcy
from ortcy._cli.terminal import Outcome, about, table, tell
from ortcy._files import PACKAGE
from ortcy._formats import FORMATS
from ortcy._runtime.domains import operators_of
from ortcy._runtime.package import ep_devices
from ortcy.kernels import _isa
from ortcy.kernels.cuda._library import PREFIX

# The endings of the names of wheels that each hold a whole onnxruntime.
BUILDS = ("", "-cann", "-directml", "-gpu", "-migraphx", "-openvino", "-rocm", "-training")


def bundled_operators() -> dict[str, list[str]]:
    """The names of the CPU operators in each domain."""
    domains: dict[str, list[str]] = {}
    entries = {entry for path in ortcy.get_ort_ext_libs() for entry in operators_of(path)}
    for domain, name in sorted(entries):
        domains.setdefault(domain, []).append(name)
    return domains


def installed() -> list[str]:
    """The distributions whose names start with onnxruntime."""
    names = {(found.name or "").lower().replace("_", "-") for found in distributions()}
    return sorted(name for name in names if name.startswith("onnxruntime"))


def clash(names: list[str]) -> str | None:
    """What to do if several distributions have written the folder `onnxruntime`."""
    wheels = [name for name in names if name.removeprefix("onnxruntime") in BUILDS]
    if len(wheels) < 2:
        return None
    return (
        f"{' and '.join(wheels)} overwrite each other's files; run `pip uninstall -y "
        f"{' '.join(wheels)} && pip install {wheels[1]}`"
    )


def register_plug_ins(names: list[str]) -> None:
    """Those packaged as onnxruntime's are: a module `onnxruntime_ep_*` that names its library."""
    registered = {device.ep_name for device in ep_devices()}
    for name in names:
        if name.startswith("onnxruntime-ep-"):
            try:
                module = importlib.import_module(name.replace("-", "_"))
                if registered.isdisjoint(module.get_ep_names()):
                    ortcy.register_execution_provider_library(name, module.get_library_path())
            except (AttributeError, ImportError, RuntimeError) as error:
                tell(f"{name} is left out: {error}")


def devices() -> list[dict[str, str]]:
    return [
        {"provider": found.ep_name, "type": found.device.type.name, "vendor": found.device.vendor}
        for found in ep_devices()
    ]


def run(options: Namespace) -> Outcome:
    names = installed()
    if advice := clash(names):  # first, for it may be why the runtime does not load
        tell(advice)
    register_plug_ins(names)
    with about("the instruction set"):
        selected = _isa.selected()
    operators = bundled_operators()
    facts = {
        "ortcy": ortcy.__version__,
        "onnxruntime": ortcy.get_ort_version(),
        "onnx": version("onnx"),
        "numpy": version("numpy"),
        "python": platform.python_version(),
        "platform": platform.platform(),
        "c_api_version": ortcy.get_ort_c_api_supported_version(),
        "stored_format": max(FORMATS.values()),
        "runtime_path": ortcy.get_ort_library_path(),
        "runtime_build": ortcy.get_ort_build_info(),
        "providers": ortcy.ort_get_available_providers(),
        "instruction_set": selected,
        "supported_instruction_sets": _isa.supported(),
        "operator_libraries": ortcy.get_ort_ext_libs(),
        "cuda_library": next(map(str, Path(PACKAGE).glob(f"lib/{PREFIX}*.so")), None),
        "include_path": ortcy.get_include(),
    }
    rows = [
        (key.replace("_", " "), ", ".join(fact) if isinstance(fact, list) else str(fact or "none"))
        for key, fact in facts.items()
    ]
    hardware = devices()
    rows += [("device", "{provider}: {vendor} {type}".format_map(found)) for found in hardware]
    lists = [
        f"operators of {domain}\n"
        + textwrap.fill(", ".join(names), 80, initial_indent="  ", subsequent_indent="  ")
        for domain, names in operators.items()
    ]
    data = facts | {
        "devices": hardware,
        "clash": advice,
        "operators": operators,
        "stored_formats": FORMATS,
    }
    return Outcome(data, "\n\n".join([table(rows), *lists]))

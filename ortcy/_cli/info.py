"""`ortcy info`."""

import platform
import textwrap
from argparse import Namespace
from importlib.metadata import version

import ortcy
from ortcy._cli.terminal import Outcome, about, table
from ortcy._files import PACKAGE
from ortcy._formats import FORMATS
from ortcy._runtime.domains import operators_of
from ortcy.kernels import _isa
from ortcy.kernels.cuda._library import PREFIX


def bundled_operators() -> dict[str, list[str]]:
    """The names of the CPU operators in each domain."""
    domains: dict[str, list[str]] = {}
    entries = {entry for path in ortcy.get_ort_ext_libs() for entry in operators_of(path)}
    for domain, name in sorted(entries):
        domains.setdefault(domain, []).append(name)
    return domains


def run(options: Namespace) -> Outcome:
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
        "cuda_library": next(map(str, PACKAGE.glob(f"lib/{PREFIX}*.so")), None),
        "include_path": ortcy.get_include(),
    }
    rows = [
        (key.replace("_", " "), ", ".join(fact) if isinstance(fact, list) else str(fact or "none"))
        for key, fact in facts.items()
    ]
    lists = [
        f"operators of {domain}\n"
        + textwrap.fill(", ".join(names), 80, initial_indent="  ", subsequent_indent="  ")
        for domain, names in operators.items()
    ]
    data = facts | {"operators": operators, "stored_formats": FORMATS}
    return Outcome(data, "\n\n".join([table(rows), *lists]))

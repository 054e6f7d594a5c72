"""Checks in a package built for macOS what only its loader would otherwise find."""

import sys
from pathlib import Path

import lief
from lief import MachO

package, runtime = map(Path, sys.argv[1:])


def read(path: Path) -> tuple[MachO.Binary, set[str], set[str]]:
    """The binary, its exports, and those of ortcy's own symbols that it uses and lacks."""
    binary = lief.parse(path)
    assert binary.header.cpu_type == MachO.Header.CPU_TYPE.ARM64, path
    assert binary.has_code_signature, f"{path} is unsigned, and Apple silicon would not load it"
    linked = [dylib.name for dylib in binary.libraries if dylib.command != dylib.TYPE.ID_DYLIB]
    assert all(name.startswith("/usr/lib/") for name in linked), (path, linked)
    unbound = {symbol.name for symbol in binary.imported_symbols if "ortcy" in symbol.name}
    return binary, {symbol.name for symbol in binary.exported_symbols}, unbound


sources = sorted(package.rglob("*.pyx"))
for source in sources:
    (module,) = source.parent.glob(f"{source.stem}.*-darwin.so")
    _, exports, unbound = read(module)
    assert f"_PyInit_{source.stem}" in exports, module
    assert ("_RegisterCustomOps" in exports) == (source.stem == "api"), module
    assert not unbound, f"{module} lacks {unbound}"

kernels, exports, unbound = read(package / "lib/libortcy_kernels.dylib")
assert kernels.header.file_type == MachO.Header.FILE_TYPE.DYLIB
assert kernels.header.has(MachO.Header.FLAGS.HAS_TLV_DESCRIPTORS), "macOS would unload it"
assert {"_RegisterCustomOps", "_ortcy_op_table", "_ortcy_library"} <= exports, exports
assert not unbound, f"the kernels need {unbound}"

(library,) = runtime.glob("onnxruntime/capi/libonnxruntime.*.*.dylib")
assert lief.parse(library).get_symbol("_OrtGetApiBase").has_export_info
print(f"macOS: {len(sources)} modules and the kernels link, for use with {library.name}")

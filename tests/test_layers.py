"""The package's modules import, and its kernels include, in one direction only."""

import ast
import re
from pathlib import Path

import pytest

import ortcy

PACKAGE = Path(ortcy.__file__).parent
# Each may import itself and those above it. Names in one row may import each other.
LAYERS = [
    "_system",
    "errors report metadata custom _dtypes _files _formats capi elements",
    "kernels",
    "_runtime",
    "_values",
    "_ir",
    "_inputs",
    "_graph",
    "_operators ops",
    "_importers",
    "_compile",
    "_export",
    "_rewrite",
    "_load",
    "_run",
    "session",
    "_predict",
    "_stages",
    "_explain",
    "predictor",
    "__init__ buffers",
    "_serve serve queries mlflow",
    "_cli ortops __main__",
]
LEVELS = {name: level for level, row in enumerate(LAYERS) for name in row.split()}
# The families of kernels that each may include, besides itself, `common` and `direct`.
INCLUDES = {
    "text": {"sparse"},
    "trees": {"sparse"},
    "cuda": {"gemm"},
    "shap": {"trees"},
    "rows": {"sparse", "text", "trees"},
}
CYTHON_IMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?c?import[ \t]+(\([^)]*\)|.*)", re.MULTILINE
)


def sources(*suffixes):
    return [path for path in sorted(PACKAGE.rglob("*")) if path.suffix in suffixes]


def imported(text, suffix):
    """The dotted name of all that a source imports, at its top or inside a function."""
    if suffix != ".py":
        for module, names in CYTHON_IMPORT.findall(re.sub("#.*", "", text)):
            for name in filter(str.strip, names.strip("()").split(",")):
                yield ".".join(filter(None, [module, name.split()[0]]))
        return
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield from (f"{module}.{alias.name}" for alias in node.names)


def level_of(name):
    """A name that is in no layer, such as `ortcy.OrtSession`, comes from `__init__`."""
    return LEVELS.get([*name.split("."), ""][1], LEVELS["__init__"])


@pytest.mark.parametrize("suffix", [".py", ".pyx"])
def test_lazy_and_wrapped_imports_are_seen(suffix):
    text = "import a.b as c, d\ndef f():\n    from e.f import (\n        g,  # why\n    h)\n"
    assert list(imported(text, suffix)) == ["a.b", "d", "e.f.g", "e.f.h"]
    assert list(imported("from a cimport b, c\ncimport d.e as f", ".pxd")) == ["a.b", "a.c", "d.e"]


def test_imports_point_one_way():
    upward = []
    for path in sources(".py", ".pyx", ".pxd"):
        place = path.relative_to(PACKAGE)
        own = LEVELS[place.parts[0].partition(".")[0]]  # a new module needs a row in LAYERS
        for name in imported(path.read_text(), path.suffix):
            assert not name.startswith("."), f"{place} has a relative import"
            if name.partition(".")[0] == "ortcy" and level_of(name) > own:
                upward.append(f"{place} imports {name}")
    assert not upward


def test_kernel_families_include_only_those_below():
    kernels = PACKAGE / "kernels"
    if not (kernels / "bundle.cpp").exists():
        pytest.skip("an installed wheel has no C++ sources")
    families = {path.name for path in kernels.iterdir() if path.is_dir()}
    crossings = []
    for path in sources(".cpp", ".hpp", ".h", ".inl", ".cu"):
        if not path.is_relative_to(kernels):
            continue
        own = path.relative_to(kernels).parts[0]
        allowed = {own, "common", "direct", *INCLUDES.get(own, ())}
        for family in re.findall(r'^#include "(?:\.\./)*(\w+)/', path.read_text(), re.MULTILINE):
            if family in families - allowed:
                crossings.append(f"{path.relative_to(kernels)} includes {family}/")
    assert not crossings


def test_system_calls_stay_in_one_module():
    posix = re.compile(
        r"\bposix\.|#include <(sys/\w+|unistd|dlfcn|pthread|fcntl|sched|windows)\.h>"
        r"|^\s*(import|from) (fcntl|resource|pwd|termios|msvcrt|_winapi)\b"
        r"|\bos\.(RTLD_\w+|register_at_fork|fork|fchmod|pread|sysconf|uname|sched_\w+)\b",
        re.MULTILINE,
    )
    files = sources(".py", ".pyx", ".pxd", ".cpp", ".hpp", ".h", ".inl")
    users = [path.relative_to(PACKAGE) for path in files if posix.search(path.read_text())]
    assert [path for path in users if path.parts[0] != "_system"] == []


def test_the_top_of_the_package_stays_small():
    written = (".py", ".pyx", ".pxd", ".pyi", ".hpp", ".h", ".typed")
    assert len([path for path in PACKAGE.iterdir() if path.suffix in written]) <= 25

"""How the build finds and calls clang on Windows, where setuptools knows only MSVC and GCC."""

import functools
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

# pip fetches this for the build. It is clang, with a C++ library and the headers of Windows.
ZIG_REQUIREMENT = "ziglang==0.15.2"
ZIG = [sys.executable, "-m", "ziglang"]
# zig would add checks for undefined behaviour wherever it does not optimise, and would deny the
# functions for AVX-512 their registers of 512 bits. -mevex512 changes no other function.
ZIG_CLANG = [*ZIG, "c++", "-target", "x86_64-windows-gnu", "-fno-sanitize=undefined", "-mevex512"]


def _is_clang(command: list[str]) -> bool:
    if Path(command[0]).stem.lower() == "clang-cl":  # it takes the options of MSVC
        return False
    try:
        return b"clang version" in subprocess.run([*command, "-v"], capture_output=True).stderr
    except OSError:
        return False


def _named_clang() -> list[str]:
    """Returns the command in CXX, unless that is another compiler, such as conda's cl.exe."""
    named = os.environ.get("CXX", "")
    words = [named] if os.path.isfile(named) else shlex.split(named, posix=False)
    command = [word.strip('"') for word in words]
    return command if command and _is_clang(command) else []


def requirements() -> list[str]:
    return [ZIG_REQUIREMENT] if sys.platform == "win32" and not _named_clang() else []


@functools.cache
def compiler() -> list[str]:
    if (platform := sysconfig.get_platform()) != "win-amd64":
        raise SystemExit(f"error: ortcy needs a Python for x86-64, and this one is for {platform}")
    if named := _named_clang():
        return named
    if importlib.util.find_spec("ziglang"):
        return ZIG_CLANG
    raise SystemExit(
        "error: ortcy needs clang on Windows. MSVC cannot compile its vector code, and GCC does "
        f"not align it there. Run `pip install {ZIG_REQUIREMENT}`, which brings clang, or set CXX "
        "to the path of clang++"
    )


def _run(arguments: list[str], target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if subprocess.run([*compiler(), *arguments, "-o", str(target)]).returncode:
        raise SystemExit(f"error: clang could not make {target.name}; its messages are above")


def compile_source(source: str, target: Path, flags: list[str]) -> None:
    python = ["-DMS_WIN64", "-isystem", sysconfig.get_path("include")]
    _run(["-DNDEBUG", "-D_USE_MATH_DEFINES", *python, *flags, "-c", source], target)


@functools.cache
def _c_library() -> list[str]:
    if compiler() != ZIG_CLANG:
        return []
    options = ["-m", "i386:x86-64", "-d", "build_support/ucrt.def", "-l", "build/ucrt.lib"]
    subprocess.run([*ZIG, "dlltool", *options], check=True)
    return options[-1:]


def link(objects: list[str], target: Path, *, with_python: bool) -> None:
    name = f"python{sysconfig.get_config_var('py_version_nodot')}.lib"
    libraries = [str(Path(sys.base_prefix, "libs", name))] if with_python else []
    flags = ["-shared", "-O2", "-s", *os.environ.get("LDFLAGS", "").split()]
    # The linker writes an import library too, which does not belong in the package.
    with tempfile.TemporaryDirectory(dir="build") as folder:
        _run([*flags, *objects, *libraries, *_c_library()], Path(folder, target.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(folder, target.name), target)

"""Builds the Cython modules and the operator library. Metadata is in pyproject.toml."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, "build_support")
import cuda_build
import windows_build

# Here and not in pyproject.toml, because ORTCY_CUDA=1 may add cuBLAS.
DEPENDENCIES = [
    "numpy>=1.26",
    "numpy>=2.0; sys_platform == 'win32'",  # the first there whose integers have 64 bits by default
    "onnxruntime>=1.19",
    "onnxruntime>=1.20; sys_platform == 'darwin'",  # the first there to ship its C library
    "onnx>=1.16",
    "ml_dtypes>=0.5",
]
ON_WINDOWS = sys.platform == "win32"
KERNELS = Path("ortcy/kernels")
CUDA = KERNELS / "cuda"
GENERATED = Path("build/cython")
# A copy, because pip installs numpy in a new folder for each build, which would defeat ccache.
NUMPY_HEADERS = "build/numpy"
INCLUDE_DIRS = ["include", str(KERNELS), "ortcy", NUMPY_HEADERS]
# Without contraction, every instruction set rounds alike.
COMMON_FLAGS = ["-std=c++17", "-fvisibility=hidden", "-ffp-contract=off", "-g0"]
KERNEL_FLAGS = ["-O3", "-fno-math-errno", "-fno-wrapv", "-Wall", "-Wextra"]
CYTHON_FLAGS = ["-O2", "-DNPY_NO_DEPRECATED_API=NPY_1_7_API_VERSION"]
MOST_JOBS = 61  # a larger pool of processes is an error on Windows
DIRECTIVES = {
    "language_level": 3,
    "embedsignature": True,
    "auto_pickle": False,
    "autotestdict": False,
}


class OperatorLibrary(Extension):
    """A plain shared library, which onnxruntime loads with or without Python."""

    def __init__(self, name: str, sources: list[Path]) -> None:
        super().__init__(name, sorted(map(str, sources)))


def is_fresh(target: Path, inputs: list[Path]) -> bool:
    if not target.exists():
        return False
    built = target.stat().st_mtime
    return all(path.exists() and path.stat().st_mtime <= built for path in inputs)


class PooledBuild(build_ext):
    """Compiles each source once, in a pool, and only if it or one of its headers changed."""

    @property
    def for_macos(self) -> bool:
        return self.plat_name.startswith("macosx")

    def get_ext_filename(self, fullname: str) -> str:
        if isinstance(self.ext_map.get(fullname), OperatorLibrary):
            suffix = ".dll" if ON_WINDOWS else ".dylib" if self.for_macos else ".so"
            return os.path.join(*fullname.split(".")) + suffix
        return super().get_ext_filename(fullname)

    def run(self) -> None:
        if self.editable_mode:  # pip would compile afresh, in a folder that it then deletes
            self.build_temp = f"build/temp.{self.plat_name}-{sys.implementation.cache_tag}"
        package = Path("." if self.inplace else self.build_lib, "ortcy")
        for stale in package.glob("lib/libortcy_cuda*"):  # this build may be a plain one
            stale.unlink()
        super().run()
        shutil.copytree("include", package / "include", dirs_exist_ok=True)

    def copy_extensions_to_source(self) -> None:
        Path("ortcy/lib").mkdir(exist_ok=True)
        super().copy_extensions_to_source()

    def build_extensions(self) -> None:
        # Without clang, a build on Windows stops here, before it has spent any time.
        self.command = windows_build.compiler() if ON_WINDOWS else self.compiler.compiler_so
        shutil.copytree(numpy.get_include(), NUMPY_HEADERS, dirs_exist_ok=True)
        jobs = self.parallel or min(os.cpu_count(), MOST_JOBS)
        # Not before setup(), for metadata and an sdist need no translation.
        extensions = cythonize(
            self.extensions, nthreads=jobs, build_dir=str(GENERATED), compiler_directives=DIRECTIVES
        )
        # cythonize copies headers beside its output, where `#pragma once` takes them for others.
        for copy in [*GENERATED.rglob("*.hpp"), *GENERATED.rglob("*.h")]:
            copy.unlink()
        # On Windows, Cython's comments and this file spell one source with different slashes.
        sources = sorted({Path(source) for extension in extensions for source in extension.sources})
        with ThreadPoolExecutor(jobs) as pool:
            objects = dict(
                zip(sources, pool.map(self.compile_source, map(str, sources)), strict=True)
            )
        for extension in extensions:
            self.link(extension, [objects[Path(source)] for source in extension.sources])

    def link(self, extension: Extension, objects: list[str]) -> None:
        target = Path(self.get_ext_fullpath(extension.name))
        if ON_WINDOWS:
            windows_build.link(objects, target, with_python=target.suffix == ".pyd")
            return
        flags = list(extension.extra_link_args)
        # onnxruntime unloads a library with its last session, but the domains are built once.
        # macOS needs no flag: it never unloads a library that has thread-local variables.
        if isinstance(extension, OperatorLibrary) and self.for_macos:
            # Python's own command makes a bundle, to which no host can link.
            command = [part for part in self.compiler.linker_so_cxx if part != "-bundle"]
            flags += ["-dynamiclib", f"-Wl,-install_name,@rpath/{target.name}"]
            target.parent.mkdir(parents=True, exist_ok=True)
            subprocess.run([*command, *objects, *flags, "-o", target], check=True)
            return
        if isinstance(extension, OperatorLibrary):
            flags.append("-Wl,-z,nodelete")
        if "libortcy_cuda" in extension.name:
            flags += cuda_build.toolkit().link_flags()
        self.compiler.link_shared_object(
            objects,
            str(target),
            libraries=extension.libraries,
            extra_postargs=flags,
            target_lang="c++",
        )

    def compile_source(self, source: str) -> str:
        generated = GENERATED in Path(source).parents
        flags = COMMON_FLAGS + (CYTHON_FLAGS if generated else KERNEL_FLAGS)
        flags += os.environ.get("CXXFLAGS", "").split()  # last, so that they win
        if generated:  # -O0 here halves a build, and leaves the kernels as they ship
            flags += os.environ.get("ORTCY_CYTHON_CXXFLAGS", "").split()
        if CUDA / "device" in Path(source).parents:
            flags += cuda_build.toolkit().include_flags()
        target = Path(self.build_temp, source).with_suffix(".o")
        headers, recipe = target.with_suffix(".d"), target.with_suffix(".flags")
        command = " ".join(self.command + flags)
        if not self.force and recipe.exists() and recipe.read_text("utf-8") == command:
            inputs = headers.read_text("utf-8").replace("\\\n", " ").partition(": ")[2].split()
            if is_fresh(target, [Path(name) for name in inputs]):
                return str(target)
        recipe.unlink(missing_ok=True)
        listing = ["-MMD", "-MF", str(headers)]
        beside = [str(Path(source).parent.relative_to(GENERATED))] if generated else []
        if source.endswith(".cu"):
            cuda_build.toolkit().compile(source, target, [f"-I{KERNELS}", *listing])
        elif ON_WINDOWS:
            includes = [f"-I{folder}" for folder in INCLUDE_DIRS + beside]
            windows_build.compile_source(source, target, includes + flags + listing)
        else:
            self.compiler.compile(
                [source],
                self.build_temp,
                None,
                INCLUDE_DIRS + beside,
                extra_postargs=flags + listing,
            )
        recipe.write_text(command, "utf-8")
        return str(target)


def extensions() -> list[Extension]:
    modules = [
        Extension(".".join(path.with_suffix("").parts), [str(path)], language="c++")
        for path in sorted(Path("ortcy").rglob("*.pyx"))
    ]
    cpu_sources = [path for path in KERNELS.rglob("*.cpp") if CUDA not in path.parents]
    if ON_WINDOWS:
        cpu_sources.append(Path("ortcy/_system/stay_loaded.cpp"))
    libraries = [OperatorLibrary("ortcy.lib.libortcy_kernels", cpu_sources)]
    if cuda_build.requested():
        name = f"ortcy.lib.libortcy_cuda{cuda_build.toolkit().major}"
        libraries.append(OperatorLibrary(name, [*CUDA.rglob("*.cpp"), *CUDA.rglob("*.cu")]))
    return modules + libraries


if __name__ == "__main__":  # cythonize's workers may import this file
    setup(
        ext_modules=extensions(),
        cmdclass={"build_ext": PooledBuild},
        install_requires=DEPENDENCIES + cuda_build.requirements(building=False),
    )

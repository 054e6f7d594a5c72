"""What ORTCY_CUDA=1 adds to the build: where nvcc and cuBLAS are, and how to call them."""

import functools
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# Machine code for Ampere, Ada and Hopper. The driver compiles the PTX for any other GPU.
ARCHITECTURES = [
    "-gencode=arch=compute_75,code=compute_75",
    "-gencode=arch=compute_80,code=sm_80",
    "-gencode=arch=compute_90,code=sm_90",
]


def requested() -> bool:
    value = os.environ.get("ORTCY_CUDA", "")
    if value not in ("", "0", "1"):
        raise SystemExit(f"error: ORTCY_CUDA is {value!r}; set it to 1 or 0")
    if value == "1" and sys.platform == "win32":
        raise SystemExit("error: the CUDA operators do not build on Windows; unset ORTCY_CUDA")
    return value == "1"


@dataclass(frozen=True)
class Toolkit:
    nvcc: str
    major: int
    include_dirs: list[Path]
    library_dirs: list[Path]

    @property
    def cublas_file(self) -> str:
        return f"libcublasLt.so.{self.major}"

    @property
    def wheel_folder(self) -> str:
        return "nvidia/cublas" if self.major == 12 else f"nvidia/cu{self.major}"

    def has_cublas(self) -> bool:
        return any((folder / "cublasLt.h").exists() for folder in self.include_dirs)

    def requirements(self, *, building: bool) -> list[str]:
        """cuBLAS from PyPI, if the toolkit lacks it. A build against the oldest runs on all."""
        name = "nvidia-cublas-cu12" if self.major == 12 else "nvidia-cublas"
        return [] if self.has_cublas() else [f"{name}=={self.major}{'.0' if building else ''}.*"]

    def wheel(self) -> Path:
        for folder in sys.path:
            if Path(folder, self.wheel_folder, "include/cublasLt.h").exists():
                return Path(folder, self.wheel_folder).resolve()
        raise SystemExit(
            f"error: ORTCY_CUDA=1 needs cuBLAS, and the toolkit of {self.nvcc} lacks it; "
            f"run: pip install '{self.requirements(building=True)[0]}'"
        )

    def include_flags(self) -> list[str]:
        folders = self.include_dirs + ([] if self.has_cublas() else [self.wheel() / "include"])
        # -isystem /usr/include would break the C++ library's #include_next.
        return [f"-isystem{folder}" for folder in folders if folder != Path("/usr/include")]

    def link_flags(self) -> list[str]:
        # A build's own copy of the wheel is deleted afterwards, so it is never a run-time path.
        run_time = [f"$ORIGIN/../../{self.wheel_folder}/lib"]
        if self.has_cublas():
            run_time += map(str, self.library_dirs)
        folders = self.library_dirs + ([] if self.has_cublas() else [self.wheel() / "lib"])
        return [
            *(f"-L{folder}" for folder in folders),
            *(f"-Wl,-rpath,{folder}" for folder in run_time),
            *(f"-l:{self.cublas_file}", "-lcudart_static", "-ldl", "-lrt", "-lpthread"),
            "-Wl,--exclude-libs,ALL",
        ]

    def compile(self, source: str, target: Path, flags: list[str]) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        options = ["-std=c++17", "-O3", "-Xcompiler=-fPIC,-fvisibility=hidden", *ARCHITECTURES]
        subprocess.run([self.nvcc, *options, *flags, "-c", source, "-o", target], check=True)


@functools.cache
def toolkit() -> Toolkit:
    home = os.environ.get("CUDA_HOME")
    nvcc = shutil.which("nvcc", path=f"{home}/bin" if home else None)
    if nvcc is None:
        place = f"in {home}/bin" if home else "on the PATH"
        raise SystemExit(
            f"error: ORTCY_CUDA=1 needs nvcc, which is not {place}; "
            "install the CUDA toolkit (12 or later), and set CUDA_HOME or PATH"
        )
    # nvcc may be a link or a script, far from its toolkit. A dry run prints where that is.
    dry_run = [nvcc, "--dryrun", "-c", "probe.cu"]
    steps = subprocess.run(dry_run, capture_output=True, text=True)
    version = re.search(r"__CUDACC_VER_MAJOR__=(\d+)", steps.stderr)
    if version is None or int(version[1]) < 12:
        problem = f"is version {version[1]}" if version else f"fails: {steps.stderr.strip()}"
        raise SystemExit(f"error: ORTCY_CUDA=1 needs nvcc 12 or later, and {nvcc} {problem}")

    def folders(variable: str, flag: str) -> list[Path]:
        line = "".join(re.findall(rf"^#\$ {variable}=(.*)", steps.stderr, re.MULTILINE))
        paths = re.findall(rf'"{flag}([^"]+)"', line) + re.findall(rf"(?<!\S){flag}(\S+)", line)
        return [Path(path).resolve() for path in paths if not path.endswith("stubs")]

    # Distributions put the headers with the system's.
    includes = folders("INCLUDES", "-I") or [Path("/usr/include")]
    return Toolkit(nvcc, int(version[1]), includes, folders("LIBRARIES", "-L"))


def requirements(*, building: bool) -> list[str]:
    return toolkit().requirements(building=building) if requested() else []

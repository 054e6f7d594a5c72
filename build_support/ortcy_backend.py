"""setuptools' backend, which also asks for cuBLAS with ORTCY_CUDA=1, and for clang on Windows."""

import cuda_build
import windows_build
from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403


def get_requires_for_build_wheel(config_settings: dict | None = None) -> list[str]:
    tools = cuda_build.requirements(building=True) + windows_build.requirements()
    return build_meta.get_requires_for_build_wheel(config_settings) + tools


get_requires_for_build_editable = get_requires_for_build_wheel

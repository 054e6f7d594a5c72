# What the checks of other platforms share. They source it from the root of the repository,
# with $work set, and the target named as conda does ($platform), Python ($tag) and pip ($wheels).
python=$(realpath --no-symlinks "${VENV:-.venv}/bin/python")
version=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')
target_python=$work/python-$version
mkdir -p "$work/bin" "$work/config"

# Makes a command in $work/bin, which passes its arguments to the rest of this call's.
wrap() {
  printf '#!/usr/bin/env bash\nexec %s"$@"\n' "$(printf '%q ' "${@:2}")" >"$work/bin/$1"
  chmod +x "$work/bin/$1"
}

install_for_target() {
  "$python" -m pip install --quiet --upgrade --no-compile --only-binary :all: \
    "${wheels[@]/#/--platform=}" --target "$@"
}

install_python() {
  [ -d "$target_python" ] ||
    micromamba create -q -y -p "$target_python" --platform "$platform" -c conda-forge "python=$version"
}

# This machine's Python runs setup.py, with the headers and the build settings of the target's.
cross_build() {
  install_python
  [ -d "$work/numpy" ] ||
    install_for_target "$work/numpy" "numpy==$("$python" -c 'import numpy; print(numpy.__version__)')"
  local settings=("$target_python/lib/python$version"/_sysconfigdata__*.py)
  cp "${settings[0]}" "$work/config/target_settings.py"
  .ci/copy-tree "$work/tree"
  (
    cd "$work/tree"
    unset CC CXX ORTCY_CUDA
    export CPPFLAGS=-I$work/numpy/numpy/_core/include
    PATH=$work/bin:$PATH PYTHONPATH=$work/config ORTCY_CYTHON_CXXFLAGS=${ORTCY_CYTHON_CXXFLAGS--O0} \
      _PYTHON_SYSCONFIGDATA_NAME=target_settings _PYTHON_HOST_PLATFORM=$tag \
      "$python" setup.py --quiet build_ext --inplace --parallel "${JOBS:-$(nproc --all)}" \
      --include-dirs "$target_python/include/python$version"
  )
}

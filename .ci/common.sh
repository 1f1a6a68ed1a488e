# Shared by the scripts in this folder, which run from the project's root. Each keeps its files in $work.

# apt_install COMMAND PACKAGE...: installs Debian's packages unless the command is there.
apt_install() {
  command -v "$1" >/dev/null && return
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${@:2}" >/dev/null
}

# conda_python PLATFORM FOLDER: Python 3.12, the first with stable-ABI wheels, from conda-forge.
conda_python() {
  [ -d "$2" ] || micromamba create --quiet --yes --prefix "$2" --platform "$1" --channel conda-forge python=3.12
}

# The build tools stay in place, so a second build is incremental.
install_build_tools() {
  conda_python linux-64 "$work/host"
  uv pip install --quiet --python "$work/host/bin/python" scikit-build-core nanobind cmake ninja
}

# build_wheel OPTION...: builds into $work/dist.
build_wheel() {
  PATH=$work/host/bin:$PATH uv build --wheel --clear --no-build-isolation --python "$work/host/bin/python" \
    --out-dir "$work/dist" -C build-dir="$work/build" -C cmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON "$@"
}

# The tests that exercise the native code most directly.
engine_tests=(tests/engine tests/portability tests/solvers tests/queries)

if ! command -v uv >/dev/null; then
  python3 -m pip install --quiet --target "$work/uv" uv
  PATH=$work/uv/bin:$PATH
fi

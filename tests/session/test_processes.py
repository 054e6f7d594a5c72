"""What only a fresh process can show: imports, exits, forks, memory and the choice of runtime."""

import os
import subprocess
import sys
import textwrap

import onnx
import pytest
from outside import EMULATOR
from small_models import add, counting_loop, identity, parse, stumps
from systems import as_elsewhere, needs_cc, needs_fork, needs_proc, not_on_windows

import ortcy

PRELUDE = (
    "import os, sys, threading, time\nimport numpy as np\nimport ortcy\nx = np.ones((1, 4), 'f')\n"
)


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs a script beside some models. It must succeed, and print nothing on stderr."""
    folder = tmp_path_factory.mktemp("models")
    models = {
        "add": add(),
        "loop": counting_loop(),
        "text": identity(object),
        "trees": stumps([1, 2, 3], zipmap=True),
        "product": parse("g (float[N, N] X) => (float[N, N] Y) { Y = MatMul(X, X) }"),
    }
    for name, model in models.items():
        onnx.save(model, folder / f"{name}.onnx")

    def run(script, status=0, **environment):
        environment["PYTHONIOENCODING"] = "utf-8"
        done = subprocess.run(
            [
                sys.executable,
                "-W",
                "ignore::DeprecationWarning",
                "-c",
                PRELUDE + textwrap.dedent(script),
            ],
            cwd=folder,
            env={k: v for k, v in (os.environ | environment).items() if v is not None},
            capture_output=True,
            encoding="utf-8",
            timeout=600,
        )
        assert (done.returncode, as_elsewhere(done.stderr)) == (status, "")
        return done.stdout.strip()

    return run


def test_the_plain_path_imports_no_other_library(python):
    script = """
        ortcy.OrtSession("add.onnx").run([[1, 2, 3, 4]])
        heavy = set("onnx ml_dtypes pandas polars pyarrow scipy asyncio".split())
        print(heavy & set(sys.modules), os.environ["ORT_DISABLE_TELEMETRY"])
    """
    assert python(script, ORT_DISABLE_TELEMETRY=None) == "set() 1"


def test_what_serving_does_not_need_is_imported_at_its_first_use(python):
    script = """
        ortcy.OrtSession("add.onnx").run([[1, 2, 3, 4]])
        assert not {"ortcy.custom", "ortcy.kernels"} & set(sys.modules)
        assert "kernels" in dir(ortcy) and not hasattr(ortcy, "kernel")
        print(ortcy.kernels.cuda.gemm.__name__, ortcy.custom.optional is ortcy.optional)
    """
    assert python(script).split() == ["gemm", "True"]


def test_the_runtime_describes_itself():
    import onnxruntime

    assert ortcy.get_ort_c_api_supported_version() == 16
    assert "CPUExecutionProvider" in ortcy.ort_get_available_providers()
    assert "git-" in ortcy.get_ort_build_info()
    assert os.path.exists(ortcy.get_ort_library_path())
    if "ORTCY_RUNTIME" not in os.environ:
        assert ortcy.get_ort_version() == onnxruntime.__version__


ASK_VERSION = """
try:
    print(ortcy.get_ort_version())
except ortcy.RuntimeUnavailable as error:
    print(error)
"""


def test_a_named_runtime(python, tmp_path):
    assert (
        python(ASK_VERSION, ORTCY_RUNTIME=ortcy.get_ort_library_path()) == ortcy.get_ort_version()
    )
    for library, cause in [
        (tmp_path / "absent.so", "cannot load"),
        (ortcy.get_ort_ext_libs()[0], "is not onnxruntime's C library"),
    ]:
        message = python(ASK_VERSION, ORTCY_RUNTIME=str(library))
        assert cause in message and "pip install" in message


@needs_cc
def test_a_named_runtime_that_is_too_old(python, tmp_path):
    (tmp_path / "old.c").write_text("""
        static const char* version(void) { return "1.15.1"; }
        static const void* base[] = {0, (const void*)version};
        const void* OrtGetApiBase(void) { return base; }
    """)
    subprocess.run(["cc", "-shared", "-fPIC", "old.c", "-o", "old.so"], cwd=tmp_path, check=True)
    message = python(ASK_VERSION, ORTCY_RUNTIME=str(tmp_path / "old.so"))
    assert "1.15.1, which lacks version 16" in message and "pip install" in message


def test_a_wheel_without_the_library(python, tmp_path):
    (tmp_path / "onnxruntime").mkdir()
    (tmp_path / "onnxruntime" / "__init__.py").touch()
    script = f"sys.path.insert(0, {str(tmp_path)!r})" + ASK_VERSION
    assert "onnxruntime>=1.19" in python(script, ORTCY_RUNTIME=None)


def test_sharing_the_python_packages_runtime(python):
    import onnxruntime

    if ortcy._runtime.locate.release(onnxruntime.__version__) < (1, 23):
        pytest.skip("needs onnxruntime 1.23")
    script = """
        import onnxruntime
        stock, ours = onnxruntime.InferenceSession("add.onnx"), ortcy.OrtSession("add.onnx")
        assert not ortcy._system.is_loaded(ortcy.get_ort_library_path())
        print(stock.run(None, {"X": x})[0].sum(), ours.run_1_1(x).sum())
    """
    assert python(script, ORTCY_RUNTIME=None) == "8.0 8.0"


def test_exit_with_live_objects(python):
    python("""
        session = ortcy.OrtSession("add.onnx", intra_op_num_threads=3)
        kept = session.bind([x]), session.run([np.ones((99999, 4))]), session.run_with_ort_values(x)
        session.run([x], timeout=1000)
        def spin():
            while True:
                session.run([x])
        threading.Thread(target=spin, daemon=True).start()
        loop = ortcy.OrtSession("loop.onnx")
        threading.Thread(target=loop.run, args=([10**15],), daemon=True).start()
        time.sleep(0.1)
    """)


@pytest.mark.parametrize("work", ["loop.run([10**15])", "ortcy.OrtSession('loop.onnx')"])
@not_on_windows("calls the C library as POSIX has it")
def test_exit_under_a_daemon_keeps_the_output_and_status(python, work):
    script = f"""
        import ctypes, signal
        signal.alarm(120)
        libc, loop = ctypes.CDLL(None), ortcy.OrtSession("loop.onnx")
        def spin():
            while True:
                {work}
        threading.Thread(target=spin, daemon=True).start()
        os.dup2(os.pipe()[0], 0)
        threading.Thread(target=libc.getchar, daemon=True).start()  # holds the lock of stdin
        time.sleep(0.2)
        print("from Python")
        libc.fdopen.restype = ctypes.c_void_p  # a stream that Python does not flush itself
        libc.fputs(b"from C\\n", ctypes.c_void_p(libc.fdopen(os.dup(1), b"w")))
        sys.exit(3)
    """
    assert python(script, status=3, PYTHONUNBUFFERED=None) == "from Python\nfrom C"


@pytest.mark.skipif(EMULATOR, reason="qemu aborts if the child of a fork starts a thread")
# A child of gcc's AddressSanitizer hangs if another thread was allocating during the fork.
@pytest.mark.parametrize(
    "state", ["idle", pytest.param("running", marks=pytest.mark.unsanitized), "parallel"]
)
@needs_fork
def test_fork(python, state):
    script = f"""
        import signal, warnings
        import onnxruntime
        warnings.filterwarnings("ignore", "sess_options is read in part")  # by an old runtime
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 3
        if {state == "parallel"}:
            options.execution_mode = onnxruntime.ExecutionMode.ORT_PARALLEL
        session = ortcy.OrtSession("product.onnx", options)
        ones = np.ones((200, 200), "f")
        call = session.bind([ones])
        session.run([ones], timeout=600)
        def spin():
            while True:
                session.run([ones])
        if {state == "running"}:
            threading.Thread(target=spin, daemon=True).start()
        else:
            time.sleep(0.5)  # until the threads that have just started are idle
        for _ in range(5):
            if (child := os.fork()) == 0:
                signal.alarm(300)
                assert session.run([ones], timeout=600)[0][5, 5] == call()[0][5, 5] == 200
                try:
                    ortcy.OrtSession("loop.onnx", log_severity_level=4).run([10**15], timeout=0.01)
                except ortcy.RunTimeout:
                    session.close()
                    sys.exit(0)
                sys.exit(1)
            assert os.waitpid(child, 0)[1] == 0
    """
    python(script)


@pytest.mark.unsanitized
@needs_proc
def test_memory_stays_flat(python):
    script = """
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE")
        def growth(count, *calls):
            sizes = []
            for repeats in (count // 10, count):
                for _ in range(repeats // len(calls)):
                    for call in calls:
                        try:
                            call()
                        except ortcy.OrtError:
                            assert call in failing
                sizes.append(resident())
            return sizes[1] - sizes[0]
        def opened(name):
            return ortcy.OrtSession(name + ".onnx", intra_op_num_threads=1, log_severity_level=4)
        add, text, trees, product = map(opened, ["add", "text", "trees", "product"])
        failing = [lambda: text.run([[None]]), lambda: product.run([x]), lambda: add.bind(x, x)]
        others = [lambda: text.run([["a" * 99]]), lambda: add.run_with_ort_values(x)]
        print(
            growth(1_000_000, lambda: add.run([x]), lambda: trees.run([x])),
            growth(30_000, *others, lambda: add.bind(x)),
            growth(100_000, *failing),
            growth(1000, lambda: opened("add").close()),
        )
    """
    assert max(map(int, python(script).split())) < 1 << 20

"""A child that is forked while another thread holds one of ortcy's locks can go on."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from outside import EMULATOR
from systems import needs_fork
from tree_models import CASES

import ortcy

pytestmark = [
    needs_fork,
    pytest.mark.skipif(bool(EMULATOR), reason="qemu aborts if a child starts a thread"),
]

PRELUDE = f"""
import os, signal, sys, threading
import numpy as np
import ortcy
from ortcy._system import locks

PATH = {str(CASES / "xgb_reg_nan.onnx")!r}
entered, forked = threading.Event(), threading.Event()

def fork_during(call):
    thread = threading.Thread(target=call)
    thread.start()
    assert entered.wait(60)
    if (child := os.fork()) == 0:
        signal.alarm(100)
        call()
        os._exit(0)
    forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
    entered.clear(), forked.clear()
"""


def run(script):
    command = [sys.executable, "-W", "ignore", "-c", PRELUDE + textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


def test_a_fork_waits_for_the_first_load_and_its_imports():
    run("""
        locks.LONGEST_WAIT_SECONDS = 100
        def notice(event, arguments):
            if event == "import" and arguments[0].startswith(("onnx.", "ortcy._graph")):
                entered.set()
        sys.addaudithook(notice)
        fork_during(lambda: ortcy.OrtSession(PATH, intra_op_num_threads=1))
    """)


def test_a_lock_that_is_held_for_longer_is_free_in_the_child():
    run("""
        from ortcy._load.source import Source
        locks.LONGEST_WAIT_SECONDS = 0

        def pause_in(owner, name):
            def paused(*args, function=getattr(owner, name), **options):
                if threading.current_thread() is not threading.main_thread():
                    entered.set()
                    forked.wait()
                return function(*args, **options)
            setattr(owner, name, paused)

        model = ortcy.Predictor(PATH, intra_op_num_threads=1)
        rows = np.ones((2, model.session.get_inputs()[0].shape[1]), "f")
        pause_in(Source, "parse")  # which the first explanation calls under a lock
        fork_during(lambda: model.contributions(rows, background=rows))
        pause_in(ortcy._load.scan, "initializer_spans")  # in a cached_property
        fork_during(lambda: Source.of(PATH))

        with locks.new_lock():  # one that the forking thread holds is still its own
            child = os.fork()
        assert child == 0 or os.waitpid(child, 0)[1] == 0
    """)


def test_the_library_makes_its_locks_in_one_way():
    """The command line is left out, for it never forks."""
    package = Path(ortcy.__file__).parent
    for path in [*package.rglob("*.py"), *package.rglob("*.pyx")]:
        if not {"_cli", "_system"} & set(path.parts):
            assert "Lock()" not in path.read_text(), f"{path} must use _system.locks.new_lock"

"""`ortcy predict` leaves no temporary file when a signal ends it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from cli_data import CSV
from systems import not_on_windows

from ortcy._cli.files import whole_file

pytestmark = [pytest.mark.unsanitized, not_on_windows("a process that is killed there is not told")]
# Stops where both the copy of standard input and the partial output exist.
PAUSED = """
import sys, time
from ortcy._cli import main
from ortcy._cli.tables.writers import Writer

Writer.finish = lambda _: print(flush=True) or time.sleep(60)
sys.exit(main(["predict", "model.txt", "-", "-o", "work/out.csv"]))
"""


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_files(predict, name):
    number = getattr(signal, name)
    Path("work").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"TMPDIR": os.path.abspath("work")}
    handler = signal.signal(number, signal.SIG_DFL)  # the tests may run under nohup
    with subprocess.Popen([sys.executable, "-c", PAUSED], env=environment, **pipes) as child:
        signal.signal(number, handler)
        child.stdin.write(CSV.encode())
        child.stdin.close()
        child.stdout.readline()
        assert len(list(Path("work").glob(".ortcy*"))) == 2
        child.send_signal(number)
        assert child.wait(30) == -number
    assert not os.listdir("work")


def test_an_ignored_signal_stays_ignored(tmp_path):
    handler = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with whole_file(str(tmp_path / "out")) as file:
            signal.raise_signal(signal.SIGHUP)
            file.write(b"whole")
    finally:
        signal.signal(signal.SIGHUP, handler)
    assert (tmp_path / "out").read_bytes() == b"whole"

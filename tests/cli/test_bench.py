import os
import re
import sys
from array import array
from pathlib import Path

import numpy as np
import onnx
from small_models import add, parse, rows
from systems import not_on_windows

from ortcy._cli.bench import Timing, _summary

BRIEF = ["--seconds", "0"]


def test_the_figures(cli):
    done = cli("bench", "trees.onnx", "--batch", "20,1", "--json", *BRIEF)
    assert (done.status, done.err) == (0, "")
    assert [result["batch"] for result in done.json["results"]] == [1, 20]
    for result in done.json["results"]:
        stock, ours = result["onnxruntime"], result["ortcy"]
        assert result["speedup"] == stock["median_us"] / ours["median_us"]
        assert all(0 < t["median_us"] <= t["p99_us"] and t["calls"] >= 5 for t in (stock, ours))


def test_median_and_p99():
    assert _summary(array("q", range(200_000, 0, -1000))) == Timing(100.5, 198, 200)
    assert _summary(array("q", [1000, 9000, 2000])) == Timing(2, 9, 3)


def test_given_rows_fill_any_batch(cli):
    np.save("x.npy", rows(7))
    lines = cli("bench", "add.onnx", "-i", "x.npy", "--batch", "2,1000", *BRIEF).out.splitlines()
    assert [line.split()[0] for line in lines[2:]] == ["batch", "2", "1,000"]
    np.save("x.npy", rows(0))
    cli("bench", "add.onnx", "-i", "x.npy").assert_refused("x.npy", "no rows")


def test_a_fixed_batch_size(cli):
    onnx.save(add("3, 4"), "fixed.onnx")
    np.save("x.npy", rows(3))
    for flags in ([], ["-i", "x.npy"]):
        (result,) = cli("bench", "fixed.onnx", "--json", *flags, *BRIEF).json["results"]
        assert result["batch"] == 3
        cli("bench", "fixed.onnx", "--batch", "5", *flags).assert_refused("fixed at 3")


def test_different_answers_fail(cli):
    onnx.save(parse("g (float[N, 4] X) => (float[N, 4] Y) { Y = Neg(X) }"), "neg.onnx")
    done = cli("bench", "add.onnx", "--reference", "neg.onnx", "--batch", "500", *BRIEF)
    assert done.status == 1 and "the answers differ" in done.out


def test_plots(cli, monkeypatch):
    os.rename("add.onnx", "$\\x$.onnx")  # would be a broken formula to matplotlib
    for name, start in (("times.png", b"\x89PNG"), ("times.SVG", b"<?xml")):
        assert cli("bench", "$\\x$.onnx", "--batch", "500", "--plot", name, *BRIEF).status == 0
        assert Path(name).read_bytes().startswith(start)
    cli("bench", "trees.onnx", "--plot", "times").assert_refused("times", ".png")
    cli("bench", "trees.onnx", "--plot", "absent/times.png").assert_refused("folder")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    cli("bench", "trees.onnx", "--plot", "times.png").assert_refused("pip install matplotlib")


@not_on_windows("Windows has no openpty")
def test_the_progress_bar_is_only_for_a_terminal(cli, monkeypatch):
    screen, device = os.openpty()
    with open(device, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal)
        done = cli("bench", "add.onnx", "--batch", "500", *BRIEF)
        shown = b""
        while not re.search(rb"\r +\r$", shown):
            shown += os.read(screen, 4096)
    os.close(screen)
    assert b"[######" in shown and b"batches of 500" in shown
    assert "#" not in done.out

"""info, explain and accelerate, and the mistakes that every command must name."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from small_models import parse, rows, stumps
from stock import stock_session, stock_session_with_kernels
from systems import IS_WINDOWS, as_elsewhere, make_link
from tree_models import CASES, assert_same_answers, stump, tree_model

import ortcy

MODEL_COMMANDS = [["explain"], ["accelerate", "-o", "out.onnx"], ["check"], ["bench"]]


def test_info(cli, isa):
    facts = cli("info", "--json").json
    assert (facts["ortcy"], facts["c_api_version"]) == (ortcy.__version__, 16)
    assert facts["onnxruntime"] == onnxruntime.__version__ or "ORTCY_RUNTIME" in os.environ
    assert facts["instruction_set"] == isa
    assert "CPUExecutionProvider" in facts["providers"]
    assert "TreeRegressor" in facts["operators"]["ai.ortcy"]
    assert Path(facts["runtime_path"]).is_file()
    text = cli("info").out
    assert facts["runtime_path"] in text and "MyCustomOp" in text


@pytest.mark.parametrize("command", [["info"], ["explain", "trees.onnx"]])
def test_an_unknown_instruction_set(cli, monkeypatch, command):
    monkeypatch.setenv("ORTCY_ISA", "mmx")
    cli(*command).assert_refused("ORTCY_ISA", "mmx")


def test_explain(cli):
    found = cli("explain", "trees.onnx", "--json").json
    assert found["inputs"] == [{"name": "X", "type": "tensor(float)", "shape": [None, 4]}]
    assert [output["name"] for output in found["outputs"]] == ["label", "maps"]
    assert [(node["node"], node["accelerated"]) for node in found["nodes"]] == [("trees", True)]
    assert "[?, 4]" in cli("explain", "trees.onnx").out
    assert "no node of this model is a candidate" in cli("explain", "add.onnx").out


def test_explain_says_why_not(cli):
    weights = [(0, 1, 0, np.nan), (0, 2, 0, 2)]
    attributes = stump(weights, aggregate_function="MAX")
    onnx.save(tree_model("TreeEnsembleRegressor", attributes), "nan.onnx")
    (node,) = cli("explain", "nan.onnx", "--json").json["nodes"]
    assert not node["accelerated"] and "NaN" in node["reason"]


def test_a_known_error_is_repaired_or_else_told_once_with_its_flag(cli):
    model = CASES / "xgb_softprob_two.onnx"
    for command in (["explain", model], ["accelerate", model, "-o", "out.onnx"]):
        done = cli(*command, "--no-fix-known-errors")
        assert (done.out.count("--fix-known-errors"), done.err) == (1, "")
        assert cli(*command, "--json").json["warnings"] == []
    done = cli("check", model, "--rows", "50")
    assert done.status == 0 and "the repair is off in this comparison" in done.err
    assert cli("check", model, "--rows", "50", "--fix-known-errors").status == 1
    done = cli("check", "out.onnx", "--reference", model, "--rows", "50")
    assert done.status == 1 and "can give wrong labels" in done.err


def test_names_are_shown_as_text(cli):
    model = stumps()
    model.graph.node[0].name = "forêt\x1b[2J\nsecond"
    onnx.save(model, "named.onnx")
    assert r"forêt\x1b[2J\nsecond" in cli("explain", "named.onnx").out
    assert cli("explain", "named.onnx", "--json").json["nodes"][0]["node"].endswith("\nsecond")


def test_accelerate(cli):
    before = Path("trees.onnx").read_bytes()
    found = cli("accelerate", "trees.onnx", "-o", "out.onnx", "--json").json
    assert found["bytes"] == os.path.getsize("out.onnx")
    assert Path("trees.onnx").read_bytes() == before
    assert "ai.ortcy" in [node.domain for node in onnx.load("out.onnx").graph.node]
    feeds = {"X": rows(50)}
    answers = stock_session_with_kernels("out.onnx").run(None, feeds)
    assert_same_answers(answers, stock_session(before).run(None, feeds))


def test_accelerate_never_overwrites_an_input(cli):
    model = parse("g (float[N] X) => (float[N] Y) { Y = Add(X, W) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(1, "f"), "W"))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    make_link("m.onnx", "soft")
    os.link("m.onnx", "hard")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for output in ("m.onnx", "./m.onnx", "soft", "hard", "weights"):
        cli("accelerate", "m.onnx", "-o", output).assert_refused(output, "it is an input")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    os.mkdir("elsewhere")
    assert cli("accelerate", "m.onnx", "-o", "elsewhere/m.onnx").status == 0
    assert stock_session("elsewhere/m.onnx").run(None, {"X": np.ones(1, "f")})[0] == 2


def test_a_failed_write_leaves_the_old_file(cli, monkeypatch):
    def disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    Path("out.onnx").write_text("old")
    os.chmod("out.onnx", 0o640)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", disk_full)
        cli("accelerate", "trees.onnx", "-o", "out.onnx").assert_refused("out.onnx", "No space")
    assert Path("out.onnx").read_text() == "old"
    assert sorted(os.listdir()) == ["add.onnx", "out.onnx", "trees.onnx"]
    assert cli("accelerate", "trees.onnx", "-o", "out.onnx").status == 0
    assert os.stat("out.onnx").st_mode & 0o777 == (0o666 if IS_WINDOWS else 0o640)


@pytest.mark.parametrize(
    ("output", "cause"),
    [("absent/out.onnx", "folder does not exist"), ("absent/", "folder"), (".", "regular file")],
)
def test_a_place_that_cannot_be_written(cli, output, cause):
    cli("accelerate", "trees.onnx", "-o", output).assert_refused(output, cause)


@pytest.mark.parametrize("command", MODEL_COMMANDS, ids=lambda command: command[0])
def test_bad_models(cli, command):
    Path("empty.onnx").touch()
    Path("table.csv").write_text("a,b\n1,2\n")
    Path("cut.onnx").write_bytes(Path("trees.onnx").read_bytes()[:200])
    onnx.save(tree_model("TreeEnsembleRegressor", stump(nodes_truenodeids=[9, 0, 0])), "bad.onnx")
    cli(*command, "absent.onnx").assert_refused("absent.onnx", "No such file")
    cli(*command, "bad.onnx").assert_refused("bad.onnx", "'trees' is malformed")
    for name in ("empty.onnx", "table.csv", "cut.onnx"):
        cli(*command, name).assert_refused(name)
    assert not Path("out.onnx").exists()


def test_an_unknown_operator_or_library(cli):
    onnx.save(parse("g (float[N] X) => (float[N] Y) { Y = Frobnicate(X) }"), "odd.onnx")
    cli("explain", "odd.onnx").assert_refused("odd.onnx", "Frobnicate")
    cli("check", "add.onnx", "--lib", "./absent.so").assert_refused("absent.so")


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "frobnicate",
        "accelerate add.onnx",
        "check add.onnx --rtol nan",
        "check add.onnx --rows 0",
        "check add.onnx --row-shape 3",
        "bench add.onnx --batch 1,x",
    ],
)
def test_bad_arguments(cli, arguments):
    cli(*arguments.split()).assert_refused("--help")


def test_as_a_program(cli):
    def program(*arguments, **streams):
        command = [sys.executable, "-m", "ortcy", *arguments]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        done = subprocess.run(command, text=True, timeout=300, **streams)
        return done.returncode, done.stdout, as_elsewhere(done.stderr)

    assert program("--version") == (0, f"ortcy {ortcy.__version__}\n", "")
    assert program("check", "x.onnx") == (2, "", "ortcy: x.onnx: No such file or directory\n")
    reader, writer = os.pipe()
    os.close(reader)
    assert program("info", stdout=writer) == (141, None, "")
    os.close(writer)

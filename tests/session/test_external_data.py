"""Weights in files beside the model, which ortcy reads itself to edit or pickle a model."""

import os
import pickle
import sys

import numpy as np
import onnx
import outside
import pytest
from onnx import TensorProto, helper
from small_models import parse
from stock import stock_session
from systems import IS_WINDOWS, needs_fork, needs_links, not_on_windows

import ortcy
from ortcy import ModelError, OrtSession
from ortcy._load import scan

W = np.float32([1, 2, 4])
X = np.float32([[10, 20, 30]])


def external(name="w", dims=(3,), element=TensorProto.FLOAT, **entries):
    tensor = TensorProto(name=name, data_type=element, dims=dims, data_location="EXTERNAL")
    for key, value in ({"location": "w.bin"} | entries).items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def adding(tensor, *, zipmap=False):
    """x + w. A session parses the model only if it has the ZipMap."""
    text = "g (float[N, 3] x) => (float[N, 3] y) { y = Add(x, w) }"
    if zipmap:
        text = """g (float[N, 3] x) => (seq(map(int64, float)) y) {
            sum = Add(x, w)
            y = ai.onnx.ml.ZipMap<classlabels_int64s = [0, 1, 2]>(sum)
        }"""
    model = parse(text)
    is_sparse = isinstance(tensor, onnx.SparseTensorProto)
    (model.graph.sparse_initializer if is_sparse else model.graph.initializer).append(tensor)
    return model.SerializeToString()


def saved(folder, model, data=None):
    folder.mkdir(exist_ok=True)
    (folder / "w.bin").write_bytes(W.tobytes() if data is None else data)
    (folder / "model.onnx").write_bytes(model)
    return folder / "model.onnx"


def assert_adds(path, weights=W):
    session = OrtSession(path, zipmap=False)
    copy = pickle.loads(pickle.dumps(session))
    for each in (session, copy, OrtSession(ortcy.accelerate(path), zipmap=False)):
        np.testing.assert_array_equal(each.run([X])[0], X + weights)


@pytest.mark.parametrize("zipmap", [False, True])
@needs_links
def test_the_links_of_a_hugging_face_cache(tmp_path, zipmap):
    saved(tmp_path / "blobs", adding(external(), zipmap=zipmap))
    (tmp_path / "snapshot").mkdir()
    for name in ("model.onnx", "w.bin"):
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{name}")
    stock_session(str(tmp_path / "snapshot/model.onnx"))
    assert_adds(tmp_path / "snapshot/model.onnx")


@pytest.mark.parametrize("link", [os.link, pytest.param(os.symlink, marks=needs_links)])
def test_a_link_within_the_folder(tmp_path, link):
    path = saved(tmp_path, adding(external(location="link.bin"), zipmap=True))
    link(tmp_path / "w.bin", tmp_path / "link.bin")
    assert_adds(path)


def test_a_tensor_without_a_length_takes_only_its_own_bytes(tmp_path):
    data = np.float32([9, *W, 9]).tobytes()
    assert_adds(saved(tmp_path, adding(external(offset=4), zipmap=True), data))


@pytest.mark.parametrize("zipmap", [False, True])
def test_a_sparse_initializer(tmp_path, zipmap):
    indices = helper.make_tensor("indices", TensorProto.INT64, [2], [0, 2])
    sparse = helper.make_sparse_tensor(external(dims=[2], length=8), indices, [3])
    assert_adds(saved(tmp_path, adding(sparse, zipmap=zipmap)), np.float32([1, 0, 2]))


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "../other/w.bin"}, "outside"),
        pytest.param({"location": "leaves.bin"}, "outside", marks=needs_links),
        ({"location": "absent.bin"}, "absent.bin"),
        ({"location": "pipe"}, "not a regular file"),
        ({"offset": 4}, "no 12 bytes at offset 4"),
        ({"offset": -1}, "no 12 bytes"),
        ({"length": 2**62}, "has no"),
        ({"length": "many"}, "many"),
    ],
)
def test_data_that_cannot_be_read(tmp_path, entries, cause):
    saved(tmp_path / "other", b"")
    path = saved(tmp_path / "model", adding(external(**entries), zipmap=True))
    if IS_WINDOWS:  # its pipes are not in folders
        os.mkdir(tmp_path / "model/pipe")
    else:
        (tmp_path / "model/leaves.bin").symlink_to("../other/w.bin")
        os.mkfifo(tmp_path / "model/pipe")
    with pytest.raises(ModelError, match=f"external data.*{cause}"):
        OrtSession(path)


@pytest.mark.parametrize(
    "how",
    ["overwritten", pytest.param("replaced", marks=not_on_windows("onnxruntime holds the file"))],
)
def test_pickling_refuses_data_that_has_changed(tmp_path, how):
    path, data = saved(tmp_path, adding(external())), tmp_path / "w.bin"
    os.utime(data, (1, 1))
    session = OrtSession(path)
    target = data if how == "overwritten" else tmp_path / "new.bin"
    with target.open("r+b" if how == "overwritten" else "wb") as file:
        file.write((-W).tobytes())
    if how == "replaced":
        os.utime(target, (1, 1))
        target.replace(data)
    with pytest.raises(ModelError, match=r"'w\.bin' has changed since the model was loaded"):
        pickle.dumps(session)


@needs_fork
def test_a_reload_after_a_fork_refuses_data_that_has_changed(tmp_path):
    saved(tmp_path, adding(external()))
    script = """if True:
        import os, numpy as np, onnxruntime, ortcy
        options = onnxruntime.SessionOptions()
        options.execution_mode = onnxruntime.ExecutionMode.ORT_PARALLEL  # forces the reload
        session = ortcy.OrtSession("model.onnx", options)
        np.zeros(3, "f").tofile("new.bin")
        os.replace("new.bin", "w.bin")
        if os.fork() == 0:
            try:
                print(session.run([[[0, 0, 0]]]), flush=True)
            except ortcy.ModelError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
    """
    assert "has changed since" in outside.call([sys.executable, "-c", script], tmp_path)


def test_the_working_directory_is_that_of_the_load(tmp_path, monkeypatch):
    saved(tmp_path / "first", b"")
    saved(tmp_path / "second", b"", (-W).tobytes())
    monkeypatch.chdir(tmp_path / "first")
    source = ortcy._load.source.Source.of(adding(external()))
    monkeypatch.chdir(tmp_path / "second")
    assert source.parse().graph.initializer[0].raw_data == W.tobytes()


def test_the_scan_finds_every_location():
    model = onnx.load_from_string(adding(external()))
    large = onnx.numpy_helper.from_array(np.ones(10_000), "large")
    model.graph.initializer.extend([large, external("far", location="é/" * 100)])
    model.graph.node.append(helper.make_node("Constant", [], ["c"], value=external(location="c")))
    content = model.SerializeToString()
    found = scan.external_locations(content, scan.initializer_spans(content))
    assert found == {"w.bin", "é/" * 100, "c"}

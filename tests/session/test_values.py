"""Every kind of ONNX value, in and out."""

import gc

import ml_dtypes
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper
from small_models import add, identity, identity_of, parse, rows, stumps
from stock import stock_session

import ortcy
from ortcy import InputError, OrtError, OrtSession, OrtValue

NUMPY_TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
FLOAT8_TYPES = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
same = np.testing.assert_array_equal


@pytest.mark.parametrize("dtype", [*NUMPY_TYPES, "bfloat16", *FLOAT8_TYPES])
def test_tensors_of_any_type_and_shape(dtype):
    session = OrtSession(identity(dtype))
    for shape in [(), (0,), (2, 0, 3), (3,), (2, 1, 3), (200, 200)]:
        x = (np.arange(np.prod(shape, dtype=int)) % 7).astype("f").astype(dtype).reshape(shape)
        same(session.run_1_1(x), x, strict=True)


@pytest.mark.parametrize(
    ("name", "values"), [("int4", [-8, -1, 0, 7, 3]), ("uint4", [15, 0, 8, 1, 9])]
)
def test_packed_integers(name, values):
    x = np.array(values).astype(getattr(ml_dtypes, name))
    session = OrtSession(
        parse(f"""g ({name}[N] X, {name} Z) => (float[N] F, {name}[N] Q) {{
        one = Constant<value = float {{1}}>()
        F = DequantizeLinear(X, one)
        Q = QuantizeLinear(F, one, Z)
    }}""")
    )
    floats, quantized = session.run([x, 0])
    same(floats, values)
    same(quantized, x, strict=True)
    same(OrtValue(x).numpy(), x, strict=True)
    with pytest.raises(InputError, match=f"16 at .0. is outside the range of {name}"):
        session.run([np.array([16]), 0])


def test_bools_that_are_not_0_or_1():
    session = OrtSession(parse("g (bool[N] X) => (float[N] Y) { Y = Cast<to = 1>(X) }"))
    same(session.run_1_1(np.uint8([0, 1, 2, 255]).view(bool)), [0, 1, 1, 1])


@pytest.fixture(scope="module")
def text_identity():
    return OrtSession(identity(object))


@given(st.lists(st.text(max_size=5), max_size=6))
def test_any_text_survives(text_identity, texts):
    assert text_identity.run_1_1(texts).tolist() == texts


@pytest.mark.parametrize("dtype", ["U", ">U4", "S", "O", "T"])
def test_string_dtypes(text_identity, dtype):
    if dtype == "T" and np.__version__ < "2":
        pytest.skip("StringDType came with numpy 2")
    texts = ["ab", "cd", "e", "", "a\0b", "é€"]
    x = np.array([t.encode() for t in texts] if dtype == "S" else texts, dtype)
    assert text_identity.run_1_1(x).tolist() == texts
    assert (
        text_identity.run_1_1(x.reshape(2, 3).T).tolist()
        == np.array(texts).reshape(2, 3).T.tolist()
    )
    assert text_identity.run_1_1(x[:1].reshape(())).shape == ()


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (["a", None], "element 1 is None"),
        (["a", float("nan")], "element 1 is nan"),
        (np.array([np.nan]), "NaN"),
        (np.arange(2), "not text"),
        ([b"\xff"], "not UTF-8"),
        (["\ud800"], "surrogates"),
    ],
)
def test_what_is_not_text(text_identity, value, cause):
    with pytest.raises(InputError, match=f"input 'X'.*{cause}"):
        text_identity.run([value])


def test_sequences():
    session = OrtSession(identity_of(helper.make_sequence_type_proto(FLOATS)))
    assert session.get_inputs()[0].type == "seq(tensor(float))"
    assert [a.tolist() for a in session.run_1_1([np.float32([1, 2]), [[3]]])] == [[1, 2], [[3]]]
    assert session.run_1_1([]) == []
    (value,) = session.run_with_ort_values([[np.full(9, 5, "f")]])
    assert session.run_1_1(value)[0].tolist() == value.to_python()[0].tolist() == [5] * 9
    with pytest.raises(InputError, match=r"input 'X'.*in item 1, it is text"):
        session.run([[[1], ["a"]]])


@pytest.mark.parametrize("keys", [["a", "b", "c"], [5, -1, 7]])
def test_maps(keys):
    text = isinstance(keys[0], str)
    vocabulary = {"string_vocabulary" if text else "int64_vocabulary": keys}
    model = identity_of(helper.make_map_type_proto(8 if text else 7, FLOATS))
    model.graph.node[0].CopyFrom(
        helper.make_node("DictVectorizer", ["X"], ["Y"], domain="ai.onnx.ml", **vocabulary)
    )
    model.graph.output[0].type.CopyFrom(FLOATS)
    session = OrtSession(with_ml(model))
    same(session.run({"X": {keys[2]: 2, keys[0]: 0.5}})[0], [[0.5, 0, 2]])
    same(session.run([{}])[0], [[0, 0, 0]])


def with_ml(model):
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))
    return model


def test_optionals():
    session = OrtSession(
        parse("""g (optional(float[N]) X) => (bool H, optional(float[N]) Y) {
        H = OptionalHasElement(X)
        Y = Identity(X)
    }""")
    )
    assert session.run([None]) == session.run({}) == session.run([]) == [False, None]
    has, y = session.run([[1, 2]])
    assert has and y.tolist() == [1, 2]
    empty = session.run_with_ort_values({})[1]
    assert not empty.has_value() and session.run([empty]) == [False, None]


@pytest.mark.parametrize("accelerate", [True, False])
@pytest.mark.parametrize("labels", [[7, -2, 3], ["z", "é", "a"]])
def test_zipmap(labels, accelerate):
    model = stumps(labels, zipmap=True)
    session, stock = OrtSession(model, accelerate=accelerate), stock_session(model)
    arrays = OrtSession(model, accelerate=accelerate, zipmap=False)
    assert session.get_outputs()[1].type == stock.get_outputs()[1].type
    assert arrays.get_outputs()[1] == ortcy.metadata.NodeArg("maps", "tensor(float)", [None, 3])
    assert arrays.classes_.tolist() == session.classes_.tolist() == labels
    for x in (rows(1), rows(5), rows(3000)):
        maps, expected = session.run([x])[1], stock.run(None, {"X": x})[1]
        assert maps == expected and list(maps[0]) == list(expected[0])
        assert arrays.run([x])[1].tolist() == [[row[label] for label in labels] for row in expected]
    assert session.run_with_ort_values([x])[1].to_python() == expected


def test_many_inputs_and_outputs():
    count = 40
    inputs, outputs = (", ".join(f"float[1] {c}{i}" for i in range(count)) for c in "xy")
    body = " ".join(f"y{i} = Neg(x{i})" for i in range(count))
    session = OrtSession(parse(f"g ({inputs}) => ({outputs}) {{ {body} }}"), accelerate=False)
    same(session.run([[i] for i in range(count)]), -np.arange(count)[:, None])


def test_no_inputs():
    session = OrtSession(parse("g () => (float Y) { Y = Constant<value = float {3}>() }"))
    assert session.run() == session.run([]) == session.run(None, {}) == [3]


def test_overridable_initializers():
    session = OrtSession(
        parse("g (float[2] X, float[2] W = {1, 2}) => (float[2] Y) { Y = Mul(X, W) }")
    )
    assert [arg.name for arg in session.get_inputs()] == ["X"]
    assert [arg.name for arg in session.get_overridable_initializers()] == ["W"]
    same(session.run_1_1([3, 3]), [3, 6])
    same(session.run({"X": [3, 3], "W": [0, -1]})[0], [0, -3])


def test_external_data(tmp_path):
    import pickle

    model = parse("g (float[N, 4] X) => (float[N, 300] Y) { Y = MatMul(X, W) }")
    weights = rows(4, 300)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "W"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    session = OrtSession(tmp_path / "m.onnx", accelerate=False)
    stored = pickle.dumps(session)
    same(session.run_1_1(np.eye(4)), weights)
    session.close()
    (tmp_path / "w.bin").unlink()
    same(pickle.loads(stored).run_1_1(np.eye(4)), weights)


def test_large_outputs_are_views_that_outlive_the_session():
    x = rows(100_000)
    with OrtSession(add()) as session:
        y = session.run_1_1(x)
        session.run_1_1(-x)
    del session
    gc.collect()
    assert not y.flags.owndata and y.flags.writeable
    same(y, x + x)


def test_outputs_never_alias():
    session = OrtSession(
        parse("g (float[N, 4] X) => (float[N, 4] X, float[N, 4] Y) { Y = Neg(X) }")
    )
    x = rows(10_000)
    arrays = [x, *session.run(["X", "Y", "Y"], {"X": x})]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])
    passed = session.run_with_ort_values([x.astype("d")])[0]  # over a temporary
    session.run([-x.astype("d")])
    same(passed.numpy(), x)


class TestOrtValue:
    def test_shares_memory_both_ways(self):
        x = rows(3)
        value = OrtValue(x)
        assert (value.shape(), value.dtype, value.data_type()) == ([3, 4], "f", "tensor(float)")
        assert value.data_ptr() == x.ctypes.data
        for view in (value.numpy(), np.asarray(value), np.from_dlpack(value)):
            assert np.shares_memory(view, x)

    def test_goes_from_model_to_model(self):
        first, second, x = OrtSession(add()), OrtSession(add()), rows(3)
        (middle,) = first.run_with_ort_values(None, {"X": OrtValue(x)})
        first.close()
        view = second.run_with_ort_values([middle])[0].numpy()
        gc.collect()
        same(view, 4 * x)

    def test_read_only_stays_so(self):
        assert not OrtValue(np.frombuffer(bytes(8), "f")).numpy().flags.writeable

    @pytest.mark.parametrize("dtype", ["float32", "bfloat16", *FLOAT8_TYPES])
    def test_dlpack_round_trip(self, dtype):
        class Foreign:
            def __init__(self, value):
                self.__dlpack__, self.__dlpack_device__ = value.__dlpack__, value.__dlpack_device__

        x = rows(3).astype(dtype)
        again = OrtValue(Foreign(OrtValue(x))).numpy()
        assert again.dtype == x.dtype and np.shares_memory(again, x)

    def test_torch(self):
        torch = pytest.importorskip("torch")
        x = torch.tensor([1.5, -2], dtype=torch.bfloat16)
        assert OrtValue(x).data_ptr() == x.data_ptr()
        (y,) = OrtSession(identity("bfloat16")).run_with_ort_values([x])
        assert (
            torch.equal(torch.from_dlpack(y), x) and torch.from_dlpack(y).data_ptr() == y.data_ptr()
        )

    @pytest.mark.parametrize("data", [["a", None], ["a", 1], np.zeros(1, "M8[s]"), object()])
    def test_refusals(self, data):
        with pytest.raises(InputError, match="cannot make an OrtValue"):
            OrtValue(data)


def test_onnxruntimes_way_to_name_the_device():
    x = np.ones(2, "f")
    assert OrtValue.ortvalue_from_numpy(x, "cpu", 0).data_ptr() == x.ctypes.data
    with pytest.raises(OrtError, match=r"abacus|needs"):
        OrtValue.ortvalue_from_numpy(x, "abacus", 0)


def test_an_empty_sequence_is_built_once(monkeypatch):
    session = OrtSession(identity_of(helper.make_sequence_type_proto(FLOATS)))
    assert session.run([[]]) == [[]]
    monkeypatch.setattr(helper, "make_model", None)
    assert session.run([[]]) == [[]]

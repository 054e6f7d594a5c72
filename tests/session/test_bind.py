import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from small_models import add, identity, parse, rows, stumps
from stock import stock_session

from ortcy import InputError, OrtError, OrtSession, OrtValue

same = np.testing.assert_array_equal


def test_reruns_on_the_callers_arrays_without_allocating():
    x, y = rows(3), np.empty((3, 4), "f")
    call = OrtSession(add()).bind([x], [y])
    assert call()[0] is y and call.inputs[0] is x
    x += 1
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak == 0
    same(y, x + x)


def test_a_binding_works_again_after_a_failure():
    model = parse("g (float[3] X, int64[1] I, float[1] U) => (float[1] Y) { Y = Gather(X, I) }")
    x, index, y = np.float32([0, 5, 6, 7])[1:], np.int64([0]), np.zeros(1, "f")
    call = OrtSession(model, log_severity_level=4).bind([x, index, np.zeros(1, "f")], [y])
    for position in range(3):
        index[0] = 9
        with pytest.raises(OrtError, match="out of data bounds"):
            call()
        index[0] = position
        x += 1
        same(call()[0], [x[position]])


def test_an_output_that_is_listed_twice_is_bound_once():
    session = OrtSession(parse("g (float[N] X) => (float[N] Y, float[N] Y) { Y = Neg(X) }"))
    x, y = np.float32([1, 2]), np.zeros(2, "f")
    with pytest.raises(InputError, match="lists that output twice"):
        session.bind([x])
    session.bind([x], {"Y": y})()
    same(y, -x)


def test_threads_that_share_a_binding_do_no_harm():
    x = rows(3)
    call = OrtSession(add()).bind([x])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: [call() for _ in range(5000)], range(4)))
    x += 1
    same(call()[0], x + x)


def test_names_values_and_default_outputs():
    session, x, y = OrtSession(add()), rows(3), np.empty((3, 4), "f")
    session.bind({"X": OrtValue(x)}, {"Y": OrtValue(y)})()
    same(y, x + x)
    call = session.bind(x)
    x[:] = 2
    same(call()[0], np.full((3, 4), 4))


@pytest.mark.parametrize("count", [1, 7, 5000])
@pytest.mark.parametrize("names", [["label", "scores"], ["label"], ["scores"]])
def test_some_outputs_of_a_classifier(count, names):
    model, x = stumps([5, 6, 7]), rows(count)
    expected = stock_session(model).run(names, {"X": x})
    outputs = [np.full_like(array, -1) for array in expected]
    OrtSession(model).bind([x], dict(zip(names, outputs, strict=True)))()
    for pair in zip(outputs, expected, strict=True):
        same(*pair)


INDIRECT = {
    "input": "g (float[3] X) => (float[3] X) {}",
    "identity": "g (float[3] X) => (float[3] Y) { Y = Identity(X) }",
    "initializer": "g (float[3] X) => (float[3] W) <float[3] W = {1, 2, 3}> {}",
    "overridable": "g (float[3] X, float[3] W = {1, 2, 3}) => (float[3] W) {}",
    "folded": "g (float[3] X) => (float[3] Y) <float[3] W = {-1, -2, -3}> { Y = Neg(W) }",
    "branch": """g (float[3] X) => (float[3] Y) <bool c = {1}> { Y = If(c) <
        then_branch = t () => (float[3] a) { a = Identity(X) },
        else_branch = e () => (float[3] b) { b = Neg(X) }> }""",
}


@pytest.mark.parametrize("kind", INDIRECT)
def test_outputs_that_no_kernel_computes(kind):
    session = OrtSession(parse(INDIRECT[kind]), log_severity_level=4)
    x, y = np.float32([1, 2, 3]), np.zeros(3, "f")
    call = session.bind([x], [y])
    for _ in range(2):
        y[:] = 0
        call()
        same(y, [1, 2, 3])
    for shape in [2, 4, (3, 1)]:
        with pytest.raises(OrtError):
            session.bind([x], [np.zeros(shape, "f")])()


@pytest.mark.parametrize("model", [add(), stumps()])
@pytest.mark.parametrize("shape", [(2, 4), (12,), (4, 3), (3,), (0, 4)])
def test_an_output_of_the_wrong_shape(model, shape):
    with pytest.raises(OrtError, match=r"output 'Y'|[Ss]hape.*\{3,\d\}"):
        OrtSession(model, log_severity_level=4).bind([rows(3)], [np.empty(shape, "f")])()


def test_an_output_whose_declared_shape_is_wrong():
    """LightGBM's converter declares one label, whatever the batch."""
    model, x = stumps([5, 6, 7]), rows(5000)
    model.graph.output[0].type.tensor_type.shape.dim[0].dim_value = 1
    outputs = [np.zeros(5000, "q"), np.zeros((5000, 3), "f")]
    OrtSession(model, log_severity_level=4).bind([x], outputs)()
    for pair in zip(outputs, stock_session(model).run(None, {"X": x}), strict=True):
        same(*pair)


def test_refusals():
    session, memory = OrtSession(add()), rows(6)
    x, y = memory[:3], memory[3:]
    for inputs, outputs, message in [
        ([x], [memory[2:5]], "output 'Y'.*overlaps an input"),
        ([x.astype("d")], [y], "input 'X'.*not converted"),
        ([x.tolist()], [y], "input 'X'.*not an array"),
        ([np.asfortranarray(x)], [y], "input 'X'.*contiguous"),
        ([x.astype(">f")], [y], "byte order"),
        ([x.reshape(4, 3)], [y], "shapes differ"),
        ([x], [np.frombuffer(bytes(48), "f").reshape(3, 4)], "read-only"),
        ([x], [y, y], "2 arrays were given"),
        ([x], {}, "at least one"),
    ]:
        with pytest.raises(InputError, match=message):
            session.bind(inputs, outputs)
    two = OrtSession(
        parse("g (float[3, 4] X) => (float[3, 4] A, float[3, 4] B) { A = Neg(X) B = Abs(X) }")
    )
    with pytest.raises(InputError, match=r"output 'B'.*overlaps another output"):
        two.bind([x], [y, y])
    with pytest.raises(InputError, match="only numeric"):
        OrtSession(identity(object)).bind([np.array(["a"], object)], [np.array([""], object)])
    with pytest.raises(InputError, match="zipmap=False"):
        OrtSession(stumps([1, 2, 3], zipmap=True)).bind([x])


def test_a_binding_of_a_closed_session():
    with OrtSession(add()) as session:
        call = session.bind([rows(1)])
    with pytest.raises(OrtError, match="closed"):
        call()


def test_a_bool_that_is_another_byte_is_true_in_a_run_and_refused_in_a_binding():
    session = OrtSession(parse("g (bool[N] X, bool[N] Z) => (bool[N] Y) { Y = Equal(X, Z) }"))
    raw, trues = np.uint8([0, 1, 1]), np.ones(3, bool)
    binding = session.bind([raw.view(bool), trues])
    raw[2] = 2
    assert session.run([raw.view(bool), trues])[0].tolist() == [False, True, True]
    with pytest.raises(InputError, match=r"'X'.*byte 0 or 1"):
        binding()

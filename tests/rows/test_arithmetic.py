"""The kernel's own mathematics, against numpy in a wider type."""

import numpy as np
import pytest
import scipy.sparse
import scipy.special
from built_programs import Built
from onnx import helper
from text_models import model_of, node
from tree_models import op_types

import ortcy
from ortcy._compile.instructions import Kind, Opcode
from ortcy._compile.lowering import Lowering
from ortcy._ir.ops import LOOPS, Function
from ortcy._ir.value import Value, lookup
from ortcy._rewrite import rewrite

REALS = pytest.mark.parametrize("real", [np.float32, np.float64])


def fused_session(nodes, real, width, **constants):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(real))
    model = model_of(nodes, {"X": (element, [None, width])}, {"Y": element}, **constants)
    rewrite(model)
    assert op_types(model) == ["RowProgram"]
    return ortcy.OrtSession(model)


@REALS
@pytest.mark.parametrize(
    ("op_type", "function"), [("Exp", np.exp), ("Log", np.log), ("Tanh", np.tanh)]
)
def test_functions_are_within_three_ulp(op_type, function, real, isa):
    limits, rng = np.finfo(real), np.random.default_rng(0)
    sizes = 2 ** rng.uniform(limits.minexp - limits.nmant, limits.maxexp - 1, 5000)
    ends = np.log([limits.max, limits.smallest_subnormal], dtype=np.longdouble)
    near = [1 + rng.normal(size=2000) / 100, rng.uniform(-20, 20, 5000), ends + 0.01, ends - 0.01]
    x = np.concatenate([sizes, -sizes, *near, [0, -0.0, 1, np.inf, -np.inf, np.nan]]).astype(real)
    (got,) = fused_session([node(op_type, "X", "Y")], real, 1).run(x[:, None])
    with np.errstate(all="ignore"):
        wanted = function(x.astype(np.longdouble)).astype(real)
    is_finite = np.isfinite(wanted)
    np.testing.assert_array_equal(got[~is_finite, 0], wanted[~is_finite])
    np.testing.assert_array_max_ulp(got[is_finite, 0], wanted[is_finite], 3)


@pytest.mark.parametrize("kind", [Kind.FLOAT, Kind.DOUBLE])
@pytest.mark.parametrize("function", [f for f in Function if f != Function.Sigmoid], ids=repr)
def test_each_loop_has_the_meaning_in_the_table(function, kind):
    """Expit, unlike onnxruntime's Sigmoid, keeps its digits far below 0."""
    operation, rng = LOOPS[function], np.random.default_rng(0)
    arity = 3 if function == Function.Where else getattr(operation.meaning, "nin", 1)
    x = np.r_[rng.uniform(-80, 80, (999, 3)), rng.integers(-9, 9, (99, 3)) / 2].astype(kind.dtype)
    built = Built(kind, 3)
    session = built.session(built.builder.map(function, *built.x[:arity, None]))
    with np.errstate(all="ignore"):
        wanted = operation.meaning(*x.T[:arity].astype(np.longdouble)).astype(kind.dtype)
    got, is_finite = session.run_1_1(x)[:, 0], np.isfinite(wanted)
    np.testing.assert_array_equal(got[~is_finite], wanted[~is_finite])
    # The wider type rounds twice.
    limit = 1 if operation.is_exact else 7 if function == Function.Erf else 3
    np.testing.assert_array_max_ulp(got[is_finite], wanted[is_finite], limit)


def test_erf_is_scipys_and_has_the_same_bits_on_any_isa(isa, monkeypatch):
    ends = [0, -0.0, 1e-30, 1e30, np.inf, -np.inf, np.nan]
    x = np.r_[np.linspace(-5, 5, 20001), ends].astype(np.float32)[:, None]
    built = Built(Kind.FLOAT, 1)
    columns = built.builder.map(Function.Erf, built.x)
    got = built.session(columns).run_1_1(x)
    np.testing.assert_allclose(got, scipy.special.erf(x.astype(float)), rtol=5e-7)
    assert np.nanmax(abs(got)) == 1 and (abs(got[abs(x) > 4]) == 1).all()
    monkeypatch.setenv("ORTCY_ISA", "portable")
    np.testing.assert_array_equal(built.session(columns).run_1_1(x), got)


@REALS
def test_round_is_fused_and_sends_ties_to_even(real, isa):
    x = np.array(
        [[0.5, 1.5, 2.5, -0.5, -2.5, 2.0**23 + 1, 2.0**52 + 1, np.inf, np.nan, -0.2]], real
    )
    (got,) = fused_session([node("Round", "X", "Y")], real, x.size).run(x)
    assert got.tobytes() == np.rint(x).tobytes()


@REALS
@pytest.mark.parametrize("shape", [(300, 1), (289, 8), (256, 9), (1000, 33), (263, 150)], ids=str)
def test_a_product_has_the_same_bits_for_any_batch_layout_and_isa(shape, real, isa, monkeypatch):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=shape).astype(real)
    x = rng.normal(size=(131, shape[0])).astype(real)
    x[rng.random(x.shape) < 0.7] = 0
    session = fused_session([node("MatMul", "X w", "Y")], real, shape[0], w=weights)
    monkeypatch.setenv("ORTCY_ISA", "portable")
    (whole,) = fused_session([node("MatMul", "X w", "Y")], real, shape[0], w=weights).run(x)
    exact = x.astype(np.longdouble) @ weights
    np.testing.assert_allclose(whole, exact, atol=1000 * np.finfo(real).eps)
    for count in (*range(1, 8), len(x)):
        for form in (np.asarray, np.asfortranarray, scipy.sparse.csr_array):
            np.testing.assert_array_equal(session.run([form(x[:count])])[0], whole[:count])


def test_a_multiply_add_of_floats_rounds_once(isa):
    """The exact sum lies just short of halfway between two floats, but in double it is halfway."""
    weights = np.zeros((256, 9), np.float32)
    weights[:2] = [[1], [1 - 2**-20]]
    x = np.zeros((2, 256), np.float32)
    x[:, :2] = [[2**24 + 2, 1 + 2**-20], [-(2**24) - 2, -1 - 2**-20]]
    (got,) = fused_session([node("MatMul", "X w", "Y")], np.float32, 256, w=weights).run(x)
    assert got[:, 0].tolist() == [2**24 + 2, -(2**24) - 2]


def test_a_large_table_is_looked_up_by_a_computed_index():
    table = np.random.default_rng(0).normal(size=(3000, 2))
    built, x = Built(Kind.DOUBLE, 2), np.array([[0, 2999], [17.5, 1], [-1, 3000]])
    lowering, source = Lowering(built.builder, {}), Value("input", name="X", dtype=x.dtype, width=2)
    lowering.lowered[source] = built.x
    lowering.run([value := lookup(source.astype(np.int64), table)])
    assert built.builder.step_of(lowering.columns(value)[0]).opcode == Opcode.EMBED
    expected = table[[[0, 2999], [17, 1], [0, 0]]].reshape(3, 4)
    for count in (1, 3):
        got = built.session(lowering.columns(value)).run_1_1(x[-count:])
        np.testing.assert_array_equal(got, expected[-count:])

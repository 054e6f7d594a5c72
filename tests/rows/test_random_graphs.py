from copy import deepcopy

import numpy as np
import pytest
from random_graphs import RandomGraph
from stock import stock_session, stock_session_with_kernels
from tree_models import follows_onnxruntime_1_32, op_types

import ortcy
from ortcy._rewrite import rewrite

REALS = pytest.mark.parametrize("real", [np.float32, np.float64])


def assert_agree(actual, expected, exactness):
    for got, wanted, is_exact in zip(actual, expected, exactness, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if is_exact:
            np.testing.assert_array_equal(got, wanted)
        else:
            tolerance = 1e-5 if wanted.dtype == np.float32 else 1e-7
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)


def check_against_onnxruntime(seed, real):
    graph = RandomGraph(seed, real)
    (model, exactness), feeds = graph.model(), graph.feeds(70)
    expected = stock_session(model).run(None, feeds)
    rewrite(fused := deepcopy(model))  # as a pipeline, even if it could pass for a network
    assert op_types(fused).count("RowProgram") >= 1
    if "Floor" not in op_types(model):
        assert set(op_types(fused)) <= {"RowProgram", "Cast"}
    assert_agree(stock_session_with_kernels(fused).run(None, feeds), expected, exactness)
    assert_agree(ortcy.OrtSession(fused).run(None, feeds), expected, exactness)


@follows_onnxruntime_1_32
@REALS
@pytest.mark.parametrize("seed", range(40))
def test_answers_are_onnxruntimes(seed, real):
    check_against_onnxruntime(seed, real)


@REALS
@pytest.mark.parametrize("seed", range(100, 108))
def test_a_row_has_the_same_bits_in_any_batch_and_on_any_threads(seed, real, isa, monkeypatch):
    graph = RandomGraph(seed, real)
    (model, exactness), feeds = graph.model(), graph.feeds(1100)
    session = ortcy.OrtSession(model, intra_op_num_threads=2)
    monkeypatch.setenv("ORTCY_ISA", "portable")
    whole = ortcy.OrtSession(model, intra_op_num_threads=1).run(feeds)
    for rows in (slice(None), slice(3, 4), slice(9, 11), slice(20, 27), slice(500, 633)):
        part = session.run({name: values[rows] for name, values in feeds.items()})
        assert_agree(part, [output[rows] for output in whole], [True] * len(exactness))

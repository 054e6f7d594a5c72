"""What skl2onnx exports becomes one node, with onnxruntime's answers."""

import numpy as np
import pytest
from pipeline_models import ON_FRAME, ON_MATRIX, on_frame, on_matrix
from stock import stock_session, stock_session_with_kernels
from tree_models import op_types

import ortcy

# skl2onnx cannot export the others for doubles, or onnxruntime cannot load them.
IN_DOUBLE = [
    *("scaler", "robust", "max_abs", "scaled_forest", "bins_forest", "pca", "svd", "selection"),
    *("sgd", "huber_sgd", "poisson", "lda", "mlp", "binary_mlp", "mlp_regressor", "gaussian_nb"),
    *("bernoulli_nb", "multinomial_nb", "kmeans", "sigmoid", "hard_voting", "stacking"),
    *("stacking_regressor", "one_vs_rest", "one_vs_one", "bagging", "bagged_ridge"),
]
CASES = [
    *(pytest.param(on_matrix, (name,), id=name) for name in ON_MATRIX),
    *(pytest.param(on_matrix, (name, "float64"), id=f"{name}-double") for name in IN_DOUBLE),
    *(pytest.param(on_frame, (name,), id=name) for name in ON_FRAME),
]


def assert_close(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            tolerance = 1e-5 if wanted.dtype == np.float32 else 1e-11
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance / 3)
        else:
            np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize(("make", "arguments"), CASES)
def test_an_export_is_one_node(make, arguments, capfd):
    model, feeds = make(*arguments)
    expected = stock_session(model).run(None, feeds)
    fused = ortcy.accelerate(model)
    assert op_types(fused) == ["RowProgram"]
    assert_close(stock_session_with_kernels(fused).run(None, feeds), expected)

    capfd.readouterr()
    session = ortcy.OrtSession(model)
    batch = session.run(feeds)
    assert_close(batch, expected)
    # A large call of what may be a network can go to onnxruntime, whose last bits differ.
    is_network = session.explain()[0].node == "ortcy/network"
    for row in (0, 7):
        alone = session.run({name: values[row : row + 1] for name, values in feeds.items()})
        assert_close(alone, [wanted[row : row + 1] for wanted in batch])
        for got, wanted in () if is_network else zip(alone, batch, strict=True):
            np.testing.assert_array_equal(got, wanted[row : row + 1])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "name", ["one_hot_forest", "one_hot_scaled_forest", "ordinal_forest", "target_encoder"]
)
def test_trees_see_the_same_bits(name):
    """A value that was rounded otherwise would cross a threshold, and reach another leaf."""
    model, feeds = on_frame(name)
    rng = np.random.default_rng(0)
    feeds = {key: rng.choice(values[:, 0], (20_000, 1)) for key, values in feeds.items()}
    expected = stock_session(model).run(None, feeds)
    for got, wanted in zip(ortcy.OrtSession(model).run(feeds), expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-6)


def test_an_empty_batch():
    model, feeds = on_frame("one_hot_mlp")
    label, scores = ortcy.OrtSession(model).run({name: x[:0] for name, x in feeds.items()})
    assert (label.shape, scores.shape) == ((0,), (0, 2))

"""Random graphs, fused whatever it costs, against onnxruntime."""

import numpy as np
import pytest
from onnx import defs
from random_networks import RandomNetwork
from stock import RELEASE, stock_session

import ortcy

NEWEST_OPSET = 24 if RELEASE >= (1, 24) and defs.onnx_opset_version() >= 24 else 21
GRAPHS = 60  # in each test


@pytest.fixture(autouse=True)
def fuse_whatever_it_costs(monkeypatch):
    monkeypatch.setattr("ortcy._compile.costs.runtime_cost", lambda *_: 1e6)
    monkeypatch.setattr("ortcy._load.networks._FEWEST_NODES", 0)


def compare(net, session):
    stock, inner = stock_session(net.model()), list(net.values)[len(net.inputs) :]
    every_value = stock_session(net.model(inner))
    # On no rows, onnxruntime's recurrent layers end the process, as more did in older releases.
    is_recurrent = any(node.op_type in ("RNN", "GRU", "LSTM") for node in net.nodes)
    for rows in (0, 1, 2, 7)[is_recurrent or RELEASE < (1, 32) :]:
        feeds = net.feeds(rows)
        try:
            expected = stock.run(None, feeds)
        except Exception:  # onnxruntime's errors have no narrower base
            with pytest.raises((ortcy.OrtError, ortcy.InputError)):
                session.run(None, feeds)
            continue
        # What becomes of NaN differs between onnxruntime's releases and processors.
        if all(np.isfinite(array).all() for array in every_value.run(None, feeds)):
            for got, wanted in zip(session.run(None, feeds), expected, strict=True):
                np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4, strict=True)


@pytest.mark.parametrize("first_seed", range(0, 3 * GRAPHS, GRAPHS))
def test_random_graphs(first_seed):
    fused = 0
    for seed in range(first_seed, first_seed + GRAPHS):
        net = RandomNetwork(seed, NEWEST_OPSET)
        if net.nodes:
            session = ortcy.OrtSession(net.model(), intra_op_num_threads=1, log_severity_level=4)
            if any(report.accelerated for report in session.explain()):
                fused += 1
                compare(net, session)
    assert fused > GRAPHS / 4

"""A time limit, RunOptions, a cancelled task and Ctrl-C all stop ortcy's kernels between blocks."""

import asyncio
import os
import queue
import signal
import threading
import time
from contextlib import contextmanager
from copy import deepcopy
from decimal import Decimal
from fractions import Fraction
from functools import cache

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper
from outside import EMULATOR
from shapley_games import explainer_of, random_forest
from small_models import add, counting_loop, parse, rows
from systems import IS_WINDOWS, not_on_windows
from tree_models import classic_attributes, leaf, tree_model

from ortcy import OrtSession, RunCancelled, RunTimeout

FOR_EVER = 10**15
# Each run below takes several times as long as this, unless it is stopped.
PATIENCE = 2.0
if "ASAN_OPTIONS" in os.environ:  # the runs, and their blocks, take over ten times as long
    PATIENCE *= 10
if EMULATOR:
    PATIENCE *= 30


@cache
def _forest():
    nodes, weights = [], []
    for tree in range(20_000):
        nodes += [(tree, 0, "LEQ", tree % 2, tree / 1e4, 1, 2, 0), leaf(tree, 1), leaf(tree, 2)]
        weights += [(tree, 1, 0, 1), (tree, 2, 0, tree % 7)]
    model = tree_model(
        "TreeEnsembleRegressor", classic_attributes(nodes, weights) | {"n_targets": 1}
    )
    return model


def forest():
    return deepcopy(_forest()), {"X": np.zeros((3_000_000, 2), "f")}


def forest_and_another_node():
    model, feeds = forest()
    model.graph.node.append(helper.make_node("Sin", ["Y"], ["Z"]))
    model.graph.output[0].name = "Z"
    return model, feeds


def ngrams():
    model = parse("""g (int32[N, M] X) => (float[N, 1] Y) {
        Y = TfIdfVectorizer<mode = "TF", min_gram_length = 2, max_gram_length = 2,
            max_skip_count = 1000, ngram_counts = [0, 0], ngram_indexes = [0],
            pool_int64s = [0, 1]>(X) }""")
    return model, {"X": np.zeros((320_000, 250), "i")}


def gemm(transposed=0):
    domain = "onnx_extended.ortops.tutorial.cpu"
    node = helper.make_node("CustomGemmFloat", ["A", "B"], ["Y"], domain=domain, transA=transposed)
    a, b, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "ABY")
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid(domain, 1)]
    graph = helper.make_graph([node], "g", [a, b], [y])
    feeds = {"A": np.zeros((80_000, 2048), "f"), "B": np.zeros((2048, 2048), "f")}
    return helper.make_model(graph, ir_version=8, opset_imports=opsets), feeds


def parallel_mode():
    options = onnxruntime.SessionOptions()
    options.execution_mode = onnxruntime.ExecutionMode.ORT_PARALLEL
    return {"sess_options": options, "inter_op_num_threads": 2}


CASES = {
    "direct": (forest, {"intra_op_num_threads": 1}),
    "direct on threads": (forest, {"intra_op_num_threads": 2}),
    "executor": (forest_and_another_node, {"intra_op_num_threads": 2}),
    "parallel mode": (forest_and_another_node, parallel_mode() | {"intra_op_num_threads": 1}),
    "text": (ngrams, {"intra_op_num_threads": 1}),
    "gemm": (gemm, {"intra_op_num_threads": 1}),
}


@pytest.fixture(scope="module", params=CASES)
def long_run(request):
    make, options = CASES[request.param]
    model, feeds = make()
    return OrtSession(model, log_severity_level=4, **options), feeds


@contextmanager
def stopped_by(error):
    start = time.monotonic()
    with pytest.raises(error):
        yield
    assert time.monotonic() - start < PATIENCE


@contextmanager
def alarm(handler, seconds, again=0.0):
    """Windows has no timer that sends a signal. It raises Ctrl-C on a new thread, as this does."""
    number = signal.SIGINT if IS_WINDOWS else signal.SIGALRM
    previous = signal.signal(number, handler)
    if IS_WINDOWS:
        (timer := threading.Timer(seconds, signal.raise_signal, [number])).start()
    else:
        signal.setitimer(signal.ITIMER_REAL, seconds, again)
    try:
        yield
    finally:
        timer.join() if IS_WINDOWS else signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(number, previous)


def test_a_time_limit(long_run):
    session, feeds = long_run
    with stopped_by(RunTimeout):
        session.run(feeds, timeout=0.05)


def test_run_options(long_run):
    session, feeds = long_run
    options = onnxruntime.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with stopped_by(RunCancelled):
        session.run(None, feeds, options)


def test_a_cancelled_task(long_run):
    session, feeds = long_run
    with stopped_by(asyncio.TimeoutError):  # asyncio.run waits for the run's thread
        asyncio.run(asyncio.wait_for(session.run_async(feeds), 0.05))


def test_ctrl_c(long_run):
    session, feeds = long_run
    with stopped_by(KeyboardInterrupt), alarm(signal.default_int_handler, 0.05):
        session.run(feeds)


@pytest.mark.parametrize(("background_rows", "row_count"), [(500_000, 1), (500, 500_000)])
def test_ctrl_c_while_preparing_a_background_and_while_explaining(background_rows, row_count):
    rng = np.random.default_rng(0)
    trees, x = random_forest(rng, 10, 10, 30), rng.integers(-2, 4, (500_000, 10)).astype("f")
    explainer = explainer_of(trees, range(10), background=x[:background_rows])
    with stopped_by(KeyboardInterrupt), alarm(signal.default_int_handler, 0.4):
        explainer.interactions(x[:row_count])


@pytest.mark.parametrize("make", [forest, forest_and_another_node])
def test_ctrl_c_in_a_binding(make):
    model, feeds = make()
    binding = OrtSession(model, log_severity_level=4).bind(
        feeds, [np.empty_like(feeds["X"][:, :1])]
    )
    for _ in range(2):
        with stopped_by(KeyboardInterrupt), alarm(signal.default_int_handler, 0.05):
            binding()


@pytest.mark.parametrize("threads", [1, 2])
def test_a_signal_handler_may_use_the_session_that_it_interrupts(threads):
    count = 2000 if "ASAN_OPTIONS" in os.environ else 30_000  # enough to outlast the alarm
    session, x = OrtSession(forest()[0], intra_op_num_threads=threads), rows(count, 2)
    inner = []
    with alarm(lambda *_: inner.append(session.run_1_1(x[:1500].astype("d"))), 0.01):
        outer = session.run_1_1(x.astype("d"))
    np.testing.assert_array_equal(outer, session.run_1_1(x))
    np.testing.assert_array_equal(inner, [outer[:1500]])


@pytest.mark.parametrize("transposed", [0, 1])
def test_a_product_in_panels(transposed):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-3, 4, shape).astype("f") for shape in [(2300, 1024), (1024, 1100)])
    (y,) = OrtSession(gemm(transposed)[0]).run([a.T if transposed else a, b])
    np.testing.assert_array_equal(y, a @ b)


@pytest.fixture
def looping():
    return OrtSession(counting_loop(), intra_op_num_threads=1, log_severity_level=4)


@pytest.mark.parametrize("kind", [np.float32, np.float16, np.array, Decimal, Fraction])
def test_a_timeout_of_any_type_of_number(looping, kind):
    with pytest.raises(RunTimeout):
        looping.run([FOR_EVER], timeout=kind(0.02))


def test_run_options_that_raise_end_only_their_own_run(looping):
    class Broken:
        answers = iter([False])
        terminate = property(lambda self: next(self.answers))

    with pytest.raises(StopIteration):
        looping.run([FOR_EVER], None, Broken())
    with pytest.raises(RunTimeout):
        looping.run([FOR_EVER], timeout=0.02)


@not_on_windows("needs a timer that sends a signal every 100 microseconds")
def test_time_limits_outlive_ctrl_c_at_any_moment(looping):
    session, x, armed = OrtSession(add()), rows(1), []

    def interrupt(*_):
        if armed:
            raise armed.pop()

    with alarm(interrupt, 1e-4, 1e-4):
        for _ in range(2000):
            try:
                armed.append(KeyboardInterrupt)
                while True:
                    session.run([x], timeout=60)
            except KeyboardInterrupt:
                continue
    errors = queue.Queue()
    looping.run_async([FOR_EVER], None, lambda *call: errors.put(call[2]), timeout=0.02)
    assert "timeout" in errors.get(timeout=60)


def test_callbacks_share_a_bounded_pool(looping):
    gate, threads = threading.Event(), queue.Queue()

    def callback(*_):
        gate.wait(60)
        threads.put(threading.get_ident())

    for _ in range(100):
        looping.run_async([1], None, callback)
    gate.set()
    assert len({threads.get(timeout=60) for _ in range(100)}) <= 32


def test_an_error_in_a_callback_is_reported(looping, monkeypatch):
    reports = queue.Queue()
    monkeypatch.setattr(threading, "excepthook", reports.put)
    looping.run_async([1], None, lambda *_: 1 / 0)
    assert reports.get(timeout=60).exc_type is ZeroDivisionError

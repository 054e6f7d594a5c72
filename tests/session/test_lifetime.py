"""Threads, time limits, pickles and closing."""

import asyncio
import copy
import gc
import pickle
import queue
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from small_models import add, counting_loop, rows, stumps
from systems import IS_WINDOWS

from ortcy import ModelError, OrtError, OrtSession, RunCancelled, RunTimeout, custom_op
from ortcy._load import pickling

same = np.testing.assert_array_equal
FOR_EVER = 10**15


@pytest.fixture
def looping():
    return OrtSession(counting_loop(), intra_op_num_threads=1, log_severity_level=4)


@pytest.mark.parametrize("model", [add(), stumps([1, 2, 3], zipmap=True)])
def test_eight_threads_share_a_session(model):
    session = OrtSession(model)
    batches = [rows(count) for count in (1, 2, 3, 5, 20, 100, 300, 3000)]
    expected = [session.run([x]) for x in batches]

    def work(index):
        for _ in range(30):
            for pair in zip(session.run([batches[index]]), expected[index], strict=True):
                same(*pair)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_close_during_a_run(looping):
    """The run also has to release the GIL, or this thread could not end it."""
    options = onnxruntime.RunOptions()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(looping.run, [FOR_EVER], None, options)
        while not running.running():
            time.sleep(0.01)
        time.sleep(0.5)
        looping.close()
        with pytest.raises(OrtError, match="closed"):
            looping.run([1])
        assert not running.done()
        options.terminate = True
        with pytest.raises(RunCancelled):
            running.result()


def test_close_races_with_many_runs():
    def work(session):
        with pytest.raises(OrtError, match="closed"):
            while True:
                same(session.run_1_1(x), x + x)

    x = rows(50)
    with ThreadPoolExecutor(4) as pool:
        for _ in range(20):
            with OrtSession(add(), intra_op_num_threads=1) as session:
                workers = [pool.submit(work, session) for _ in range(4)]
                time.sleep(0.002)
            for worker in workers:
                worker.result()


def test_a_closed_or_unopened_session_only_raises():
    closed = OrtSession(add())
    closed.close()
    closed.close()
    for session in (closed, OrtSession.__new__(OrtSession)):
        for call in (session.run, session.get_inputs, session.explain, session.__reduce__):
            with pytest.raises(OrtError, match="closed"):
                call()
    with pytest.raises(TypeError, match="twice"):
        closed.__init__(add())


def test_timeout(looping):
    for timeout in (0, 0.05):
        with pytest.raises(RunTimeout, match=f"{timeout} s") as caught:
            looping.run([FOR_EVER], timeout=timeout)
    assert isinstance(caught.value, TimeoutError)
    assert looping.run([3], timeout=600) == looping.run([3]) == [3]
    with pytest.raises(RunTimeout):  # sooner than the watchdog meant to wake
        looping.run([FOR_EVER], timeout=0.01)


def test_run_async(looping):
    async def main():
        assert await asyncio.gather(*(looping.run_async([n]) for n in range(5))) == [
            [n] for n in range(5)
        ]
        with pytest.raises(RunTimeout):
            await looping.run_async(None, {"turns": FOR_EVER}, timeout=0.05)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(looping.run_async([FOR_EVER]), 0.05)
        with pytest.raises(OrtError, match="input 'turns'"):
            await looping.run_async(["text"])

    asyncio.run(main())  # which waits for its threads, so the cancelled run did stop


def test_run_async_takes_the_feeds_as_they_are_at_the_call(looping):
    async def main():
        feeds, runs = {}, []
        for turns in range(3):
            feeds["turns"] = turns
            runs.append(looping.run_async(feeds))
        return await asyncio.gather(*runs)

    assert asyncio.run(main()) == [[0], [1], [2]]


def test_run_async_ends_when_an_operator_raises_stop_iteration():
    model = add()
    model.graph.node[0].domain = "mine"
    model.opset_import.add(domain="mine", version=1)
    drained = custom_op("mine", "Add", inputs=["f", "f"], outputs=["f"])(lambda *_: next(iter(())))
    run = OrtSession(model, custom_ops=[drained], log_severity_level=4).run_async(rows(1))
    with pytest.raises(RuntimeError, match="StopIteration"):
        asyncio.run(asyncio.wait_for(run, 60))


def test_run_async_with_a_callback(looping):
    calls = queue.Queue()
    looping.run_async(["total"], {"turns": 2}, lambda *call: calls.put(call), "mine")
    assert calls.get(timeout=60) == ([2], "mine", "")
    looping.run_async(None, {}, lambda *call: calls.put(call), None)
    assert "missing" in calls.get(timeout=60)[2]


class Named(OrtSession):
    pass


def test_a_pickle_holds_the_model_and_options(tmp_path):
    onnx.save(stumps([3, 1, 2], zipmap=True), tmp_path / "m.onnx")
    session = Named(tmp_path / "m.onnx", zipmap=False, intra_op_num_threads=1)
    session.name = "kept"
    (tmp_path / "m.onnx").unlink()
    for again in (pickle.loads(pickle.dumps(session)), copy.deepcopy(session)):
        assert (type(again), again.name, again.explain()) == (Named, "kept", session.explain())
        assert again.classes_.tolist() == [3, 1, 2]
        same(again.run([rows(4)])[1], session.run([rows(4)])[1], strict=True)


def test_a_large_file_is_read_only_when_pickled(tmp_path):
    model, path = add(), tmp_path / "m.onnx"
    model.doc_string = "x" * 2_000_000
    onnx.save(model, path)
    overwritten = OrtSession(path)
    path.write_bytes(model.SerializeToString()[:-1])
    if IS_WINDOWS:  # where the session holds a copy
        assert (
            pickle.loads(pickle.dumps(overwritten)).get_modelmeta().description == model.doc_string
        )
    else:
        with pytest.raises(ModelError, match="overwritten"):
            pickle.dumps(overwritten)
    onnx.save(model, path)
    deleted = OrtSession(path)
    path.unlink()
    assert pickle.loads(pickle.dumps(deleted)).get_modelmeta().description == model.doc_string


def test_unpickling_again_loads_nothing(monkeypatch):
    stored = pickle.dumps(OrtSession(add()))
    first = pickle.loads(stored)
    del first
    gc.collect()
    monkeypatch.setattr(pickling, "_build", None)
    second, third = pickle.loads(stored), pickle.loads(stored)
    second.close()
    same(third.run_1_1(rows(1)), 2 * rows(1))


def test_a_newer_pickle_is_refused():
    restore, (kind, state), _ = OrtSession(add()).__reduce__()
    with pytest.raises(ModelError, match=r"format 99.*upgrade ortcy"):
        restore(kind, state | {"format": 99})

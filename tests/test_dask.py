"""examples/dask_scoring.py, on clusters of this test's own processes, on loopback."""

import os
import runpy
import signal
import sys
from collections import Counter

import dask.dataframe as dd
import numpy as np
import onnx
import pandas as pd
import pytest
from outside import EXAMPLES, call
from small_models import rows, stumps
from stock import stock_session

pytestmark = pytest.mark.unsanitized

SCRIPT = EXAMPLES / "dask_scoring.py"
FEATURES = list("abcd")
MODEL = stumps(["no", "maybe", "yes"], zipmap=True)
PARTITIONS = 24
COUNT_LOADS = """
import os
from ortcy._load import pickling

def counted(state, build=pickling._build):
    with open({path!r}, "a") as file:
        print(os.getpid(), file=file)
    return build(state)

def dask_setup(worker):
    pickling._build = counted
"""


@pytest.fixture
def table(tmp_path):
    """Writes the model and the data set, whose first partition is empty."""
    onnx.save(MODEL, tmp_path / "model.onnx")
    table = pd.DataFrame(rows(100 * (PARTITIONS - 1)), columns=FEATURES).assign(
        id=lambda t: t.index
    )
    (tmp_path / "rows").mkdir()
    for part in range(PARTITIONS):
        chosen = table[table.id // 100 == part - 1]
        chosen[["d", "id", "b", "c", "a"]].to_parquet(
            tmp_path / f"rows/{part}.parquet", index=False
        )
    return table


def assert_all_scored(folder, table):
    scored = pd.read_parquet(folder).sort_values("id")
    assert scored.id.tolist() == table.id.tolist()
    labels, maps = stock_session(MODEL).run(None, {"X": table[FEATURES].to_numpy()})
    assert scored.label.tolist() == labels.tolist()
    expected = pd.DataFrame(maps)[["no", "maybe", "yes"]]
    np.testing.assert_array_equal(scored[["maps_0", "maps_1", "maps_2"]], expected)


def test_a_worker_dies_and_no_row_is_lost(tmp_path, table):
    example = runpy.run_path(str(SCRIPT))
    loads, seen, victim = tmp_path / "loads", tmp_path / "seen", tmp_path / "victim"
    (tmp_path / "count_loads.py").write_text(COUNT_LOADS.format(path=str(loads)))
    test_process = os.getpid()

    def die_midway(partition):
        """The first worker to score five partitions kills itself, before it writes the fifth."""
        with seen.open("a") as file:
            print(os.getpid(), file=file)
        if seen.read_text().split().count(str(os.getpid())) == 5 and os.getpid() != test_process:
            try:
                victim.symlink_to(str(os.getpid()))
            except FileExistsError:
                return partition
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    preload = [str(tmp_path / "count_loads.py")]
    with example["local_client"](2, threads_per_worker=1, preload=preload) as client:
        workers = set(map(str, client.run(os.getpid).values()))
        source = dd.read_parquet(tmp_path / "rows")
        scored = example["score"](source, tmp_path / "model.onnx", FEATURES)
        scored = scored.map_partitions(die_midway, meta=dd.utils.make_meta(scored))
        scored.to_parquet(tmp_path / "scored")

    assert os.readlink(victim) in workers
    assert len(seen.read_text().split()) > PARTITIONS
    assert_all_scored(tmp_path / "scored", table)
    counts = Counter(loads.read_text().split())
    assert set(counts.values()) == {1} and len(counts) > 1


def test_the_script(tmp_path, table):
    command = [sys.executable, SCRIPT, "model.onnx", "rows", "scored", "--features", "a,b,c,d"]
    assert "wrote 2,300 rows" in call(command, tmp_path)
    assert_all_scored(tmp_path / "scored", table)

"""Support vector machines and neighbours in ortcy, onnxruntime and scikit-learn.

    pip install ".[bench]"
    python benchmarks/samples.py [--scale 10] [--width 200]

Speeds are multiples of `InferenceSession.run`, on one thread. scikit-learn-intelex is timed if it
is installed, on a model that it trains itself with the same settings.
"""

import argparse
from functools import partial
from importlib.util import find_spec
from typing import Any

from timing import cpu_name, multiple, print_table, rounded, time_in_turn  # isort: skip

import numpy as np
import workloads
from forests import call_on_each, stock_session
from pipeline_workloads import SAMPLE_WORKLOADS, PipelineWorkload
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import ortcy
from ortcy.kernels import _isa

SINGLE_ROWS = 10
PEERS = ("scikit-learn", "intelex")


def with_intelex(pipeline: Any, seed: int, width: int) -> Any:
    from sklearnex import neighbors, svm

    last, name = pipeline[-1], type(pipeline[-1]).__name__
    if not (kind := getattr(svm, name, None) or getattr(neighbors, name, None)):
        return None
    size = last.shape_fit_[0] if hasattr(last, "shape_fit_") else last.n_samples_fit_
    x, y, _ = workloads.table(seed, size, width)
    copy = clone(pipeline)
    copy.steps[-1] = "last", kind(**last.get_params() | {"n_jobs": 1})
    return copy.fit(x, workloads.classes(y, 3) if hasattr(last, "classes_") else y)


def measure(workload: PipelineWorkload, peers: dict[str, Any], rounds: int) -> list[str]:
    x = workload.feeds["X"]
    session, stock = (
        ortcy.OrtSession(workload.model, intra_op_num_threads=1),
        stock_session(workload.model),
    )
    sides = {"ortcy": session.run, "stock": lambda rows: stock.run(None, {"X": rows})}
    for got, wanted in zip(sides["ortcy"](x), sides["stock"](x), strict=True):
        # The search for an SVC's probabilities stops at a threshold, which a rare row straddles.
        assert np.isclose(got, wanted, rtol=1e-4, atol=1e-3).mean() > 0.998
    for name, peer in peers.items():
        sides[name] = getattr(peer, "predict_proba", peer.predict)
    batch = time_in_turn({name: partial(call, x) for name, call in sides.items()}, rounds)
    rows = np.split(x[:SINGLE_ROWS], SINGLE_ROWS)
    single = time_in_turn(
        {name: partial(call_on_each, sides[name], rows) for name in ("ortcy", "stock")}, rounds
    )
    return [
        multiple(batch["stock"] / batch["ortcy"]),
        *(multiple(batch["stock"] / batch[name]) if name in batch else "" for name in PEERS),
        multiple(single["stock"] / single["ortcy"]),
        rounded(batch["ortcy"] / len(x) * 1e6),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=SAMPLE_WORKLOADS)
    parser.add_argument("--scale", type=int, default=1, help="multiplies the training rows")
    parser.add_argument("--width", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()

    print(f"{cpu_name()}, {_isa.selected()}")
    sizes = {"scale": arguments.scale, "width": arguments.width}
    suffix = "" if sizes == {"scale": 1, "width": 20} else "-{scale}x{width}".format(**sizes)

    def row(name: str) -> list[str]:
        train = partial(SAMPLE_WORKLOADS[name], **sizes)
        workload = PipelineWorkload(
            *workloads.trained(name + suffix, train, workloads.FOLDER, arguments.seed)
        )
        peers = {} if arguments.no_peers else {"scikit-learn": workload.estimator}
        if peers and find_spec("sklearnex"):
            rival = with_intelex(workload.estimator, arguments.seed, arguments.width)
            peers |= {"intelex": rival} if rival else {}
        with threadpool_limits(1):
            return [f"`{name}`", *measure(workload, peers, arguments.rounds)]

    header = ["Workload", "Batch", *PEERS, "One row", "µs a row in a batch"]
    print_table(header, map(row, arguments.names))


if __name__ == "__main__":
    main()

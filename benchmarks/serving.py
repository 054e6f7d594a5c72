"""The CPU time that `ortcy serve` spends on a request, beside an empty handler on the same server.

    python benchmarks/serving.py [--requests N] [--rounds N]
    python benchmarks/serving.py --soak 1000000    also replaces the file 100 times, under load

Each request has one record of `onehot_xgb`, and comes over one of 32 connections on loopback.
Needs the extras `bench` and `serve`.
"""

import argparse
import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import psutil
from timing import cpu_name, multiple, print_table, rounded

CONNECTIONS, RELOADS = 32, 100


async def empty(scope: Any, receive: Any, send: Any) -> None:
    """Reads the body, and answers with a constant."""
    while (await receive()).get("more_body"):
        pass
    headers = [(b"content-type", b"application/json"), (b"content-length", b"2")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": b"{}"})


def train(path: Path) -> list[bytes]:
    """Saves the model, and returns some requests."""
    from pipeline_workloads import WORKLOADS, PipelineWorkload
    from workloads import FOLDER, trained

    import ortcy

    workload = PipelineWorkload(*trained("onehot_xgb", WORKLOADS["onehot_xgb"], FOLDER, 0))
    ortcy.Predictor(workload.estimator, sample=workload.frame[:100]).save(path)
    records = json.loads(workload.frame[:1000].to_json(orient="records"))
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    bodies = [json.dumps(record).encode() for record in records]
    return [b"%sContent-Length: %d\r\n\r\n%s" % (head, len(body), body) for body in bodies]


@contextmanager
def running(*arguments: str) -> Iterator[tuple[psutil.Process, int]]:
    """Starts a server on a port of its own choice, and yields its process and that port."""
    with tempfile.NamedTemporaryFile("w+") as log, open(log.name, "a") as output:
        server = subprocess.Popen([sys.executable, "-m", *arguments, "--port=0"], stderr=output)
        try:
            while not (match := re.search(r"127\.0\.0\.1:(\d+) ", Path(log.name).read_text())):
                if server.poll() is not None:
                    sys.exit(log.read())
                time.sleep(0.1)
            yield psutil.Process(server.pid), int(match[1])
        finally:
            server.terminate()
            server.wait()


async def send_all(port: int, requests: list[bytes], count: int) -> None:
    """Sends `count` requests, and raises unless each gets the status 200."""
    indices = iter(range(count))

    async def converse() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for index in indices:
            writer.write(requests[index % len(requests)])
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(head + body)
        writer.close()

    await asyncio.gather(*(converse() for _ in range(CONNECTIONS)))


def cpu_a_request(server: tuple[psutil.Process, int], requests: list[bytes], count: int) -> float:
    process, port = server
    before = sum(process.cpu_times()[:2])
    asyncio.run(send_all(port, requests, count))
    return (sum(process.cpu_times()[:2]) - before) / count


def soak(path: Path, requests: list[bytes], count: int) -> None:
    content, new = path.read_bytes(), path.with_suffix(".new")
    with running("ortcy", "serve", str(path), "--reload-seconds=0.01") as (process, port):
        for done in range(1, RELOADS + 1):
            new.write_bytes(content)
            os.replace(new, path)
            asyncio.run(send_all(port, requests, count // RELOADS))
            if done % 10 == 0:
                print(
                    f"{done * count // RELOADS:>9,} requests: {process.memory_info().rss >> 20} MiB"
                )
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics") as page:
            print(
                *re.findall(r"^ortcy_(?:reloads|requests).*", page.read().decode(), re.M), sep="\n"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=10_000, help="in each round")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--soak", type=int, metavar="REQUESTS")
    options = parser.parse_args()
    with ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "model.onnx"
        requests = train(path)
        # The empty handler gets the settings that `ortcy serve` gives uvicorn.
        settings = ["--no-access-log", "--no-proxy-headers", "--no-server-header", "--lifespan=off"]
        commands = {
            "empty handler": ["uvicorn", "serving:empty", f"--app-dir={Path(__file__).parent}"],
            "ortcy serve": ["ortcy", "serve", str(path)],
        }
        commands["empty handler"] += settings
        servers = {name: stack.enter_context(running(*x)) for name, x in commands.items()}
        rounds = [
            [cpu_a_request(server, requests, options.requests) for server in servers.values()]
            for _ in range(1 + options.rounds)
        ][1:]
        print(cpu_name())
        rows = []
        for name, seconds in zip(servers, zip(*rounds, strict=True), strict=True):
            ratios = [time / base for time, (base, _) in zip(seconds, rounds, strict=True)]
            cost = rounded(statistics.median(seconds) * 1e6)
            rows.append([name, cost, multiple(statistics.median(ratios))])
        print_table(["Server", "µs of CPU a request", "Cost"], rows)
        if options.soak:
            soak(path, requests, options.soak)


if __name__ == "__main__":
    main()

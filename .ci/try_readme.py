"""Runs the README's first example on an installed ortcy, and then serves the model that it saves.

Needs scikit-learn, pandas and the extra `serve`.
"""

import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from http.client import HTTPConnection
from pathlib import Path

import ortcy

README = Path(__file__).resolve().parents[1] / "README.md"


def ask_server(model: Path, records: str) -> list:
    command = [Path(sysconfig.get_path("scripts"), "ortcy"), "serve", model, "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
        try:
            for line in server.stderr:
                print(line.decode().rstrip())
                if address := re.search(rb"http://127\.0\.0\.1:(\d+)", line):
                    break
            else:
                sys.exit("ortcy serve ended before it listened")
            connection = HTTPConnection("127.0.0.1", int(address[1]), timeout=120)
            connection.request("POST", "/predict", records)
            return json.load(connection.getresponse())["predictions"]
        finally:
            server.terminate()


assert Path(ortcy.__file__).is_relative_to(sys.prefix), f"{ortcy.__file__} is not installed"
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    Path("example.py").write_bytes(re.search(rb"```python\n(.*?)```", README.read_bytes(), re.S)[1])
    sys.path.insert(0, folder)
    import example

    (saved,) = Path().glob("*.onnx")
    labels = ask_server(saved, json.dumps(example.frame.to_dict("records")))
    os.chdir(README.parent)  # Windows removes no folder that a process is in
assert labels == example.pipeline.predict(example.frame).tolist()
print(f"ortcy serve gave the pipeline's labels for {len(labels)} rows")

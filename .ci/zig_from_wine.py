"""Stands for `python -m ziglang` under Wine, which cannot run zig.exe. It runs zig for Linux.

Wine starts a Linux program, but cannot wait for it. So that program leaves its status in a file.
"""

import _winapi
import os
import shlex
import sys
import tempfile
import time
from pathlib import Path


def for_linux(argument: str | Path) -> str:
    return str(argument).replace("Z:\\", "/").replace("\\", "/")


def quoted(argument: str | Path) -> str:
    return shlex.quote(for_linux(argument))


with tempfile.TemporaryDirectory(dir=".", ignore_cleanup_errors=True) as name:
    script, log, status = (Path(name, file).resolve() for file in ("script", "log", "status"))
    command = " ".join(map(quoted, [os.environ["LINUX_ZIG"], *sys.argv[1:]]))
    steps = f"cd {quoted(Path.cwd())} && {command} >{quoted(log)} 2>&1"
    script.write_bytes(f"{steps}; echo $? >{quoted(status)}".encode())
    line = f'sh "{for_linux(script)}"'
    _winapi.CreateProcess(r"Z:\bin\sh", line, None, None, False, 0, None, None, None)
    while not (status.exists() and (code := status.read_bytes())):
        time.sleep(0.05)
    sys.stderr.buffer.write(log.read_bytes())
sys.exit(int(code))

"""Runs the examples of one page of the manual from top to bottom, in the working directory.

    python tests/manual.py docs/tasks/serve-a-model.md

The `python` blocks share their variables, and a `text` block straight after one is what it prints.
A `cython` block whose first line is `# NAME.pyx` is saved under that name, if the page builds it.
In a `console` block, each line that starts with `$` is run, and the lines below it, if any, are
what it prints. `...` in an output stands for any text.
"""

import doctest
import io
import re
import shlex
import subprocess
import sys
import textwrap
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

from outside import cythonize

BLOCK = re.compile(r"^ *```(\w+)\n(.*?)^ *```$(?:\s*```text\n(.*?)^ *```$)?", re.S | re.M)


class Block(NamedTuple):
    language: str
    code: str
    output: str | None
    line: int


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    return [
        Block(match[1], textwrap.dedent(match[2]), match[3], text.count("\n", 0, match.start(2)))
        for match in BLOCK.finditer(text)
    ]


def compare(shown, printed, where):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    if shown and not doctest.OutputChecker().check_output(shown, printed, flags):
        raise AssertionError(f"{where} shows\n{shown}\nbut prints\n{printed}")


class Terminal(ExitStack):
    """Runs the manual's commands. A server gets a free port, and is stopped at the end."""

    def __init__(self, blocks):
        super().__init__()
        self.sources = {b.code.split()[1]: b.code for b in blocks if b.language == "cython"}
        self.address = None

    def run(self, line):
        match shlex.split(line, comments=True):
            case ["ortcy", "serve", *arguments, "&"]:
                return self.serve(arguments)
            case ["ortcy", *arguments]:
                command = [sys.executable, "-m", "ortcy", *arguments]
                return subprocess.check_output(command, encoding="utf-8")
            case ["curl", url, "--json", body]:
                url = url.replace("localhost:8000", self.address)
                request = Request(url, body.encode(), {"Content-Type": "application/json"})
                with build_opener(ProxyHandler({})).open(request) as response:
                    return response.read().decode()
            case ["cythonize", "-i", name]:
                source = Path(name).resolve()
                source.write_text(self.sources[name], encoding="utf-8")
                cythonize(source, source.parent)
                return ""
        raise AssertionError(f"cannot run `{line}`; teach Terminal, or put it in an sh block")

    def serve(self, arguments):
        command = [sys.executable, "-m", "ortcy", "serve", *arguments, "--port=0"]
        server = self.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        self.callback(server.terminate)
        for line in server.stderr:
            if match := re.search(r"http://127\.0\.0\.1:\d+", line):
                self.address = match[0]
                return ""
        raise AssertionError("the server did not start")


def run_page(page):
    blocks = blocks_of(page)
    # The examples run as a script would, so that their classes and functions can be pickled.
    variables = vars(sys.modules["__main__"])
    sys.path.insert(0, "")
    with Terminal(blocks) as terminal:
        for block in blocks:
            where = f"{page}:{block.line}"
            if block.language == "python":
                with redirect_stdout(io.StringIO()) as printed:
                    exec(compile("\n" * block.line + block.code, page, "exec"), variables)
                compare(block.output, printed.getvalue(), where)
            elif block.language == "console":
                for step in re.split(r"^\$ ", block.code, flags=re.M)[1:]:
                    line, _, shown = step.partition("\n")
                    compare(shown, terminal.run(line), where)


if __name__ == "__main__":
    # Through an import, so that the examples' variables cannot replace this module's.
    import manual

    manual.run_page(Path(sys.argv[1]))

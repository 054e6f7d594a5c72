"""The `ortcy` command. The manual's reference of it comes from the parser in `arguments`."""

import importlib
import json
import os
import sys
import warnings
from collections.abc import Sequence

from ortcy._cli.arguments import make_parser
from ortcy._cli.terminal import Outcome, UserError, tell
from ortcy._system.streams import prepare_streams
from ortcy.errors import OrtError


def _run(arguments: Sequence[str] | None) -> int:
    options = make_parser().parse_args(arguments)
    # A command is imported when it is chosen, for onnx and onnxruntime load slowly.
    outcome: Outcome = importlib.import_module(f"{__name__}.{options.command}").run(options)
    if (
        text := json.dumps(outcome.data, indent=2, allow_nan=False)
        if options.json
        else outcome.text
    ):
        print(text)
    sys.stdout.flush()
    return 0 if outcome.passed else 1


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0 for success, 1 if answers differ, and 2 if the command could not be carried out."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    prepare_streams()
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
        try:
            return _run(arguments)
        except (UserError, OrtError) as error:
            tell(str(error))
            return 2
        except KeyboardInterrupt:
            return 130
        except BrokenPipeError:
            # Python would otherwise fail again, when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141

"""`ortcy serve`."""

import json
import os
from argparse import Namespace
from copy import deepcopy
from typing import Any

from ortcy._cli.models import FATAL_ONLY
from ortcy._cli.terminal import Outcome, UserError

# Holds the Application's arguments for the workers, which uvicorn starts afresh.
_ARGUMENTS = "ORTCY_SERVE_ARGUMENTS"


def worker_application() -> Any:
    from ortcy.serve import Application

    return Application(**json.loads(os.environ[_ARGUMENTS]))


def run(options: Namespace) -> Outcome:
    try:
        import uvicorn

        from ortcy.serve import Application
    except ModuleNotFoundError as error:
        raise UserError(f"serve needs {error.name}; run: pip install 'ortcy[serve]'") from None
    names = ("max_bytes", "max_rows", "absent_is_missing", "reload_seconds", "trust_pickle")
    arguments = {name: value for name in names if (value := getattr(options, name)) is not None}
    arguments |= {
        "models": options.models,
        "missing": options.missing,
        "custom_libs": options.lib,
        "intra_op_num_threads": options.threads,
        "log_severity_level": FATAL_ONLY,
    }
    try:  # with workers too, so that a bad file is reported once
        application: Any = Application(**arguments)
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}") from None
    if options.workers > 1:
        os.environ[_ARGUMENTS] = json.dumps(arguments)
        application = f"{__name__}:{worker_application.__name__}"
    logging = deepcopy(uvicorn.config.LOGGING_CONFIG)
    logging["loggers"]["ortcy.serve"] = logging["loggers"]["uvicorn"]
    uvicorn.run(
        application,
        factory=options.workers > 1,
        host=options.host,
        port=options.port,
        workers=options.workers,
        log_config=logging,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
    )
    return Outcome({"models": options.models}, "")

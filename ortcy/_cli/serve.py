"""`ortcy serve`."""

import json
import os
from argparse import Namespace
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

from ortcy._cli.formats import Format, format_of
from ortcy._cli.models import FATAL_ONLY
from ortcy._cli.terminal import Outcome, UserError, about
from ortcy.predictor import Predictor

# Holds the command's options for the workers, which uvicorn starts afresh.
_ARGUMENTS = "ORTCY_SERVE_ARGUMENTS"


def _typical_rows(options: Namespace, name: str, predictor: Predictor) -> Any:
    """Reads the background as this model takes it. A reloaded model may have other columns."""
    from ortcy._cli.tables.intake import intake_of
    from ortcy._cli.tables.source import open_table

    path = options.background
    with about(path):
        if not all(step.compiled for step in predictor.explain()):
            import pyarrow.parquet

            if format_of(path, options.input_format, "--from").kind != "parquet":
                raise ValueError("a step in Python needs the columns' dtypes; give a Parquet file")
            return pyarrow.parquet.read_table(path).to_pandas()
        model_path = next(x for x in options.models if Path(x).stem == name)
        intake = intake_of(predictor.session, model_path)
    with open_table(path, intake, options) as source:
        return intake.data(source.whole())


def _application(options: Namespace) -> Any:
    from ortcy.serve import Application

    names = ("max_bytes", "max_rows", "absent_is_missing", "reload_seconds", "trust_pickle")
    return Application(
        options.models,
        **{name: value for name in names if (value := getattr(options, name)) is not None},
        background=partial(_typical_rows, options) if options.background else None,
        missing=options.missing,
        custom_libs=options.lib,
        intra_op_num_threads=options.threads,
        log_severity_level=FATAL_ONLY,
    )


def worker_application() -> Any:
    options = Namespace(**json.loads(os.environ[_ARGUMENTS]))
    options.input_format = options.input_format and Format(**options.input_format)
    return _application(options)


def run(options: Namespace) -> Outcome:
    try:
        import uvicorn

        import ortcy.serve  # noqa: F401
    except ModuleNotFoundError as error:
        raise UserError(f"serve needs {error.name}; run: pip install 'ortcy[serve]'") from None
    try:  # with workers too, so that a bad file is reported once
        application = _application(options)
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}") from None
    if options.workers > 1:
        os.environ[_ARGUMENTS] = json.dumps(vars(options), default=vars)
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

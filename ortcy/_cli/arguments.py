"""The grammar of the command line."""

import argparse
import csv
import io
import math
from typing import NoReturn

import ortcy
from ortcy._cli.formats import ENDINGS, STANDARD_STREAM, Format, format_in
from ortcy._cli.terminal import UserError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see {self.prog} --help")


def _whole(text: str, least: int = 0) -> int:
    if not (text.isdecimal() and least <= int(text) < 2**31):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to 2**31")
    return int(text)


def _size(text: str) -> int:
    return _whole(text, 1)


def _sizes(text: str) -> list[int]:
    return [_size(part.strip()) for part in text.split(",")]


def _shape(text: str) -> tuple[str, list[int]]:
    name, equals, sizes = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=3,224,224")
    return name, _sizes(sizes)


def _amount(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of 0 or more")


def _names(text: str) -> list[str]:
    return next(csv.reader([text.replace("\n", " ").replace("\r", " ")], skipinitialspace=True))


def _format(text: str) -> Format:
    if form := format_in(text):
        return form
    raise argparse.ArgumentTypeError(f"{text!r} is not {ENDINGS}")


def _encoding(text: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not an encoding of text") from None
    return text


def _delimiter(text: str) -> str:
    text = "\t" if text in ("tab", r"\t") else text
    if len(text) != 1 or not text.isascii() or text in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one ASCII character, or tab")
    return text


def _add_table_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading a table").add_argument
    add(
        "--from",
        dest="input_format",
        type=_format,
        metavar="FORMAT",
        help="the table's format, such as tsv or csv.gz, if its name does not show it",
    )
    add(
        "--features",
        action="extend",
        default=[],
        type=_names,
        metavar="NAMES",
        help="the file's names for the model's columns, in the model's order",
    )
    add("--encoding", type=_encoding, help="the text's encoding, such as cp1252 (default: UTF-8)")
    add(
        "--delimiter",
        type=_delimiter,
        metavar="CHARACTER",
        help="the delimiter, if it is not , ; | or tab",
    )
    add("--decimal", choices=list(".,"), metavar="MARK", help="the decimal mark, . or ,")
    add(
        "--thousands",
        choices=list(".,' "),
        metavar="MARK",
        help="the mark between thousands: one of . , ' or a space",
    )
    add(
        "--na",
        action="append",
        default=[],
        metavar="TEXT",
        help="one more text or number that means a missing value; may be repeated",
    )
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether a CSV file has a header; without one, its columns are named 1, 2, ...",
    )


def _add_missing(parser: argparse.ArgumentParser) -> None:
    purpose = "XGBoost's `missing` in training, which its files do not keep"
    parser.add_argument("--missing", type=float, metavar="NUMBER", help=purpose)


def _add_trust(parser: argparse.ArgumentParser) -> None:
    purpose = "open a file of pickle, joblib or skops, which can run any code"
    parser.add_argument("--trust-pickle", action="store_true", help=purpose)


def _add_background(parser: argparse.ArgumentParser) -> None:
    purpose = "typical rows to explain others against; linear models and exports need them"
    parser.add_argument("--background", metavar="TABLE", help=purpose)


def _port(text: str) -> int:
    if _whole(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def _add_serve_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "models",
        nargs="+",
        metavar="MODEL",
        help="any file that Predictor opens; it is served under its stem",
    )
    add(
        "--host",
        default="127.0.0.1",
        help="the address to listen on (default: 127.0.0.1, for this machine alone)",
    )
    add("--port", type=_port, default=8000, help="the port to listen on (default: 8000)")
    add(
        "--workers",
        type=_size,
        default=1,
        help="how many processes; use one for each core (default: 1)",
    )
    add("--threads", type=_size, default=1, help="the threads that share one batch (default: 1)")
    add(
        "--max-bytes", type=_size, help="the longest body, also once decompressed (default: 16 MiB)"
    )
    add("--max-rows", type=_size, help="the most rows in a request (default: 100,000)")
    add(
        "--absent-is-missing",
        action="store_true",
        help="take a column that a record lacks for a missing value",
    )
    add(
        "--reload-seconds",
        type=_amount,
        help="how often to look for a replaced file; 0 for never (default: 1)",
    )
    _add_background(parser)
    _add_trust(parser)
    _add_missing(parser)
    _add_session_options(parser)
    _add_table_options(parser)


def _add_predict_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="ONNX, or a file of XGBoost, LightGBM or CatBoost")
    add("table", metavar="TABLE", help="CSV, TSV, JSON, Parquet or a folder of it; - for a pipe")
    add(
        "-o",
        "--output",
        default=STANDARD_STREAM,
        metavar="OUT",
        help="the file to write (default: standard output)",
    )
    add(
        "--to",
        dest="output_format",
        type=_format,
        metavar="FORMAT",
        help="the output's format, such as jsonl",
    )
    add(
        "--keep",
        action="extend",
        default=[],
        type=_names,
        metavar="NAMES",
        help="columns to copy to the output, such as id,name",
    )
    purpose = "a booster's base_margin: the column, or one for each class, with each row's offset"
    add("--offset", default=[], type=_names, metavar="COLUMN", help=purpose)
    add("--contributions", action="store_true", help="also write each column's SHAP value")
    purpose = "also write the K columns that push each row furthest in one direction"
    add("--reasons", type=_size, default=0, metavar="K", help=purpose)
    purpose = "that direction: a class, or higher or lower (default: each row's prediction)"
    add("--toward", metavar="SIDE", help=purpose)
    add(
        "--adds-up-to",
        choices=["margin", "probability", "prediction", "decision"],
        help="what a row's contributions add up to (default: margin)",
    )
    _add_background(parser)
    add("--verbatim", action="store_true", help="put no ' before text that a spreadsheet would run")
    add(
        "--threads",
        type=_size,
        help="how many threads convert and score (default: one for each core)",
    )
    _add_missing(parser)
    _add_session_options(parser)
    _add_table_options(parser)


def _add_session_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--lib",
        action="append",
        default=[],
        metavar="FILE",
        help="a library of custom operators; may be repeated",
    )


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    _add_session_options(parser)
    add = parser.add_argument
    add(
        "-i",
        "--input",
        action="append",
        default=[],
        metavar="[NAME=]FILE",
        help="a table, or arrays in .npy, .npz or .pb files, in place of generated inputs; "
        "may be repeated",
    )
    add(
        "--row-shape",
        action="append",
        default=[],
        type=_shape,
        metavar="NAME=SIZES",
        help="the sizes of a generated input after its first, such as image=3,224,224",
    )
    add("--seed", type=_whole, default=0, help="the seed of the generated inputs (default: 0)")
    add("--reference", metavar="MODEL", help="the model that onnxruntime runs (default: the same)")
    add("--rtol", type=_amount, help="relative tolerance (1e-5; a network 1e-4; a folder 1e-3)")
    add("--atol", type=_amount, help="absolute tolerance (1e-6; a network 1e-5; a folder 1e-7)")
    add("--threads", type=_size, default=1, help="the threads of each runtime (default: 1)")
    _add_table_options(parser)


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="ortcy", description="Converts, runs, serves, inspects, checks and times models."
    )
    parser.add_argument("--version", action="version", version=f"ortcy {ortcy.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, operand: str = "") -> argparse.ArgumentParser:
        # An abbreviation that works today would break scripts when an option is added.
        chosen = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        chosen.add_argument("--json", action="store_true", help="print the result as JSON")
        if operand:
            folder = ", or a folder in ONNX's test layout" if "FOLDER" in operand else ""
            chosen.add_argument("model", metavar=operand, help=f"an ONNX file{folder}")
            chosen.add_argument(
                "--fix-known-errors",
                action=argparse.BooleanOptionalAction,
                help="answer as the training library does where onnxruntime is known to be wrong "
                "(default: yes, except in a comparison with onnxruntime)",
            )
        return chosen

    command("info", "show versions, providers, the instruction set and the operators")
    _add_session_options(
        command("explain", "show a model's inputs and outputs, and what is accelerated", "MODEL")
    )

    convert = command("convert", "write a booster's own file as ONNX")
    add = convert.add_argument
    add("model", metavar="MODEL", help="a file of XGBoost, LightGBM or CatBoost")
    add("-o", "--output", required=True, metavar="OUT", help="the new file")
    add(
        "--sample", metavar="PARQUET", help="training rows, where the file is unclear on categories"
    )
    add("--compiled", action="store_true", help="write what Predictor.save does, for ortcy alone")
    _add_missing(convert)
    _add_trust(convert)

    _add_predict_options(command("predict", "score the rows of a table file"))
    _add_serve_options(command("serve", "answer requests over HTTP"))

    accelerate = command("accelerate", "write a model that uses ortcy's kernels", "MODEL")
    accelerate.add_argument("-o", "--output", required=True, metavar="OUT", help="the new file")

    purpose = "compare ortcy with onnxruntime, the training library, or a folder's stored outputs"
    check = command("check", purpose, "MODEL|FOLDER")
    _add_run_options(check)
    check.add_argument("--against", metavar="FILE", help="a booster's file, for its library to run")
    _add_missing(check)
    check.add_argument(
        "--rows", type=_size, help="how many rows to generate (default: up to 2,000)"
    )

    bench = command("bench", "time ortcy and onnxruntime in turn", "MODEL")
    _add_run_options(bench)
    add = bench.add_argument
    add(
        "--batch",
        type=_sizes,
        metavar="SIZES",
        help="rows a call, unless the model fixes them (default: 1,10,100,1000,10000, "
        "without batches of over 5 million values)",
    )
    add(
        "--seconds",
        type=_amount,
        default=2.0,
        help="the time for each batch size; each side gets at least five turns (default: 2)",
    )
    add(
        "--plot",
        metavar="FILE",
        help="also draw the times, as .png, .svg or .pdf; needs the extra `plot`",
    )
    return parser

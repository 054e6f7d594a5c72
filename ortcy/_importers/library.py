"""Imports a booster's own file."""

import os
from typing import Any

from ortcy._importers.answers import build_program
from ortcy._importers.boosters import booster_in
from ortcy._importers.boosters.documents import reading
from ortcy._importers.data import Data
from ortcy._importers.files import HEAD_BYTES, native_format, refuse_folder
from ortcy._importers.inputs import Inputs
from ortcy._ir.program import Program
from ortcy.errors import ModelError

_LARGEST_FILE = 2**31


def _content_of(path: str) -> bytes:
    refuse_folder(path)
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > _LARGEST_FILE:
            raise ModelError(f"{path} is over the limit of 2 GB")
        return file.read()


def import_file(
    model: str | os.PathLike[str] | bytes, sample: Any, missing: float | None
) -> Program:
    """Reads a booster's file. It has no methods, and so follows scikit-learn's conventions."""
    name = "the model"
    if isinstance(model, str | os.PathLike):
        name = os.fsdecode(model)
        model = _content_of(name)
    content = bytes(model)
    kind = native_format(content[:HEAD_BYTES], name)
    with reading(name):
        booster = booster_in(content, kind, missing)
        if missing is not None and not booster.library.startswith("xgboost"):
            raise ModelError("only an XGBoost model takes the argument `missing`")
        inputs = Inputs(booster.feature_count, booster.feature_names, sample)
        inputs.is_probed = False
        return build_program(inputs, booster.answer(Data.of_user(inputs)), booster.library)

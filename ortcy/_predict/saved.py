"""The file of `Predictor.save`: a compiled model, with its original in its metadata.

The compiled graph predicts, and loads without the package onnx. The original is unpacked only for
explanations, for leaves and for data of another precision. See FORMAT.md.
"""

import base64
import zlib
from typing import Any

from ortcy._formats import ORIGINAL_FORMAT, ORIGINAL_KEY, SAVED_FORMAT, SAVED_KEY
from ortcy._graph import wire
from ortcy._load import scan
from ortcy._load.accelerate import accelerate
from ortcy._load.source import Source, serialize
from ortcy._predict.original import Original
from ortcy._predict.stored import StoredModel
from ortcy.errors import ModelError
from ortcy.session import OrtSession

_METADATA = 14  # the field of ModelProto
_KEY = wire.encoded(1, SAVED_KEY)


def saved_form(original: Original, fix_known_errors: bool) -> bytes:
    model = original.source.self_contained()
    accelerated = accelerate(model, fix_known_errors=fix_known_errors)
    for entry in [entry for entry in accelerated.metadata_props if entry.key == ORIGINAL_KEY]:
        accelerated.metadata_props.remove(entry)
    compiled = serialize(accelerated)
    packed = original.packed()
    checksum = zlib.crc32(packed, zlib.crc32(compiled))
    text = b"%d %d %s" % (SAVED_FORMAT, checksum, base64.b64encode(packed))
    # A message may be continued by appending a field to it.
    return compiled + wire.encoded(_METADATA, _KEY + wire.encoded(2, text))


def _entry_in(content: scan.Content) -> scan.Span | None:
    try:
        for field, start, end in scan.fields(content, 0, len(content)):
            if field == _METADATA and content[start : start + len(_KEY)] == _KEY:
                return start, end
    except (IndexError, ValueError):  # whoever parses it will say what is wrong
        pass
    return None


def _split(source: Source, start: int, end: int) -> tuple[bytes, bytes]:
    """Returns the compiled model without the entry at this span, and the packed original."""
    content = source.content()
    _, (_, text_start, text_end) = scan.fields(content, start, end)
    number, _, rest = content[text_start:text_end].partition(b" ")
    if int(number) > SAVED_FORMAT:
        raise ModelError(
            f"{source.name} was saved in format {int(number)}, and this ortcy reads formats up to "
            f"{SAVED_FORMAT}; upgrade ortcy"
        )
    checksum, text = rest.split(b" ")
    head = start - len(wire.encoded(_METADATA, end - start))  # where its tag and length begin
    compiled, packed = content[:head] + content[end:], base64.b64decode(text)
    if zlib.crc32(packed, zlib.crc32(compiled)) != int(checksum):
        raise ValueError("the checksum differs")
    return compiled, packed


def _kept_original(session: OrtSession, source: Source) -> Original | None:
    """Returns the original that `accelerate` keeps for some pipelines."""
    if not (entry := session.get_modelmeta().custom_metadata_map.get(ORIGINAL_KEY)):
        return None
    number, _, text = entry.partition(" ")
    if number != str(ORIGINAL_FORMAT):
        raise ModelError(f"{source.name} keeps its original in format {number:.20}; upgrade ortcy")
    try:
        return Original(packed=base64.b64decode(text))
    except ValueError:
        raise ModelError(f"{source.name} has been damaged; copy or accelerate it again") from None


def open_stored(source: Source, options: dict[str, Any]) -> StoredModel:
    """Opens an ONNX model, which may be one that `Predictor.save` wrote."""
    if not source.is_onnx or (entry := _entry_in(source.content())) is None:
        session = OrtSession(source.path or source.read(), **options)
        return StoredModel(session, _kept_original(session, source) or Original(source))
    try:
        compiled, packed = _split(source, *entry)
    except ModelError:
        raise
    except (IndexError, ValueError):
        raise ModelError(
            f"{source.name} has been damaged or edited since it was saved; copy or save it again"
        ) from None
    return StoredModel(OrtSession(compiled, **options), Original(packed=packed))

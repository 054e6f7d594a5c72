"""Requests and responses, and the limits on their bodies."""

import zlib
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

import orjson

Receive = Callable[[], Awaitable[Mapping[str, Any]]]
Headers = list[tuple[bytes, bytes]]
JSON = b"application/json"
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class Refusal(Exception):
    """A request that is answered with an error status."""

    def __init__(self, status: int, message: str, headers: Headers | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers or []


class Request(NamedTuple):
    body: bytes
    headers: dict[bytes, bytes]
    query: bytes


class Response(NamedTuple):
    body: bytes
    headers: Headers
    status: int = 200


def _as_plain(value: Any) -> Any:
    """Serializes what orjson does not: arrays of text, strided arrays, and a reason's odd value."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def to_json(content: Any) -> bytes:
    return orjson.dumps(content, _as_plain, orjson.OPT_SERIALIZE_NUMPY)


def json_response(content: Any, status: int = 200) -> Response:
    return Response(to_json(content), [(b"content-type", JSON)], status)


def parse_json(body: bytes) -> Any:
    try:
        return orjson.loads(body.removeprefix(BOM_UTF8))
    except orjson.JSONDecodeError as error:
        is_nan = error.doc.startswith(("NaN", "Infinity", "-Infinity"), error.pos)
        advice = "; JSON has no NaN or Infinity, so write null for a missing value" * is_nan
        raise Refusal(400, f"the body is not JSON in UTF-8: {error}{advice}") from None


def _too_large(max_bytes: int) -> Refusal:
    message = f"the body is over the limit of {max_bytes:,} bytes; send fewer rows at a time"
    return Refusal(413, message)


async def read_body(receive: Receive, headers: dict[bytes, bytes], max_bytes: int) -> bytes:
    if int(headers.get(b"content-length", 0)) > max_bytes:
        raise _too_large(max_bytes)
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise Refusal(400, "the client went away before the end of the body")
        body += message.get("body", b"")
        if len(body) > max_bytes:
            raise _too_large(max_bytes)
        if not message.get("more_body"):
            return bytes(body)


def decompressed(request: Request, max_bytes: int) -> Request:
    encoding = request.headers[b"content-encoding"].decode("latin-1").lower()
    if encoding == "identity":
        return request
    if encoding not in ("gzip", "deflate"):
        raise Refusal(415, f"the Content-Encoding is {encoding!r:.40}; use gzip, deflate or none")
    stream = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        body = stream.decompress(request.body, max_bytes + 1)
    except zlib.error as error:
        raise Refusal(400, f"the body is not {encoding}: {error}") from None
    if len(body) > max_bytes:
        raise _too_large(max_bytes)
    if not stream.eof or stream.unused_data:
        raise Refusal(400, f"the body is not one whole stream of {encoding}")
    return request._replace(body=body)

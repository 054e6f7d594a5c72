"""The ASGI application: it routes requests, and turns errors into responses."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from ortcy import __version__
from ortcy._importers.mlflow_folders import model_file
from ortcy._importers.pickles import is_pickle, unpickled
from ortcy._serve import inference_protocol, metrics, openapi, records
from ortcy._serve.messages import (
    Receive,
    Refusal,
    Request,
    Response,
    decompressed,
    json_response,
    read_body,
)
from ortcy._serve.model import Model, Rules
from ortcy._serve.repository import Repository, in_memory, logger
from ortcy.errors import InputError, ModelError
from ortcy.predictor import Predictor

Scope = Mapping[str, Any]
Send = Callable[[dict[str, Any]], Awaitable[None]]
Handler = Callable[[Model, Request], Response]
FilePath = str | os.PathLike[str]

# A longer body is scored in a thread, so that the event loop stays free for other requests.
_LONGEST_ON_LOOP = 1 << 14


def _by_name(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        pairs = list(models.items())
    else:
        sources = [models] if isinstance(models, str | os.PathLike | Predictor) else models
        pairs = [("model" if isinstance(x, Predictor) else Path(x).stem, x) for x in sources]
    names = [name for name, _ in pairs]
    if not names:
        raise ModelError("there is no model to serve")
    for name in names:
        if names.count(name) > 1:
            raise ModelError(f"two models have the name {name!r}; rename one")
        if not (name and name.isprintable()) or "/" in name:
            raise ModelError(f"{name!r} cannot be a model's name in a URL; rename it")
    return dict(pairs)


def _open_file(path: str, trust_pickle: bool, options: dict[str, Any]) -> Predictor:
    path = model_file(path)
    model = unpickled(path) if trust_pickle and is_pickle(path) else in_memory(path)
    try:
        return model if isinstance(model, Predictor) else Predictor(model, **options)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") if path not in str(error) else error from None


def _failure(error: Exception) -> Response:
    if isinstance(error, Refusal):
        response = json_response({"error": str(error)}, error.status)
        response.headers.extend(error.headers)
        return response
    if isinstance(error, InputError):
        content = {"error": str(error), "row": error.row, "column": error.column}
        return json_response({k: v for k, v in content.items() if v is not None}, 422)
    logger.error("a request failed: %.1000r", error)
    return json_response({"error": "the model failed; the server's log has the cause"}, 500)


def _handle(handler: Handler, model: Model, request: Request) -> Response:
    if b"content-encoding" in request.headers:
        request = decompressed(request, model.rules.max_bytes)
    return handler(model, request)


class Application:
    """An ASGI application that serves models, with the paths of `ortcy serve`.

    Args:
        models: A path or a Predictor; several paths; or a dict of either, by name. A path's name is
            its stem, and a lone Predictor's is "model".
        max_bytes: The longest body, before and after decompression.
        max_rows: The most rows in one request.
        absent_is_missing: Whether a column that a record lacks is a missing value, and no error.
        reload_seconds: How often to look whether a file was replaced; 0 for never.
        trust_pickle: Whether to open a pickle or a joblib file, which can run any code.
        background: Typical rows, which reasons are measured against. It may also be a function that
            takes a model's name and its Predictor, and returns them; each reload calls it again.
        **options: The options of `Predictor`, for the paths. It gets one thread by default.

    Example:
        >>> from starlette.applications import Starlette
        >>> from ortcy.serve import Application
        >>> app = Starlette()  # or FastAPI()
        >>> app.mount("/churn", Application("model.onnx", max_rows=1000))
    """

    def __init__(
        self,
        models: FilePath | Predictor | Iterable[FilePath] | Mapping[str, FilePath | Predictor],
        *,
        max_bytes: int = 1 << 24,
        max_rows: int = 100_000,
        absent_is_missing: bool = False,
        reload_seconds: float = 1.0,
        trust_pickle: bool = False,
        background: Any = None,
        **options: Any,
    ) -> None:
        options = {"intra_op_num_threads": 1, **options}
        self._repository = Repository(
            _by_name(models),
            partial(_open_file, trust_pickle=trust_pickle, options=options),
            Rules(max_bytes, max_rows, absent_is_missing),
            background,
        )
        self._models, self._reload_seconds = self._repository.models, reload_seconds
        self._is_watching = False
        self._scoring: dict[str, tuple[Handler, str]] = {}
        self._pages: dict[str, Callable[[Scope], Response]] = {}
        self._add_routes()

    def _add_routes(self) -> None:
        server = {"name": "ortcy", "version": __version__, "extensions": ["binary_tensor_data"]}
        fixed = {
            **{path: {"ready": True} for path in ("/health", "/ping", "/v2/health/ready")},
            **{f"/v2/models/{name}/ready": {"name": name, "ready": True} for name in self._models},
            "/v2/health/live": {"live": True},
            "/v2": server,
        }
        self._pages = {path: partial(self._fixed, content) for path, content in fixed.items()}
        self._pages |= {"/metrics": self._metrics, "/openapi.json": self._openapi}
        for name in self._models:
            self._pages[f"/v2/models/{name}"] = partial(self._metadata, name)
            self._scoring[f"/v2/models/{name}/infer"] = inference_protocol.infer, name
            for prefix in [f"/models/{name}"] + [""] * (len(self._models) == 1):
                self._scoring[f"{prefix}/predict"] = records.predict, name
                self._scoring[f"{prefix}/invocations"] = records.invocations, name

    def _fixed(self, content: Any, scope: Scope) -> Response:
        return json_response(content)

    def _metadata(self, name: str, scope: Scope) -> Response:
        return json_response(inference_protocol.metadata(self._models[name]))

    def _openapi(self, scope: Scope) -> Response:
        root_path = scope.get("root_path", "")
        return json_response(openapi.description(self._models, __version__, root_path))

    def _metrics(self, scope: Scope) -> Response:
        text = metrics.exposition({name: model.metrics for name, model in self._models.items()})
        return Response(text, [(b"content-type", metrics.CONTENT_TYPE)])

    def _page(self, path: str, scope: Scope) -> Response:
        if path in self._scoring:
            raise Refusal(405, "this path takes POST", [(b"allow", b"POST")])
        if path not in self._pages:
            paths = ", ".join(path for path in self._scoring if path.endswith("/predict"))
            raise Refusal(404, f"there is no such path or model; POST rows to {paths}")
        if scope["method"] not in ("GET", "HEAD"):
            raise Refusal(405, "this path takes GET", [(b"allow", b"GET, HEAD")])
        return self._pages[path](scope)

    async def _score(self, handler: Handler, name: str, scope: Scope, receive: Receive) -> Response:
        start, model, headers = perf_counter(), self._models[name], dict(scope["headers"])
        try:
            body = await read_body(receive, headers, model.rules.max_bytes)
            request = Request(body, headers, scope["query_string"])
            is_small = len(body) <= _LONGEST_ON_LOOP and b"content-encoding" not in headers
            if model.is_quick and is_small and not request.query:
                response = handler(model, request)
                # The other requests that are ready get scored first, while the caches are warm.
                await asyncio.sleep(0)
            else:
                response = await asyncio.to_thread(_handle, handler, model, request)
        except Exception as error:
            response = _failure(error)
        model.metrics.add_request(response.status, perf_counter() - start)
        return response

    async def _live(self, receive: Receive, send: Send) -> None:
        while (await receive())["type"] == "lifespan.startup":
            await send({"type": "lifespan.startup.complete"})
        await asyncio.to_thread(self.close)
        await send({"type": "lifespan.shutdown.complete"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A mounted application is not told of the start, and a thread would not survive a fork.
        if not self._is_watching:
            self._is_watching = True
            self._repository.watch(self._reload_seconds)
        if scope["type"] == "lifespan":
            return await self._live(receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if scope["method"] == "POST" and (route := self._scoring.get(path)):
            response = await self._score(*route, scope, receive)
        else:
            try:
                response = self._page(path, scope)
            except Exception as error:
                response = _failure(error)
        body, headers, status = response
        headers.append((b"content-length", b"%d" % len(body)))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    def close(self) -> None:
        """Stops looking for replaced files. A server calls this itself when it shuts down."""
        self._repository.stop()
        self._is_watching = False

"""Serves models over HTTP, as an ASGI application. It needs the extra `serve`."""

from ortcy._serve.application import Application

__all__ = ["Application"]

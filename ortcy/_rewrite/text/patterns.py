"""Recognises the Tokenizer patterns that only ask which characters make up a token.

Anything else is left to onnxruntime's regular expressions.
"""

import re
from itertools import groupby
from typing import Any

from onnx import NodeProto

from ortcy._graph.graph import attribute

# One ASCII character or class, in the syntax on which Python's `re` and onnxruntime's RE2 agree.
_ESCAPE = r"\\[wdsntrf!-/:-@\[-`{-~ ]"
_BRACKETS = rf"\[\^?(?:{_ESCAPE}|(?!--|&&|~~|\|\|)[^\\\[\]\x80-\xff])+\]"
_ATOM = rf"(?:{_BRACKETS}|{_ESCAPE}|\\[WDS]|[^\\\[\](){{}}.*+?|^$\x80-\xff])"
_RUN = re.compile(
    rf"(?P<edge>\\b)?(?P<atom>{_ATOM})(?P<again>(?P=atom)*)"
    r"(?:\+|\{(?P<least>[1-9]\d?),\})(?(edge)\\b)"
)
_SEPARATOR = re.compile(rf"(?P<atom>{_ATOM})\+?")
_ALL_BYTES = frozenset(range(256))


def _bytes_of(atom: str) -> frozenset[int]:
    """The UTF-8 bytes that an atom matches. It takes all characters beyond ASCII or none."""
    pattern = re.compile(atom, re.ASCII)
    # Python's \s matches the vertical tab and RE2's does not. For that one byte, \d stands in.
    without_spaces = re.sub(r"\\(.)", lambda m: {"s": r"\d", "S": r"\D"}.get(m[1], m[0]), atom)
    patterns = {ord("\v"): re.compile(without_spaces, re.ASCII)}
    return frozenset(b for b in _ALL_BYTES if patterns.get(b, pattern).fullmatch(chr(b)))


def _runs(members: frozenset[int], least: int) -> dict[str, Any] | None:
    spans = [list(span) for inside, span in groupby(range(256), members.__contains__) if inside]
    ranges = [end for span in spans for end in (span[0], span[-1])]
    return {"tokens": "runs", "token_bytes": ranges, "min_token_length": least} if ranges else None


def _from_expression(expression: str, least: int) -> dict[str, Any] | None:
    run = _RUN.fullmatch(expression)
    if run is None:
        return None
    members = _bytes_of(run["atom"])
    if run["edge"] and members != _bytes_of(r"\w"):
        return None
    length = len(run["again"]) // len(run["atom"]) + int(run["least"] or 1)
    return _runs(members, max(length, least))


def _from_separators(separators: list[str], least: int) -> dict[str, Any] | None:
    members = _ALL_BYTES
    for separator in separators:
        single = _SEPARATOR.fullmatch(separator)
        if single is None:
            return None
        members -= _bytes_of(single["atom"])
    return _runs(members, least)


def _pattern(tokenizer: NodeProto) -> bytes | list[bytes]:
    pattern: bytes | list[bytes] = attribute(tokenizer, "separators")
    return attribute(tokenizer, "tokenexp", b"") if pattern is None else pattern


def describe_pattern(tokenizer: NodeProto) -> str:
    pattern = _pattern(tokenizer)
    parts = pattern if isinstance(pattern, list) else [pattern]
    return ", ".join(f"'{part.decode(errors='replace')}'" for part in parts)


def splitting_attributes(tokenizer: NodeProto) -> dict[str, Any] | None:
    """The attributes that make a Texts operator split as this Tokenizer does, if there are any."""
    least = attribute(tokenizer, "mincharnum", 0)
    pattern = _pattern(tokenizer)
    if least < 1:
        return None
    if pattern in (b".", [b""]):
        return {"tokens": "characters"} if least == 1 else None
    try:
        if isinstance(pattern, bytes):
            return _from_expression(pattern.decode("latin-1"), least)
        separators = [separator.decode("latin-1") for separator in pattern]
        return _from_separators(separators, least) if separators else None
    except re.error:
        return None

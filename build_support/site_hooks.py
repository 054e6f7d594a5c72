"""Gives the manual's site the changelog, and the command line's options from its parser."""

import argparse
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[1]


def on_files(files: Files, config: Any) -> Files:
    text = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    files.append(File.generated(config, "changelog.md", content=text.replace("](docs/", "](")))
    return files


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def option_row(action: argparse.Action) -> str:
    value = "" if action.nargs == 0 else action.metavar or action.dest.upper()
    names = f"{', '.join(action.option_strings)} {value}".strip()
    meaning = sentence(action.help).replace("|", r"\|")
    return f'| <code style="white-space: nowrap">{names.replace("|", " or ")}</code> | {meaning} |'


def commands() -> str:
    from ortcy._cli.arguments import make_parser

    # argparse has no public way to list a parser's arguments.
    (chooser,) = make_parser()._subparsers._group_actions
    lines = []
    for name, parser in chooser.choices.items():
        lines += [f"\n## ortcy {name}\n", sentence(parser.description), "\n| Argument | Meaning |"]
        actions = sorted(parser._actions, key=lambda action: bool(action.option_strings))
        lines += ["|---|---|", *(option_row(x) for x in actions if x.dest != "help")]
    return "\n".join(lines)


def on_page_markdown(markdown: str, **_: Any) -> str:
    mark = "<!-- commands -->"
    return markdown.replace(mark, commands()) if mark in markdown else markdown

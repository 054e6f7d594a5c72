"""Runs what the README and docs/ show: each page top to bottom, beside the example model."""

import os
import re
import shlex
import shutil
import sys
import textwrap
from pathlib import Path

import pytest
from outside import EXAMPLES, call

pytestmark = pytest.mark.unsanitized

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    """Each block's code, after blank lines that put it at its line of the page."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, found.start(1)) + textwrap.dedent(found[1])
        for found in re.finditer(rf"^ *```{language}\n(.*?)^ *```$", text, re.S | re.M)
    ]


def commands(page):
    lines = "".join(blocks(page, "console")).splitlines()
    return [shlex.split(line, comments=True)[2:] for line in lines if line.startswith("$ ortcy ")]


def name(page):
    return page.relative_to(ROOT).as_posix()


def each_page_with(find):
    return pytest.mark.parametrize("page", list(filter(find, PAGES)), ids=name)


@pytest.fixture
def folder(tmp_path):
    shutil.copy(EXAMPLES / "model.onnx", tmp_path)
    return tmp_path


@each_page_with(lambda page: blocks(page, "python"))
def test_python(page, folder):
    steps = [f"exec(compile({code!a}, {str(page)!a}, 'exec'))" for code in blocks(page, "python")]
    (folder / "snippets.py").write_text("\n".join(steps))
    call([sys.executable, "snippets.py"], folder, PYTHONUTF8="1")


@each_page_with(commands)
def test_commands(page, folder):
    for arguments in commands(page):
        call([sys.executable, "-m", "ortcy", *arguments], folder)


@each_page_with(bool)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not os.path.exists(page.parent / target)] == []

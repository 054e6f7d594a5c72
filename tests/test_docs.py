"""Runs what the README, the manual and the public docstrings show, beside the example model."""

import ast
import doctest
import inspect
import os
import re
import shutil
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import manual
import numpy as np
import pytest
from outside import EXAMPLES, call

import ortcy

pytestmark = pytest.mark.unsanitized

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
MODULES = ["ortcy", "ortcy.kernels", "ortcy.kernels.cuda", "ortcy.ortops.optim.optimize"]
MODULES += ["ortcy.queries", "ortcy.serve", *["ortcy.mlflow"] * bool(find_spec("mlflow"))]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(import_module, MODULES)
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda x: x.relative_to(ROOT).as_posix())


def has_examples(page):
    return any(block.language in ("python", "console") for block in manual.blocks_of(page))


def with_methods(name):
    """Returns a public function, or a class and the public members that ortcy gave it, by name."""
    value = PUBLIC[name]
    bases = [base for base in getattr(value, "__mro__", ()) if base.__module__.startswith("ortcy")]
    members = {member for base in bases for member in vars(base) if not member.startswith("_")}
    functions = {f"{name}.{member}": getattr(value, member) for member in sorted(members)}
    return {name: value} | {key: x for key, x in functions.items() if callable(x)}


def parameters_of(value):
    if not inspect.isclass(value):
        return [name for name in inspect.signature(value).parameters if name != "self"]
    if inspect.isfunction(value.__init__):
        return parameters_of(value.__init__)
    # Cython writes a class's signature as the first line of its docstring.
    signature = re.match(r"\w+(\(.*\))\n", value.__doc__)
    nodes = ast.walk(ast.parse(f"def f{signature[1]}: ...")) if signature else ()
    return [node.arg for node in nodes if isinstance(node, ast.arg)]


@pytest.fixture
def folder(tmp_path):
    shutil.copy(EXAMPLES / "model.onnx", tmp_path)
    return tmp_path


@each_page(list(filter(has_examples, PAGES)))
def test_examples_of_pages(page, folder):
    call([sys.executable, manual.__file__, page], folder, PYTHONUTF8="1")


def test_a_wrong_output_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nprint(1 + 1)\n```\n\n```text\n3\n```\n")
    with pytest.raises(AssertionError, match="but prints\n2"):
        call([sys.executable, manual.__file__, page], tmp_path)


@each_page([*PAGES, *sorted(ROOT.glob("ortcy/**/FORMAT.md"))])
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not os.path.exists(page.parent / target)] == []


@pytest.mark.parametrize("name", PUBLIC)
def test_examples_of_docstrings(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for key, value in with_methods(name).items():
        variables = {"np": np, "ortcy": ortcy, "__name__": "example"}
        runner.run(doctest.DocTestParser().get_doctest(value.__doc__, variables, key, None, 0))
    assert runner.failures == 0


@pytest.mark.parametrize("name", PUBLIC)
def test_docstrings_are_complete(name):
    value = PUBLIC[name]
    assert ">>>" in value.__doc__ or (inspect.isclass(value) and issubclass(value, Exception))
    undescribed = [
        f"{key}({parameter})"
        for key, member in with_methods(name).items()
        for parameter in parameters_of(member)
        if not re.search(rf"^ +\**{parameter}: ", member.__doc__, re.M)
    ]
    assert undescribed == []


def test_the_reference_has_every_public_name():
    pages = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/reference/*.md"))
    assert set(PUBLIC) - set(re.findall(r"^::: (\S+)", pages, re.M)) == set()

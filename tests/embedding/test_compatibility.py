"""Modules compiled against a release run on all later ones.

released/ holds the public .pxd files as they were shipped. Never edit them: a release that adds
declarations gets a folder of its own.
"""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from outside import cythonize, load, model

import ortcy

pytestmark = pytest.mark.unsanitized

PACKAGE = Path(ortcy.__file__).parent
RELEASES = sorted(Path(__file__).with_name("released").iterdir())
# What other modules allocate or embed can never grow; the rest may grow at its end.
FIXED = ("cdef class Kernel:", "cdef struct Buffer:", "cdef struct Text:")


def declarations(path):
    """Each top-level declaration of a .pxd, with those inside it in order."""
    text = re.sub(r'""".*?"""|#[^\n]*', "", path.read_text(), flags=re.S)
    text = re.sub(r"\(([^()]*)\)", lambda inner: f"({' '.join(inner[1].split())})", text)
    # Outside Windows, where no release ran before it had this name, a path's character is a char.
    text = text.replace("ctypedef char ORTCHAR_T", "").replace("ORTCHAR_T", "char")
    found = {}
    for line in filter(str.strip, text.splitlines()):
        if not line.startswith(" "):
            members = found.setdefault(line.strip(), [])
        else:
            members.append(line.strip())
    return found


def breaks(released, present):
    for head, members in released.items():
        now = present.get(head)
        if head.startswith("from "):
            continue
        if now is None:
            yield f"{head} is gone or changed"
        elif head.startswith("cdef inline"):
            continue  # its body is compiled into the user's module
        elif now[: len(members)] != members or (head in FIXED and now != members):
            yield f"{head} has another layout"
        elif head.startswith("cdef class") and any("(" not in new for new in now[len(members) :]):
            yield f"{head} has a new field"


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_no_released_declaration_has_changed(release):
    for file in release.glob("*.pxd"):
        assert list(breaks(declarations(file), declarations(PACKAGE / file.name))) == []


@pytest.mark.parametrize(
    ("name", "old", "new", "harmless"),
    [
        (
            "session.pxd",
            "    cdef int run(self)",
            "    cdef void a(self)\n    cdef int run(self)",
            0,
        ),
        ("session.pxd", "\n\ncdef class OrtSession", "    cdef int b\ncdef class OrtSession", 0),
        ("session.pxd", "\n\ncdef class OrtSession", "    cdef int b()\ncdef class OrtSession", 1),
        ("session.pxd", "RANK = 8", "RANK = 9", 0),
        ("ops.pxd", "\n\ncdef size_t input_c", "    cdef int c(self)\ncdef size_t input_c", 0),
        ("ops.pxd", "size_t block", "int block", 0),
        ("ops.pxd", "    int type\n", "    int type\n    int device\n", 1),
    ],
)
def test_the_guard_tells_what_breaks_a_compiled_module(tmp_path, name, old, new, harmless):
    released = RELEASES[0] / name
    assert old in released.read_text()
    (tmp_path / name).write_text(released.read_text().replace(old, new))
    assert any(breaks(declarations(released), declarations(tmp_path / name))) != harmless


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_module_compiled_against_a_release_runs(release, tmp_path):
    shutil.copytree(release, tmp_path / "ortcy")  # which Cython finds before the package
    library = cythonize(Path(__file__).with_name("consumer.pyx"), tmp_path)
    assert str(PACKAGE) not in (tmp_path / "consumer.c").read_text()
    consumer = load(library)
    op = ortcy.custom_op("my.ops", "Op", inputs=[np.float32], outputs=[np.float32])(consumer.Double)
    text = "g (float[N] x) => (float[N] y) { y = my.ops.Op (x) }"
    session = ortcy.OrtSession(model(text), custom_ops=[op])
    assert consumer.run_both_ways(session, np.array([1, 2], np.float32)) == [4, 8]
    capturing = {"ep.webgpuexecutionprovider.enableGraphCapture": 1}
    with pytest.raises(ortcy.InputError, match="captures its graph") as refusal:
        other = ortcy.OrtSession(model(text), custom_ops=[op], config=capturing)
        consumer.run_both_ways(other, np.array([1, 2], np.float32))
    assert "run_once" in refusal.traceback[-2].name  # the first of the two ways
    api, env, handle = consumer.close_while_held(session)
    assert len({0, api, env, handle}) == 4
    with pytest.raises(ortcy.OrtError, match="closed"):
        consumer.close_while_held(session)

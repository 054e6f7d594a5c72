"""Small files that declare huge sizes cost neither memory nor time. See docs/limits.md."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from outside import call
from stock import stock_session_with_kernels
from text_models import model_of, node, pool_attributes
from tree_models import EXTENDED, rewritten, stump, tree_model

from ortcy.kernels import dense_to_sparse

HUGE = 2**31 - 2
ROW = np.zeros((1, 1), np.float32)
TOKENS = np.zeros((1, 1), np.int64)

# Loads and runs each model with 512 MB to spare, and prints what happened and the seconds it took.
CAPPED = """
import json, pathlib, resource, time
import numpy, ortcy, ortcy._rewrite

ortcy.OrtSession("first.warm", intra_op_num_threads=1)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
outcomes = {}
for path in pathlib.Path().glob("*.onnx"):
    start = time.process_time()
    try:
        session = ortcy.OrtSession(path, intra_op_num_threads=1)
        outcome = f"answers {session.run([numpy.load(path.with_suffix('.npy'))])[-1].tolist()}"
    except Exception as error:
        outcome = f"{type(error).__name__}: {error}"
    outcomes[path.stem] = outcome, time.process_time() - start
pathlib.Path("outcomes.json").write_text(json.dumps(outcomes))
"""


def hollow(element_type, count=HUGE):
    """A tensor that declares elements and holds none."""
    return TensorProto(name="hollow", data_type=element_type, dims=[count])


def regressor(domain="ai.onnx.ml", **changes):
    return tree_model("TreeEnsembleRegressor", stump(**changes), domain=domain)


def stored_trees(**changes):
    model = rewritten(regressor())
    (trees,) = model.graph.node
    kept = [held for held in trees.attribute if held.name not in changes]
    del trees.attribute[:]
    for name, value in changes.items():
        value = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        kept.append(helper.make_attribute(name, value))
    trees.attribute.extend(kept)
    return model


def counter(op_type="TfIdfVectorizer", domain="", **changes):
    attributes = pool_attributes([(0,), (1,)], **changes)
    counting = node(op_type, "X", "Y", domain, **attributes)
    return model_of([counting], {"X": (TensorProto.INT64, None)})


def stored_counter(**changes):
    return counter("TokensToDense", "ai.ortcy", format=1, mode=None, **changes)


def many_roots_on_one_tree():
    """Each byte of `roots` stands for a tree of 250 leaves."""
    return stored_trees(
        roots=np.zeros(2**19, np.int8),
        features=np.zeros(249, np.int8),
        modes=np.zeros(249, np.int8),
        thresholds=np.arange(249, dtype=np.float32),
        true_children=np.full(249, -1),
        false_children=np.r_[1:249, -2],
    )


def far_selection():
    kept = numpy_helper.from_array(np.array([0, HUGE]))
    return stored_counter(ngram_indexes=[HUGE, 5], steps="select", step_0=kept)


def sparse_of_shape(*shape):
    words = dense_to_sparse(ROW)
    words[2:6].view(np.int64)[:] = shape
    expanding = node("SparseToDense", "X", "Y", EXTENDED)
    return model_of([expanding], {"X": (TensorProto.FLOAT, None)}), words


def wide_pipeline(width, *nodes, **constants):
    scale = node("Scaler", "X", "a", "ai.onnx.ml", offset=[1.0], scale=[2.0])
    return model_of([scale, *nodes], {"X": (TensorProto.FLOAT, [None, width])}, **constants)


OUTER = [node("Unsqueeze", "a one", "b"), node("Unsqueeze", "a two", "c"), node("Add", "b c", "Y")]
DOUBLING = [node("Concat", f"{'a' * n} {'a' * n}", "a" * (n + 1), axis=1) for n in range(1, 40)]
ONE_HOT = node("OneHotEncoder", "a", "Y", "ai.onnx.ml", cats_int64s=range(20_000))
FLOATS = hollow(TensorProto.FLOAT)
CASES = {
    "targets": (regressor(n_targets=HUGE), ROW, "must be from 1 to 65536"),
    "targets_extended": (regressor(EXTENDED, n_targets=HUGE), ROW, "must be from 1 to 65536"),
    "targets_stored": (stored_trees(target_count=HUGE), ROW, "must be from 1 to 65536"),
    "feature": (regressor(nodes_featureids=[HUGE, 0, 0]), ROW, "input has only 1 column"),
    "feature_beyond": (regressor(nodes_featureids=[HUGE + 1, 0, 0]), ROW, "out of range"),
    "tree_ids": (regressor(nodes_treeids=[2**62] * 3, target_treeids=[2**62] * 2), ROW, "[[1.0]]"),
    "many_roots": (many_roots_on_one_tree(), ROW, f"[[{2.0**19}]]"),
    "hollow": (regressor(nodes_values=None, nodes_values_as_tensor=FLOATS), ROW, "ModelError"),
    "hollow_extended": (regressor(EXTENDED, base_values_as_tensor=FLOATS), ROW, "ModelError"),
    "hollow_stored": (stored_trees(thresholds=FLOATS), ROW, "ModelError"),
    "hollow_words": (stored_counter(pool_strings=hollow(TensorProto.STRING)), TOKENS, "ModelError"),
    "columns": (counter(ngram_indexes=[0, HUGE]), TOKENS, "over the limit of 67108864"),
    "columns_extended": (counter(domain=EXTENDED, ngram_indexes=[0, HUGE]), TOKENS, "the limit"),
    "columns_beyond": (stored_counter(ngram_indexes=[0, 2**40]), TOKENS, "outside 0 to 2^32"),
    "selection": (far_selection(), TOKENS, "[[0.0, 1.0]]"),
    "skips": (counter(max_skip_count=2**62, max_gram_length=2**62), TOKENS, "[[1.0, 0.0]]"),
    "program_width": (wide_pipeline(2**22, node("Neg", "a", "Y")), ROW, "InputError"),
    "program_square": (
        wide_pipeline(50_000, *OUTER, one=np.array([1]), two=np.array([2])),
        ROW,
        "InputError",
    ),
    "program_doubling": (
        wide_pipeline(2, *DOUBLING, node("Neg", "a" * 40, "Y")),
        ROW,
        "InputError",
    ),
    "program_categories": (wide_pipeline(20_000, ONE_HOT), ROW, "InputError"),
    "program_tables": (wide_pipeline(1, ONE_HOT), ROW, "answers [[[0.0, 0.0"),
    "sparse_shape": (*sparse_of_shape(2**31, 2**31), "too large"),
    "sparse_elements": (*sparse_of_shape(2**16, 2**16), "over the dense limit"),
    "sparse_rows": (*sparse_of_shape(2**32, 0), "over the limit of 4194304 rows"),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    (folder / "first.warm").write_bytes(regressor().SerializeToString())
    for name, (model, rows, _) in CASES.items():
        assert model.ByteSize() < 2**20
        (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
        np.save(folder / f"{name}.npy", rows)
    call([sys.executable, "-c", CAPPED], folder)
    return json.loads((folder / "outcomes.json").read_text())


@pytest.mark.unsanitized
@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="the cap is set in Linux's way")
@pytest.mark.parametrize("name", CASES)
def test_huge_sizes_under_a_memory_cap(outcomes, name):
    outcome, seconds = outcomes[name]
    assert CASES[name][2] in outcome
    assert not any(word in outcome for word in ("memory", "Memory", "alloc"))
    assert seconds < 10


def test_weights_are_not_spread_over_unused_columns():
    model = counter(mode="TFIDF", weights=[2.0, 3.0], ngram_indexes=[0, 2**27])
    assert rewritten(model).ByteSize() < 1000


@pytest.mark.unsanitized
def test_a_list_over_the_limit_of_entries():
    model = stored_trees(roots=np.zeros(2**28 + 1, np.int8))
    with pytest.raises(Exception, match="roots has 268435457 entries, and the limit is 268435456"):
        stock_session_with_kernels(model)

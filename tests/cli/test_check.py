import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from network_models import deepfm
from onnx import helper, numpy_helper
from small_models import add, identity, parse, rows, stumps
from stock import stock_session
from tree_models import CASES, follows_onnxruntime_1_32

from ortcy._cli.generate import Generator

TWO_INPUTS = "g (float[N, 4] A, int64[N, 4] B) => (float[N, 4] Y, int64[N, 4] Z) {%s}"


def to_proto(value, name=""):
    if isinstance(value, dict):  # from_dict takes text keys only from onnx 1.24 on
        keys, values = [key.encode() for key in value], to_proto(list(value.values()))
        return onnx.MapProto(key_type=onnx.TensorProto.STRING, string_keys=keys, values=values)
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return helper.make_sequence(name, onnx.SequenceProto.MAP, list(map(to_proto, value)))
    convert = numpy_helper.from_list if isinstance(value, list) else numpy_helper.from_array
    return convert(value, name)


def save_pb(path, value, name=""):
    Path(path).write_bytes(to_proto(value, name).SerializeToString())


def save_folder(model, *data_sets):
    for number, (inputs, outputs) in enumerate(data_sets):
        folder = Path(f"case/test_data_set_{number}")
        folder.mkdir(parents=True, exist_ok=True)
        for role, values in (("input", inputs), ("output", outputs)):
            for index, value in enumerate(values):
                save_pb(folder / f"{role}_{index}.pb", value)
    onnx.save(model, "case/model.onnx")


def test_a_folder(cli):
    x = rows(3)
    x[0, :2] = np.nan, np.inf
    wrong = 2 * x
    wrong[2, 1] += 0.5
    save_folder(add(), *[([x], [2 * x])] * 10)
    assert cli("check", "case").status == 0
    save_folder(add(), *[([x], [2 * x])] * 10, ([x], [wrong]))
    done = cli("check", "case", "--json")
    assert done.status == 1
    assert [found["passed"] for found in done.json["data_sets"]] == [True] * 10 + [False]
    (output,) = done.json["data_sets"][10]["outputs"]
    assert (output["values"], output["mismatches"]) == (12, 1)
    assert output["largest_difference"] == pytest.approx(0.5)
    assert "Y[2, 1] is" in cli("check", "case").out
    assert cli("check", "case", "--atol", "0.6").status == 0
    Path("case/data.json").write_text(json.dumps({"atol": 0.6}))
    assert cli("check", "case").status == 0
    assert cli("check", "case", "--atol", "0").status == 1


@pytest.mark.parametrize(
    "stored",
    [np.full((1, 4), 2, "f8"), np.full(4, 2, "f4"), np.full((1, 4), np.nan, "f4")],
    ids=["dtype", "shape", "nan"],
)
def test_what_is_never_close(cli, stored):
    save_folder(add(), ([np.ones((1, 4), "f")], [stored]))
    assert cli("check", "case", "--atol", "100", "--json").json["passed"] is False


def test_integers_are_compared_exactly(cli):
    save_folder(identity("i8"), ([np.array(2**60)], [np.array(2**60 + 1)]))
    assert cli("check", "case").status == 1


def test_a_folder_of_many_inputs_and_a_sequence(cli):
    names = [f"x{i}" for i in range(12)]
    inputs = ", ".join(f"float[1] {name}" for name in names)
    model = parse(
        f"g ({inputs}) => (seq(float[1]) s) {{ s = SequenceConstruct({','.join(names)}) }}"
    )
    values = [np.array([i], "f") for i in range(12)]
    save_folder(model, (values, [values]))
    assert cli("check", "case").status == 0
    save_folder(model, (values, [values[::-1]]))
    assert "s[0][0] is 0.0, and 11.0 was expected" in cli("check", "case").out


def test_a_folder_of_strings_and_maps(cli):
    model = stumps(["no", "maybe", "yes"], zipmap=True)
    labels, maps = stock_session(model).run(None, {"X": rows(5)})
    maps = [{label: np.array(score, "f") for label, score in row.items()} for row in maps]
    save_folder(model, ([rows(5)], [labels, maps]))
    assert cli("check", "case").status == 0
    maps[3]["yes"] += 1
    save_folder(model, ([rows(5)], [labels, maps]))
    assert "maps[3]['yes'] is" in cli("check", "case").out


def test_bad_folders(cli):
    os.mkdir("case")
    cli("check", "case").assert_refused("case", "no model.onnx")
    save_folder(add())
    cli("check", "case").assert_refused("no test_data_set_N")
    save_folder(add(), ([rows(1)], []))
    cli("check", "case").assert_refused("test_data_set_0", "no output_N.pb")
    save_folder(add(), ([rows(1, 5)], [rows(1)]))
    cli("check", "case").assert_refused("test_data_set_0", "input 'X'")
    cli("check", "case", "--rows", "5").assert_refused("--rows has no use")
    save_folder(add(), ([rows(1)], [rows(1)] * 2))
    cli("check", "case").assert_refused("output_1.pb", "no such output")
    for content in (b"", b"not a tensor"):
        Path("case/test_data_set_0/input_0.pb").write_bytes(content)
        cli("check", "case").assert_refused("input_0.pb")


@follows_onnxruntime_1_32
@pytest.mark.parametrize(
    "path",
    [path for path in sorted(CASES.glob("*.onnx")) if not path.stem.startswith(("ext", "hand"))],
    ids=lambda path: path.stem,
)
def test_exports_pass_on_generated_inputs(cli, path):
    done = cli("check", path, "--rows", "200", "--json")
    assert done.status == 0, done
    assert done.json["rows"] == 200
    assert done.json["thresholds"] or "single_lea" in path.stem or "one_class" in path.stem


def test_generated_values_tell_less_from_less_or_equal(cli):
    strict = stumps()
    modes = next(a for a in strict.graph.node[0].attribute if a.name == "nodes_modes")
    modes.strings[3] = b"BRANCH_LT"
    onnx.save(stumps(), "loose.onnx")
    onnx.save(strict, "strict.onnx")
    np.save("x.npy", rows(1000))
    assert cli("check", "loose.onnx", "--reference", "strict.onnx", "-i", "x.npy").status == 0
    assert cli("check", "loose.onnx", "--reference", "strict.onnx").status == 1
    assert cli("check", "loose.onnx", "--reference", "loose.onnx").status == 0


def test_thresholds_are_traced_to_the_inputs():
    model = parse("""g (float[N, 2] A, float[N, 2] B) => (float[N, 1] Y) {
        scaled = ai.onnx.ml.Scaler<offset = [10.0, 20.0], scale = [0.25, 3.0]>(B)
        X = Concat<axis = 1>(A, scaled)
    }""")
    model.graph.node.append(stumps().graph.node[0])
    feeds = Generator(model, {}, 0).feeds(300, odd=True)
    half = np.float32(0.5)
    assert {np.nextafter(half, 0 * half), half, np.nextafter(half, 2 * half)} < {*feeds["A"][:, 0]}
    assert np.isnan(feeds["A"][:, 0]).any() and 9 in feeds["B"][:, 0]


def test_generated_text_has_the_models_words(cli):
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import StringTensorType
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(ngram_range=(1, 2)).fit(["good and cheap", "not very good"])
    model = convert_sklearn(
        vectorizer,
        initial_types=[("text", StringTensorType([None, 1]))],
        options={"locale": "C.UTF-8"},
    )
    (features,) = stock_session(model).run(None, Generator(model, {}, 0).feeds(50, odd=True))
    assert features.any(axis=0).all()
    onnx.save(model, "text.onnx")
    assert cli("check", "text.onnx", "--rows", "50").status == 0


def test_a_default_export_of_naive_bayes(cli):
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import StringTensorType
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    words = np.random.default_rng(0).integers(500, size=(41, 200))
    texts = [" ".join(f"W{word}" for word in row) for row in words]
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB()).fit(texts, np.arange(41) % 2)
    types = [("text", StringTensorType([None, 1]))]
    onnx.save(convert_sklearn(pipeline, initial_types=types, target_opset=18), "bayes.onnx")
    np.save("texts.npy", np.array(texts)[:, None])
    loose = cli("check", "bayes.onnx", "-i", "texts.npy", "--rtol", "1e-3")
    assert (loose.status, loose.err) == (0, "")
    exact = cli("check", "bayes.onnx", "-i", "texts.npy", "--rtol", "0", "--atol", "0")
    assert exact.status == 1 and "double precision" in exact.err


def test_shapes_of_generated_inputs(cli):
    def values(shape, *flags):
        onnx.save(add(shape), "m.onnx")
        return cli("check", "m.onnx", "--rows", "6", "--json", *flags).json["outputs"][0]["values"]

    assert values("1, 4") == values("3, 4") == values("N, 4") == 24
    assert values("N, C, H", "--row-shape", "X=3,5") == 90
    cli("check", "add.onnx", "--row-shape", "Q=3").assert_refused("['Q']", "['X']")
    cli("check", "add.onnx", "--row-shape", "X=3").assert_refused("add.onnx", "input 'X'")
    sequence = helper.make_tensor_sequence_value_info("X", onnx.TensorProto.FLOAT, None)
    model = identity("f")
    model.graph.input[0].type.CopyFrom(sequence.type)
    model.graph.output[0].type.CopyFrom(sequence.type)
    onnx.save(model, "m.onnx")
    cli("check", "m.onnx").assert_refused("not a tensor", "--input")
    save_pb("x.pb", [rows(1), rows(2)])
    assert cli("check", "m.onnx", "-i", "x.pb", "--json").json["outputs"][0]["values"] == 12


def test_an_accelerated_model_needs_its_original(cli):
    cli("accelerate", "trees.onnx", "-o", "fast.onnx")
    assert "--reference" in cli("check", "fast.onnx").err
    done = cli("check", "fast.onnx", "--reference", "trees.onnx")
    assert (done.status, done.err) == (0, "")
    cli("check", "fast.onnx", "--reference", "add.onnx").assert_refused("add.onnx has ['Y']")


@pytest.fixture
def two(cli):
    """A model whose reference differs from it unless A is positive and B is negative."""
    onnx.save(parse(TWO_INPUTS % "Y = Identity(A) Z = Neg(B)"), "two.onnx")
    onnx.save(parse(TWO_INPUTS % "Y = Abs(A) Z = Abs(B)"), "abs.onnx")
    return lambda *files: cli(
        "check", "two.onnx", "--reference", "abs.onnx", *(f"--input={file}" for file in files)
    )


def test_given_inputs(two):
    a, b = np.ones((3, 4)), -np.ones((3, 4), np.int32)
    np.save("a.npy", a)
    np.save("b=1.npy", b)
    np.savez("named.npz", B=b, A=a)
    np.savez("ordered.npz", a, b)
    save_pb("a.pb", a)
    save_pb("b.pb", b, "B")
    for files in (
        ["named.npz"],
        ["ordered.npz"],
        ["a.npy", "b=1.npy"],
        ["b=1.npy", "A=a.npy"],
        ["b.pb", "a.pb"],
    ):
        assert two(*files).status == 0
    assert two("b=1.npy", "a.npy").status == 1


def test_given_text(cli):
    onnx.save(identity(object, ["N"]), "m.onnx")
    for text in (np.array(["café"]), np.array(["café".encode()])):
        np.save("x.npy", text)
        assert cli("check", "m.onnx", "-i", "x.npy").status == 0


def test_bad_inputs(two):
    np.save("a.npy", rows(2))
    np.save("wide.npy", rows(2, 5))
    np.save("objects.npy", np.array([None]))
    np.savez("misnamed.npz", A=rows(2), C=rows(2))
    Path("empty.npy").touch()
    Path("table.xls").write_text("1,2,3,4\n")
    Path("table.npy").write_text("1,2,3,4\n")
    Path("cut.npy").write_bytes(Path("a.npy").read_bytes()[:-4])
    Path("cut.npz").write_bytes(Path("misnamed.npz").read_bytes()[:-40])
    two("absent.npy").assert_refused("absent.npy", "No such file")
    two("a.npy").assert_refused("a.npy", "also needs ['B']")
    two("a.npy", "a.npy").assert_refused("a.npy", "input 'B'", "not a whole number")
    two("wide.npy").assert_refused("wide.npy", "[2, 5]", ", float [?, 4]:")
    two("A=a.npy", "A=a.npy").assert_refused("given twice")
    two("C=a.npy").assert_refused("a.npy", "no input 'C'")
    two("misnamed.npz").assert_refused("misnamed.npz", "no input 'C'")
    two("objects.npy").assert_refused("objects.npy", "Python objects")
    two("table.xls").assert_refused("table.xls", ".npy, .npz or .pb")
    for name in ("empty.npy", "table.npy", "cut.npy", "cut.npz"):
        two(name).assert_refused(name, "cannot read")


def test_a_fused_network_may_round_otherwise(cli):
    onnx.save(deepfm(), "network.onnx")
    finished = cli("check", "network.onnx")
    assert finished.status == 0
    assert "(rtol 0.0001, atol 1e-05)" in finished.out

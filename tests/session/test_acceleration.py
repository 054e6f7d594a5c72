"""How a session uses the rewrite, and when it calls a kernel without the executor."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from small_models import rows, stumps
from stock import stock_session

import ortcy
from ortcy import InputError, ModelError, OrtError, OrtSession
from ortcy._load.model import Model
from ortcy._load.options import Options
from ortcy._load.prepare import prepare


def is_direct(model, **options):
    options = Options(**options)
    return Model(prepare(model, options), options).has_plan


def with_tail(model, op_type, element, **attributes):
    """Passes the first output through one more node."""
    output = model.graph.output[0]
    model.graph.node.append(helper.make_node(op_type, [output.name], ["end"], **attributes))
    output.name, output.type.tensor_type.elem_type = "end", element
    return model


def with_outputs(model, *positions):
    outputs = [model.graph.output[position].SerializeToString() for position in positions]
    del model.graph.output[:]
    for output in outputs:
        model.graph.output.add().ParseFromString(output)
    return model


LABELS = [9, 4, 6]
CASES = {
    "regressor": (stumps(), True),
    "classifier": (stumps(LABELS), True),
    "zipmap": (stumps(LABELS, zipmap=True), True),
    "swapped outputs": (with_outputs(stumps(LABELS), 1, 0), True),
    "scores only": (with_outputs(stumps(LABELS), 1), True),
    "identity": (with_tail(stumps(), "Identity", TensorProto.FLOAT), True),
    "idle cast": (with_tail(stumps(LABELS), "Cast", TensorProto.INT64, to=TensorProto.INT64), True),
    "real cast": (with_tail(stumps(), "Cast", TensorProto.INT64, to=TensorProto.INT64), False),
    "another node": (with_tail(stumps(), "Atan", TensorProto.FLOAT), False),
    "string labels": (stumps(["x", "y", "z"], zipmap=True), True),
}


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_direct_calls_answer_as_onnxruntime(case, stored):
    original, direct = CASES[case]
    model = ortcy.accelerate(original) if stored else original
    assert is_direct(model) == direct
    session, stock = OrtSession(model), stock_session(original)
    last = [stock.get_outputs()[-1].name]
    for x in map(rows, (1, 2, 17, 5000)):
        for names in (None, last):
            expected = stock.run(names, {"X": x})
            for pair in zip(session.run(names, {"X": x}), expected, strict=True):
                np.testing.assert_array_equal(*pair, strict=True)
    assert len(session.run([rows(0)])[0]) == 0


def test_options_that_need_the_executor(tmp_path):
    assert not is_direct(stumps(), profile_prefix=str(tmp_path / "profile"))
    assert not is_direct(stumps(), accelerate=False)


def test_a_direct_call_checks_its_input():
    with pytest.raises(InputError, match=r"\[\?, 4\].*\[1, 5\]"):
        OrtSession(stumps()).run([rows(1, 5)])
    model = stumps()
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "width"
    with pytest.raises(OrtError, match="only 2 columns"):
        OrtSession(model, log_severity_level=4).run([rows(1, 2)])


@pytest.mark.parametrize("accelerate", [True, False])
def test_explain(accelerate):
    explanation = OrtSession(stumps(), accelerate=accelerate).explain()
    (report,) = explanation
    assert (report.node, report.op_type) == ("trees", "TreeEnsembleRegressor")
    assert report.accelerated == accelerate and report.reason in str(explanation)


@pytest.mark.parametrize("accelerate", [True, False])
def test_a_cycle_never_reaches_the_stock_kernel(accelerate):
    model = stumps()
    next(a for a in model.graph.node[0].attribute if a.name == "nodes_truenodeids").ints[0] = 0
    with pytest.raises(ModelError, match="trees"):
        OrtSession(model, accelerate=accelerate)


def test_listing_every_available_provider_keeps_the_direct_call():
    """`providers=onnxruntime.get_available_providers()` names Azure on a CPU wheel."""
    if "AzureExecutionProvider" not in ortcy.ort_get_available_providers():
        pytest.skip("this runtime has no Azure provider")
    assert is_direct(stumps(), providers=(("AzureExecutionProvider", {}),))

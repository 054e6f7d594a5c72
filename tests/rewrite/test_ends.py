import pickle

import numpy as np
import onnx
import pytest
from onnx import parser
from stock import stock_session
from tree_models import load_case, rewritten

from ortcy import OrtSession
from ortcy._graph.graph import Graph
from ortcy._rewrite.ends import find_route

pytestmark = pytest.mark.filterwarnings("ignore:node .* can give wrong labels")

STRING = onnx.TensorProto.STRING
ROUTES = {
    "p, q = ai.ortcy.K(a, b)": ((0, 0), (1, 0)),
    "q, unused, p = ai.ortcy.K(a, b)": ((2, 0), (0, 0)),
    "c = Cast<to = 1>(a) d = Identity(b) p, q = ai.ortcy.K(c, d)": ((0, 0), (1, 0)),
    "r, q = ai.ortcy.K(a, b) s = Cast<to = 8>(r) p = Identity(s)": ((0, STRING), (1, 0)),
    "p, q = ai.ortcy.K(b, a)": None,
    "p, q = ai.ortcy.K(a)": None,
    "p, q = ai.ortcy.K(a, a)": None,
    "p, q = ai.ortcy.K(a, b, b)": None,
    "p, q = other.K(a, b)": None,
    "c = Cast<to = 11>(a) p, q = ai.ortcy.K(c, b)": None,
    "p, r = ai.ortcy.K(a, b) s = Cast<to = 7>(r) q = Cast<to = 1>(s)": None,
    "p, r = ai.ortcy.K(a, b) q = Neg(r)": None,
    "p = ai.ortcy.K(a, b) q = Identity(a)": None,
    "p = ai.ortcy.K(a, b) q = Identity(p)": None,
    "p = ai.ortcy.K(a, b) q = Identity(r) r = Identity(q)": None,
}


@pytest.mark.parametrize("body", ROUTES)
def test_route(body):
    model = parser.parse_model(
        '<ir_version: 8, opset_import: ["": 18, "ai.ortcy": 1]>'
        f"g (float[N] a, string[N] b) => (string[N] p, float[N] q) {{ {body} }}"
    )
    assert find_route(Graph(model, model.graph)) == ROUTES[body]


WRONGLY_DECLARED = ["catboost_reg_nan", "lgb_binary_zipmap", "lgb_single_leaf_binary"]


@pytest.mark.filterwarnings("ignore:node .* can give wrong labels")
@pytest.mark.parametrize("way", ["accelerated", "not accelerated", "stored", "pickled"])
@pytest.mark.parametrize("name", WRONGLY_DECLARED)
def test_a_wrongly_declared_output_prints_nothing(name, way, capfd):
    model, feeds, _ = load_case(name)
    given = rewritten(model) if way == "stored" else model
    options = {"accelerate": way != "not accelerated", "fix_known_errors": False}
    session = OrtSession(given, zipmap=False, **options)
    if way == "pickled":
        session = pickle.loads(pickle.dumps(session))
    feeds = {key: np.concatenate([x] * 30) for key, x in feeds.items()}
    expected = stock_session(model).run(None, feeds)[0]
    np.testing.assert_allclose(session.run(feeds)[0], expected, rtol=1e-5, atol=1e-6)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", WRONGLY_DECLARED)
def test_the_declared_shapes_are_remembered(name):
    model = load_case(name)[0]
    outputs = OrtSession(model).get_outputs()
    assert [o.shape for o in outputs] == [o.shape for o in stock_session(model).get_outputs()]

"""Pickled sessions whose operators are written in Python."""

import pickle
import sys

import cloudpickle
import numpy as np
import outside

import ortcy

MODEL = outside.model("g (float[N] x) => (float[N] y) { y = my.ops.Op (x) }")
X = np.float32([1, 2])
declare = ortcy.custom_op("my.ops", "Op", inputs=[np.float32], outputs=[np.float32])


@declare
def double(x):
    return 2 * x


class Scale:
    factor = 2

    def __call__(self, x):
        return self.factor * x


def answer(pickled):
    return pickle.loads(pickled).run([X])[0].tolist()


def test_pickling_leaves_the_function_as_it_was():
    for module in (pickle, cloudpickle):
        assert pickle.loads(module.dumps(double)).__wrapped__ is double.__wrapped__
        assert double.__qualname__ == double.__wrapped__.__qualname__ == "double"


def test_an_operator_whose_data_has_changed_is_not_taken_from_the_cache():
    scale = Scale()
    session = ortcy.OrtSession(MODEL, custom_ops=[declare(scale)])
    assert answer(pickle.dumps(session)) == [2, 4]
    scale.factor = 3
    assert answer(pickle.dumps(session)) == [3, 6]


def test_a_redefined_function_is_not_taken_from_the_cache(monkeypatch):
    pickled = pickle.dumps(ortcy.OrtSession(MODEL, custom_ops=[double]))
    assert answer(pickled) == [2, 4]
    monkeypatch.setitem(globals(), "double", declare(lambda x: 5 * x))
    assert answer(pickled) == [5, 10]


def test_the_same_function_is_loaded_once(monkeypatch):
    pickled = pickle.dumps(ortcy.OrtSession(MODEL, custom_ops=[double]))
    assert answer(pickled) == [2, 4]
    monkeypatch.delattr(ortcy._load.pickling, "_build")
    assert answer(pickled) == [2, 4]


def test_cloudpickle_carries_a_function_of_the_main_script(tmp_path):
    script = """if True:
        import cloudpickle, ortcy, pickle
        @ortcy.custom_op("my.ops", "Op", inputs=["f"], outputs=["f"])
        def triple(x):
            return 3 * x
        assert pickle.loads(pickle.dumps(triple))(1) == 3
        with open("operator.pickle", "wb") as file:
            cloudpickle.dump(triple, file)
    """
    outside.call([sys.executable, "-c", script], tmp_path)
    triple = pickle.loads((tmp_path / "operator.pickle").read_bytes())
    assert triple.__qualname__ == "triple"
    assert ortcy.OrtSession(MODEL, custom_ops=[triple]).run([X])[0].tolist() == [3, 6]

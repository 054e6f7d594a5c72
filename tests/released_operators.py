"""The operators that the pickles in released/ name. They must keep their names and behaviour."""

import numpy as np

import ortcy


@ortcy.custom_op("my.ops", "Scale", inputs=[(np.float32, np.float64)], outputs=[np.float32])
def scale(x, *, factor):
    return (x * factor).astype(np.float32)


def total(*parts):
    return sum(parts)


TOTAL = ortcy.custom_op(
    "my.ops", "Total", inputs=[ortcy.variadic(np.float32)], outputs=[np.float32]
)(total)


class Cumulative:
    """A model whose answer for a row depends on the rows before it."""

    def __init__(self, factor):
        self.factor = factor

    def predict(self, rows):
        return self.factor * np.sum(rows, axis=1).cumsum()

"""Makes up inputs that exercise a model: on its thresholds, of its categories, in its words."""

import math
from typing import Any

import numpy as np
from onnx import ModelProto, ValueInfoProto

from ortcy._cli.landmarks import find_landmarks
from ortcy._cli.models import dimensions, required_inputs
from ortcy._cli.stored import Feeds
from ortcy._dtypes import Array, code_of_onnx, dtype_of

FREE_SIZE = 8
ODD_ROW_SHARE = 0.1
ODD_NUMBERS = [np.nan, np.nan, np.inf, -np.inf, 0.0, -0.0]
ODD_WORDS = ["unheard", "The", "naïve", "x", "42", "end.", "it's"]


class Generator:
    """`fixed_rows` is the only batch size that the model takes, or None if it takes any."""

    def __init__(self, model: ModelProto, row_shapes: dict[str, list[int]], seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.landmarks = find_landmarks(model)
        self.inputs = required_inputs(model)
        names = [value.name for value in self.inputs]
        if unknown := [name for name in row_shapes if name not in names]:
            raise ValueError(f"--row-shape names {unknown}, and the inputs are {names}")
        self.shapes = {v.name: self._shape(v, row_shapes.get(v.name)) for v in self.inputs}
        firsts = [shape[0] for shape in self.shapes.values() if shape]
        self.fixed_rows = None if None in firsts else next(iter(firsts), 1)
        self.row_size = sum(math.prod(s or 1 for s in shape[1:]) for shape in self.shapes.values())

    def _shape(self, value: ValueInfoProto, row_shape: list[int] | None) -> list[int | None]:
        """An input's shape, with None for the number of rows."""
        if not value.type.HasField("tensor_type"):
            raise ValueError(f"input {value.name!r} is not a tensor; give it with --input")
        declared = dimensions(value)
        if row_shape:
            return [declared[0] if declared else None, *row_shape]
        places = [*self.landmarks.thresholds, *self.landmarks.categories]
        width = max((column + 1 for name, column in places if name == value.name), default=0)
        if declared is None:
            return [None, width or FREE_SIZE]
        batch_names = {d.dim_param for v in self.inputs for d in v.type.tensor_type.shape.dim[:1]}
        return [
            size or (None if not axis or d.dim_param in batch_names - {""} else width or FREE_SIZE)
            for axis, (size, d) in enumerate(
                zip(declared, value.type.tensor_type.shape.dim, strict=True)
            )
        ]

    def feeds(self, rows: int, *, odd: bool) -> Feeds:
        """`odd` gives some rows NaN, infinities and zeros in the columns that trees read."""
        return {value.name: self._array(value, rows, odd) for value in self.inputs}

    def _array(self, value: ValueInfoProto, rows: int, odd: bool) -> Array:
        shape = [size or rows for size in self.shapes[value.name]]
        dtype = dtype_of(code_of_onnx(value.type.tensor_type.elem_type))
        matrix = self._plain((shape[0], math.prod(shape[1:])) if shape else (1, 1), dtype)
        is_odd = self.random.random(len(matrix)) < ODD_ROW_SHARE * odd
        for (name, column), values in self.landmarks.thresholds.items():
            if name == value.name and column < matrix.shape[1] and dtype.kind in "fiu":
                matrix[:, column] = self._draw(_around(values, dtype), len(matrix))
                if dtype.kind == "f":
                    chosen = is_odd & (self.random.random(len(matrix)) < 0.3)
                    matrix[chosen, column] = self.random.choice(ODD_NUMBERS, chosen.sum())
        for (name, column), values in self.landmarks.categories.items():
            fits = (values.dtype.kind == "O") == (dtype.kind == "O")
            if name == value.name and column < matrix.shape[1] and fits:
                matrix[:, column] = self._draw(values, len(matrix))
        return matrix.reshape(shape)

    def _draw(self, pool: Array, size: int) -> Array:
        """A sample that repeats no value before it holds them all."""
        return self.random.permutation(np.resize(self.random.permutation(pool), size))

    def _plain(self, shape: tuple[int, int], dtype: np.dtype[Any]) -> Array:
        if dtype.kind == "O":
            texts = [self._text() for _ in range(math.prod(shape))]
            return np.array(texts, object).reshape(shape)
        if dtype.kind == "b" or "int" in dtype.name:  # 0 and 1 serve as indices and as masks
            return self.random.integers(2, size=shape).astype(dtype)
        return self.random.standard_normal(shape).astype(dtype)

    def _text(self) -> str:
        """Runs of the model's words, in the order that makes its n-grams, between strange ones."""
        vocabulary, words = self.landmarks.vocabulary, []
        for _ in range(self.random.integers(1, 20)):
            if not len(vocabulary) or self.random.random() < 0.2:
                words.append(ODD_WORDS[self.random.integers(len(ODD_WORDS))])
            else:
                start = self.random.integers(len(vocabulary))
                words += vocabulary[start : start + 3].tolist()
        return " ".join(words)


def _around(thresholds: Array, dtype: np.dtype[Any]) -> Array:
    """Each threshold, and its nearest neighbour in `dtype` on either side."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            exact = thresholds.astype(dtype)
            near = [np.nextafter(exact, dtype.type(end)) for end in (-np.inf, np.inf)]
        return np.concatenate([exact, *near])
    whole = np.floor(np.nan_to_num(thresholds))
    low, high = max(np.iinfo(dtype).min, -(2**53)), min(np.iinfo(dtype).max, 2**53)
    return np.unique(np.concatenate([whole - 1, whole, whole + 1]).clip(low, high)).astype(dtype)

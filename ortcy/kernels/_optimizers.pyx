# distutils: sources = ortcy/kernels/common/isa.cpp ortcy/kernels/optimizers/optimizers.cpp
"""One step of Adagrad, Adam or Momentum on numpy arrays."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uintptr_t
from libcpp.algorithm cimport sort
from libcpp.pair cimport pair
from libcpp.string cimport string
from libcpp.vector cimport vector

from ortcy.kernels._native cimport Isa, empty_like, plain, selected_isa

from operator import index

cnp.import_array()


cdef extern from "optimizers/optimizers.hpp" namespace "ortcy::optimizers" nogil:
    cdef enum class Rule:
        Adagrad
        Adam

    struct Settings:
        Rule rule
        double alpha, beta, epsilon, decay_factor, norm_coefficient, norm_coefficient_post

    struct Buffers:
        const void* inputs[4]
        void* outputs[3]

    Rule momentum_rule(string mode) except +
    void update[T](Isa, Settings, double rate, int64_t step, Buffers, size_t begin, size_t count)


def adagrad(
    double rate, step, xs, gs, hs, *, out=None,
    double epsilon=0, double decay_factor=0, double norm_coefficient=0,
):
    """Takes one step of ONNX's Adagrad.

    Args:
        rate: The learning rate. With float32 arrays, it and the keywords are rounded to float32.
        step: The number of earlier updates.
        xs: A list of arrays of weights, all float32 or all float64.
        gs: Their gradients.
        hs: The sums of their squared gradients.
        out: As in `adam`. `[*xs, *hs]` updates in place.
        epsilon: Is added to the divisor. A node's default is 1e-6. With 0, a weight becomes NaN
            wherever its sum and its gradient are both 0.
        decay_factor: The rate is divided by `1 + step * decay_factor`.
        norm_coefficient: The multiple of the weights that is added to the gradient.

    Returns:
        The list `[*new_xs, *new_hs]`.

    Example:
        >>> ortcy.kernels.adagrad(0.5, 0, [np.ones(1)], [np.array([2.0])], [np.zeros(1)])
        [array([0.5]), array([4.])]
    """
    cdef Settings settings = Settings(
        Rule.Adagrad, 0, 0, epsilon, decay_factor, norm_coefficient, 0
    )
    return Step("adagrad", ("xs", "gs", "hs"), (xs, gs, hs), out).take(settings, rate, index(step))


def adam(
    double rate, step, xs, gs, vs, hs, *, out=None, double alpha=0.9, double beta=0.999,
    double epsilon=1e-6, double norm_coefficient=0, double norm_coefficient_post=0,
):
    """Takes one step of ONNX's Adam.

    Args:
        rate: The learning rate. With float32 arrays, it and the keywords are rounded to float32.
        step: The number of earlier updates.
        xs: A list of arrays of weights, all float32 or all float64.
        gs: Their gradients.
        vs: The running means of the gradients.
        hs: The running means of their squares.
        out: Writable, C-contiguous arrays for the result; `[*xs, *vs, *hs]` updates in place. Each
            is an input of the same tensor, or shares no memory with any other argument. An error
            leaves them all untouched. By default the result is new arrays.
        alpha: The weight of the old `vs`.
        beta: The weight of the old `hs`.
        epsilon: Is added to the divisor.
        norm_coefficient: The multiple of the weights that is added to the gradient.
        norm_coefficient_post: The share by which the new weights shrink.

    Returns:
        The list `[*new_xs, *new_vs, *new_hs]`.

    Example:
        >>> x, v, h = np.zeros((3, 2))
        >>> for step in range(1, 301):
        ...     _ = ortcy.kernels.adam(0.1, step, [x], [2 * (x - 3)], [v], [h], out=[x, v, h])
        >>> x.round(3)
        array([3., 3.])
    """
    cdef Settings settings = Settings(
        Rule.Adam, alpha, beta, epsilon, 0, norm_coefficient, norm_coefficient_post
    )
    cdef Step checked = Step("adam", ("xs", "gs", "vs", "hs"), (xs, gs, vs, hs), out)
    return checked.take(settings, rate, index(step))


def momentum(
    double rate, step, xs, gs, vs, *, double alpha, double beta, double norm_coefficient,
    str mode not None="standard", out=None,
):
    """Takes one step of ONNX's Momentum.

    Args:
        rate: The learning rate. With float32 arrays, it and the keywords are rounded to float32.
        step: The number of earlier updates.
        xs: A list of arrays of weights, all float32 or all float64.
        gs: Their gradients.
        vs: Their momenta.
        alpha: The weight of the old momentum.
        beta: The weight of the gradient, after the first step.
        norm_coefficient: The multiple of the weights that is added to the gradient.
        mode: "standard" or "nesterov".
        out: As in `adam`. `[*xs, *vs]` updates in place.

    Returns:
        The list `[*new_xs, *new_vs]`.

    Example:
        >>> x, g, v = np.ones((3, 1))
        >>> ortcy.kernels.momentum(0.5, 1, [x], [g], [v], alpha=0.5, beta=1, norm_coefficient=0)
        [array([0.25]), array([1.5])]
    """
    cdef Rule rule
    try:
        rule = momentum_rule(mode.encode())
    except ValueError as error:
        raise ValueError(f"momentum: {error}") from None
    cdef Settings settings = Settings(rule, alpha, beta, 0, 0, norm_coefficient, 0)
    return Step("momentum", ("xs", "gs", "vs"), (xs, gs, vs), out).take(settings, rate, index(step))


@cython.internal
@cython.final
cdef class Step:
    """The arrays of one call, checked. `inputs` and `outputs` are flat, group after group."""

    cdef str name
    cdef tuple groups
    cdef Py_ssize_t tensors
    cdef list inputs, outputs

    def __cinit__(self, str name, tuple groups, tuple arrays, out):
        self.name, self.groups, self.inputs = name, groups, []
        for group, given in zip(groups, arrays):
            self.add_group(group, self.listed(group, given))
        self.check_inputs()
        if out is None:
            self.outputs = [
                empty_like(x, x.dtype) for x in self.inputs[:self.tensors] * (len(groups) - 1)
            ]
        else:
            self.outputs = self.listed("out", out)
            self.check_outputs()
            self.check_overlap()

    cdef list listed(self, str group, object given):
        # Iterating over an array would take its rows for tensors.
        if isinstance(given, cnp.ndarray):
            raise TypeError(f"{self.name}: {group} must be a list of arrays; pass [array]")
        if type(given) is not list and (hasattr(given, "shape") or not hasattr(given, "__iter__")):
            raise TypeError(
                f"{self.name}: {group} must be a list of arrays, not {type(given).__name__}"
            )
        return list(given)

    cdef int add_group(self, str group, list arrays) except -1:
        if group == "xs":
            self.tensors = len(arrays)
        if len(arrays) == 0:
            raise ValueError(f"{self.name}: {group} is empty; it needs at least one array")
        if len(arrays) != self.tensors:
            raise ValueError(
                f"{self.name}: {group} has length {len(arrays)}, but xs has length {self.tensors}"
            )
        for array in arrays:
            self.inputs.append(plain(array))
        return 0

    cdef str label(self, Py_ssize_t i):
        """The caller's name for element `i` of `inputs + outputs`."""
        if i >= len(self.inputs):
            return f"out[{i - len(self.inputs)}]"
        return f"{self.groups[i // self.tensors]}[{i % self.tensors}]"

    cdef int check_like_x(self, Py_ssize_t i, cnp.ndarray array) except -1:
        cdef cnp.ndarray x = self.inputs[i % self.tensors]
        cdef cnp.ndarray first = self.inputs[0]
        if not cnp.PyArray_EquivArrTypes(array, first):
            raise TypeError(
                f"{self.name}: {self.label(i)} has dtype {array.dtype}, but xs[0] has "
                f"{first.dtype}; convert it with astype"
            )
        if not cnp.PyArray_SAMESHAPE(array, x):
            raise ValueError(
                f"{self.name}: {self.label(i)} has shape {(<object>array).shape}, but "
                f"{self.label(i % self.tensors)} has shape {(<object>x).shape}"
            )
        return 0

    cdef int check_inputs(self) except -1:
        cdef cnp.ndarray first = self.inputs[0]
        if cnp.PyArray_TYPE(first) not in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE):
            raise TypeError(f"{self.name}: xs[0] has dtype {first.dtype}, not float32 or float64")
        for i, array in enumerate(self.inputs):
            self.check_like_x(i, array)
        return 0

    cdef int check_outputs(self) except -1:
        cdef Py_ssize_t expected = len(self.inputs) - self.tensors
        if len(self.outputs) != expected:
            order = ", ".join([f"*{group}" for group in self.groups if group != "gs"])
            raise ValueError(
                f"{self.name}: out has length {len(self.outputs)}, but it must be a flat list of "
                f"{expected} arrays, ordered like [{order}]"
            )
        for i, array in enumerate(self.outputs, len(self.inputs)):
            if not isinstance(array, cnp.ndarray):
                raise TypeError(
                    f"{self.name}: {self.label(i)} is a {type(array).__name__}, not a numpy array"
                )
            self.check_like_x(i, array)
            if not cnp.PyArray_ISWRITEABLE(array):
                raise ValueError(f"{self.name}: {self.label(i)} is read-only")
            if not cnp.PyArray_ISCARRAY(array):
                raise ValueError(
                    f"{self.name}: {self.label(i)} must be C-contiguous and aligned; "
                    "array.copy() is"
                )
        return 0

    cdef int check_overlap(self) except -1:
        """An output shares no memory, unless it is exactly an input of the same tensor."""
        cdef list arrays = self.inputs + self.outputs
        cdef Py_ssize_t first_output = len(self.inputs), i, j
        cdef vector[pair[uintptr_t, Py_ssize_t]] starts
        for i in range(len(arrays)):
            if cnp.PyArray_SIZE(arrays[i]):
                starts.push_back((<uintptr_t>cnp.PyArray_DATA(arrays[i]), i))
        sort(starts.begin(), starts.end())
        cdef size_t low, high
        cdef uintptr_t end
        for low in range(starts.size()):
            i = starts[low].second
            end = starts[low].first + cnp.PyArray_NBYTES(arrays[i])
            for high in range(low + 1, starts.size()):
                if starts[high].first >= end:
                    break
                j = starts[high].second
                if max(i, j) < first_output:
                    continue
                same = starts[low].first == starts[high].first and (i - j) % self.tensors == 0
                if not same or min(i, j) >= first_output:
                    raise ValueError(
                        f"{self.name}: {self.label(max(i, j))} overlaps {self.label(min(i, j))}; "
                        "each output needs memory of its own, or is an input of the same tensor"
                    )
        return 0

    cdef list take(self, Settings settings, double rate, int64_t step):
        cdef vector[Buffers] buffers = vector[Buffers](self.tensors)
        cdef vector[size_t] sizes
        cdef Py_ssize_t i, tensors = self.tensors
        for i in range(tensors):
            sizes.push_back(cnp.PyArray_SIZE(self.inputs[i]))
        for i in range(len(self.inputs)):
            buffers[i % tensors].inputs[i // tensors] = cnp.PyArray_DATA(self.inputs[i])
        for i in range(len(self.outputs)):
            buffers[i % tensors].outputs[i // tensors] = cnp.PyArray_DATA(self.outputs[i])
        cdef bint single = cnp.PyArray_TYPE(self.inputs[0]) == cnp.NPY_FLOAT
        cdef Isa isa = selected_isa()
        with nogil:
            for i in range(tensors):
                if single:
                    update[float](isa, settings, rate, step, buffers[i], 0, sizes[i])
                else:
                    update[double](isa, settings, rate, step, buffers[i], 0, sizes[i])
        return self.outputs

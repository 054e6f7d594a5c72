# distutils:sources=[ortcy/kernels/trees/ensemble.cpp,ortcy/kernels/trees/onnx_reader.cpp,ortcy/kernels/trees/head.cpp,ortcy/kernels/trees/transforms.cpp]
"""The kernels' reader of tree attributes, for the rewriter."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libcpp.string cimport string
from libcpp.vector cimport vector

import numpy as np

from ortcy._ir import forest as trees


cdef extern from "trees/ensemble.hpp" namespace "ortcy::trees" nogil:
    cdef enum class Aggregation:
        pass
    cdef enum class Transform:
        pass
    cdef enum class Decision:
        pass

    const char* spelling(Aggregation)
    const char* spelling(Transform)
    const char* spelling(Decision)

    cdef cppclass Forest[T]:
        vector[int32_t] roots, features, true_children, false_children, leaf_targets
        vector[uint8_t] modes
        vector[uint32_t] set_offsets, leaf_offsets
        vector[T] thresholds, members, leaf_weights
        int32_t target_count

    cdef cppclass Rules:
        Aggregation aggregation
        Transform transform
        Decision decision
        vector[double] base_values
        vector[int64_t] labels

    cdef cppclass Ensemble:
        Forest[double] forest
        Rules rules
        bint needs_double


cdef extern from "trees/onnx_reader.hpp" namespace "ortcy::trees" nogil:
    cdef cppclass Attributes:
        bint input_is_double
        void set_integers(const string& name, const int64_t* values, size_t count) except +
        void set_text(const string& name, const char* text, size_t size) except +
        void set_floats(const string& name, const float* values, size_t count) except +
        void set_doubles(const string& name, const double* values, size_t count) except +

    Ensemble read_regressor(const Attributes&) except +
    Ensemble read_classifier(const Attributes&) except +
    Ensemble read_tree_ensemble(const Attributes&) except +


cdef extern from "trees/head.hpp" namespace "ortcy::trees" nogil:
    cdef cppclass Answers:
        int64_t* labels
        float* floats
        double* doubles

    void answer_each_leaf(const Ensemble&, bint in_double, Answers) except +


cdef void* address(array) except? NULL:
    return <void*><size_t>array.ctypes.data


cdef copied(const void* data, size_t count, held, wanted):
    """A new array of type `wanted`, from `count` elements of type `held`."""
    cdef size_t size = count * np.dtype(held).itemsize
    if size == 0:
        return np.empty(0, wanted)
    return np.frombuffer(<char[:size]><char*>data, held).astype(wanted)


cdef class CheckedEnsemble:
    """A tree node of ai.onnx.ml, read and checked. A malformed one raises ValueError.

    `attributes` holds bytes, and contiguous vectors of int64, float32 or float64.
    """

    cdef Ensemble ensemble

    def __init__(self, str op_type, dict attributes, bint input_is_double):
        cdef Attributes given
        cdef string key
        given.input_is_double = input_is_double
        for name, value in attributes.items():
            key = name.encode()
            if isinstance(value, bytes):
                given.set_text(key, <bytes>value, len(value))
            elif value.dtype == np.int64:
                given.set_integers(key, <int64_t*>address(value), value.size)
            elif value.dtype == np.float32:
                given.set_floats(key, <float*>address(value), value.size)
            elif value.dtype == np.float64:
                given.set_doubles(key, <double*>address(value), value.size)
            else:
                raise ValueError(f"{name} cannot hold {value.dtype}")
        if op_type == "TreeEnsembleRegressor":
            self.ensemble = read_regressor(given)
        elif op_type == "TreeEnsembleClassifier":
            self.ensemble = read_classifier(given)
        else:
            self.ensemble = read_tree_ensemble(given)

    def forest(self):
        """A copy of what was read. String labels come as their indices."""
        cdef Forest[double]* f = &self.ensemble.forest
        cdef Rules* rules = &self.ensemble.rules
        real = "f8" if self.ensemble.needs_double else "f4"
        return trees.Forest(
            roots=copied(f.roots.data(), f.roots.size(), "i4", "i4"),
            features=copied(f.features.data(), f.features.size(), "i4", "i4"),
            modes=copied(f.modes.data(), f.modes.size(), "u1", "i1"),
            thresholds=copied(f.thresholds.data(), f.thresholds.size(), "f8", real),
            true_children=copied(f.true_children.data(), f.true_children.size(), "i4", "i4"),
            false_children=copied(f.false_children.data(), f.false_children.size(), "i4", "i4"),
            set_offsets=copied(f.set_offsets.data(), f.set_offsets.size(), "u4", "i8"),
            members=copied(f.members.data(), f.members.size(), "f8", real),
            leaf_offsets=copied(f.leaf_offsets.data(), f.leaf_offsets.size(), "u4", "i4"),
            leaf_targets=copied(f.leaf_targets.data(), f.leaf_targets.size(), "i4", "i4"),
            leaf_weights=copied(f.leaf_weights.data(), f.leaf_weights.size(), "f8", real),
            target_count=f.target_count,
            base_values=copied(rules.base_values.data(), rules.base_values.size(), "f8", real),
            labels=copied(rules.labels.data(), rules.labels.size(), "i8", "i8"),
            aggregate=trees.Aggregate(spelling(rules.aggregation).decode()),
            transform=trees.Transform(spelling(rules.transform).decode()),
            decision=trees.Decision(spelling(rules.decision).decode()),
        )

    def leaf_answers(self, bint in_double):
        """The label and the scores of each leaf, for one tree that sums or averages."""
        cdef size_t leaves = self.ensemble.forest.leaf_offsets.size() - 1
        labels = np.zeros(leaves, np.int64)
        scores = np.empty((leaves, self.ensemble.forest.target_count), np.float32)
        cdef Answers answers
        answers.labels = <int64_t*>address(labels)
        answers.floats = <float*>address(scores)
        answer_each_leaf(self.ensemble, in_double, answers)
        return labels, scores

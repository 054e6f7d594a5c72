import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from operator_models import OPTIM, assert_same_bits, run_node

from ortcy import kernels
from ortcy.kernels import csr_to_sparse, dense_to_sparse, sparse_to_csr, sparse_to_dense


def operator(name, x):
    return run_node(name, OPTIM, [x], [np.float32])[0]


def encode(shape, positions, values):
    parts = [
        np.array([0xAAAAAAAA, len(shape)], np.uint32),
        np.array([*shape, 0, 0, 0][:4], np.int64),
        np.array([len(positions), 1, *positions], np.uint32),
        np.array([*values, *[0] * 44], np.float32),
    ]
    return np.concatenate([part.view(np.uint32) for part in parts]).view(np.float32)


def with_word(index, value):
    words = GOOD.copy()
    words.view(np.uint32)[index] = value
    return words


GOOD = encode((2, 3), [1, 5], [1.5, -2])
ELEMENTS = st.sampled_from([0.0, -0.0]) | st.floats(width=32)


@given(arrays(np.float32, array_shapes(max_dims=2, min_side=0, max_side=40), elements=ELEMENTS))
def test_round_trips(x):
    expected = encode(x.shape, np.flatnonzero(x != 0), x[x != 0])
    restored = np.where(x == 0, np.float32(0), x)
    assert_same_bits(operator("DenseToSparse", x), expected)
    assert_same_bits(dense_to_sparse(x), expected)
    assert_same_bits(operator("SparseToDense", expected), restored)
    assert_same_bits(sparse_to_dense(expected), restored)
    matrix = sparse_to_csr(expected)
    np.testing.assert_array_equal(matrix.toarray(), np.atleast_2d(x))
    assert_same_bits(csr_to_sparse(matrix), dense_to_sparse(np.atleast_2d(x)))


def test_arrays_of_any_layout_and_real_type():
    x = np.array([[0, 1.5, 0], [0, 0, -2]])
    for given_x in (x, x.tolist(), np.asfortranarray(x, np.float32), x.astype(">f2")):
        assert_same_bits(dense_to_sparse(given_x), GOOD)


def test_scipy_matrix_keeps_zeros_sums_duplicates_and_is_not_changed():
    matrix = scipy.sparse.csr_matrix(([1.0, 0.0, 2.0, 5.0], [2, 0, 2, 1], [0, 3, 3, 4]), (3, 3))
    expected = encode((3, 3), [0, 2, 7], [0, 3, 5])
    assert_same_bits(csr_to_sparse(matrix), expected)
    assert matrix.indices.tolist() == [2, 0, 2, 1]
    assert_same_bits(csr_to_sparse(matrix.tocsc()), expected)
    assert sparse_to_csr(expected).nnz == 3


def test_largest_shape_never_becomes_dense():
    words = encode((2**16, 2**16), [0, 2**32 - 1], [1, 2])
    matrix = sparse_to_csr(words)
    assert (matrix[2**16 - 1, 2**16 - 1], matrix.indices.dtype) == (2, np.int32)
    assert_same_bits(csr_to_sparse(matrix), words)
    with pytest.raises(ValueError, match=r"csr_to_sparse.*too large"):
        csr_to_sparse(scipy.sparse.csr_array((2**16, 2**16 + 1)))


def test_only_the_dense_reader_takes_any_order_and_no_padding():
    words = encode((2, 3), [5, 1, 5], [7, 1.5, -2])
    for variant in (words, words[:-44]):
        assert operator("SparseToDense", variant).tolist() == [[0, 1.5, 0], [0, 0, -2]]
    with pytest.raises(ValueError, match=r"sparse_to_csr.*out of order: 1 follows 5"):
        sparse_to_csr(words)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (GOOD[:0], "too short"),
        (GOOD[:11], "too short"),
        (GOOD[:-1], "length of 60 words, but it has 59"),
        (GOOD.reshape(2, 30), "has rank 2"),
        (with_word(0, 1), "marker is 0x1,"),
        (with_word(1, 0), "rank 0"),
        (with_word(1, 2**31), "rank 2147483648"),
        (with_word(10, 1), "count of 1,"),
        (with_word(10, 2**31 + 2), "count of 2147483650,"),
        (with_word(11, 11), "element type 11"),
        (with_word(13, 6), "position 6 .* out of range"),
        (encode((0, 3), [0], [1]), "out of range"),
        (encode((-2, -3), [], []), "negative"),
        (encode((2**32, 2**32), [], []), "overflow"),
        (encode((2**62, 0), [], []), "overflow"),
    ],
)
def test_bad_encoding_is_named(words, message):
    with pytest.raises(Exception, match=f"SparseToDense: .*{message}"):
        operator("SparseToDense", words)
    for call in (sparse_to_dense, sparse_to_csr):
        with pytest.raises(ValueError, match=f"{call.__name__}: .*{message}"):
            call(words)


def test_bad_arguments_are_named():
    with pytest.raises(Exception, match=r"DenseToSparse: .*not of rank 3"):
        operator("DenseToSparse", np.ones((1, 1, 1), np.float32))
    with pytest.raises(TypeError, match="dtype float32, not float64"):
        sparse_to_dense(GOOD.astype(np.float64))
    with pytest.raises(TypeError, match="real numbers, got dtype complex"):
        dense_to_sparse([[1j]])
    with pytest.raises(TypeError, match="use csr_to_sparse"):
        dense_to_sparse(sparse_to_csr(GOOD))
    with pytest.raises(TypeError, match="dense_to_sparse takes arrays"):
        csr_to_sparse(np.ones((2, 2)))
    with pytest.raises(ValueError, match="malformed"):
        csr_to_sparse(scipy.sparse.csr_array(([1.0], [7], [0, 1]), (1, 3)))


def test_a_few_bytes_cannot_ask_for_gigabytes():
    with pytest.raises(ValueError, match="over the dense limit"):
        sparse_to_dense(encode((2**16, 2**16), [], []))
    with pytest.raises(ValueError, match="over the limit of 4194304 rows"):
        sparse_to_csr(encode((2**32, 1), [], []))
    count = 2**13
    dense = sparse_to_dense(encode((count, 2**14), np.arange(count) << 14, np.ones(count)))
    assert dense[-1, :2].tolist() == [1, 0]


@pytest.mark.parametrize(
    "call",
    [
        dense_to_sparse,
        kernels.dynamic_quantize_linear,
        lambda x: kernels.cast(x, np.float16),
        lambda x: kernels.adagrad(0.1, 1, [x], [x.data], [x.data]),
    ],
)
def test_no_direct_call_reads_what_a_mask_hides(call):
    call(np.ma.array([1, 2], np.float32))
    with pytest.raises(ValueError, match="masked entries"):
        call(np.ma.array([1, 2], np.float32, mask=[False, True]))

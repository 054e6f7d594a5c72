"""ONNX and the C API number some element types differently."""

import numpy as np
import pytest
from onnx import helper
from small_models import identity_of

from ortcy._cli.generate import Generator
from ortcy._cli.stored import conformed
from ortcy._dtypes import code_of_onnx, dtype_of, onnx_code_of

# All that both this ortcy and the installed onnx know.
ONNX_CODES = sorted(set(range(1, 27)) & set(helper.get_all_tensor_dtypes()))


def test_each_code_of_onnx_leads_to_its_dtype():
    for code in ONNX_CODES:
        assert dtype_of(code_of_onnx(code)) == helper.tensor_dtype_to_np_dtype(code)
        assert onnx_code_of(code_of_onnx(code)) == code


@pytest.mark.parametrize("code", ONNX_CODES[-3:])
def test_the_command_line_makes_and_reads_inputs_of_the_declared_type(code):
    model = identity_of(helper.make_tensor_type_proto(code, [None, 2]))
    dtype = helper.tensor_dtype_to_np_dtype(code)
    assert Generator(model, {}, 0).feeds(3, odd=False)["X"].dtype == dtype
    assert conformed(np.ones((3, 2), dtype), model.graph.input[0]).dtype == dtype

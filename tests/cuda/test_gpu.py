"""What only a real GPU can show: large sizes, streams and graphs."""

import numpy as np
import pytest
from gemm_devices import DTYPES, FLOAT8, assert_is_gemm, random

from ortcy.kernels.cuda import gemm


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("sizes", [(1024, 1536, 2048), (8, 16, 65536), (600_000, 16, 16)], ids=str)
def test_large_and_lopsided_sizes(torch_gpu, gpu, dtype, sizes):
    if dtype == FLOAT8 and gpu < 89:
        pytest.skip("float8 needs compute capability 8.9")
    m, n, k = sizes
    a, b, scale = random((m, k), dtype), random((n, k), dtype), np.array(0.25, np.float32)
    for scales in {}, {"scale_a": scale}, {"scale_y": scale}:
        on_gpu = {name: torch_gpu.put(value) for name, value in scales.items()}
        y = gemm(torch_gpu.put(a), torch_gpu.put(b).T, activation="RELU", **on_gpu)
        assert_is_gemm(torch_gpu.get(y), a, b.T, activation="RELU", **scales)


def test_joins_the_current_torch_stream_without_waiting(torch_gpu):
    torch = torch_gpu.torch
    with torch.cuda.stream(torch.cuda.Stream()):
        a, scale = torch.ones(64, 64, device="cuda").half(), torch.full((), 2.0, device="cuda")
        out = gemm(a.fill_(1), a, scale_y=scale, activation="RELU")  # loading a kernel does wait
        torch.cuda._sleep(1_000_000_000)
        gemm(a.fill_(3), a, scale_y=scale, activation="RELU", out=out)
        assert not torch.cuda.current_stream().query()
        assert (out == 2 * 9 * 64).all()


def test_joins_the_current_cupy_stream(cupy_gpu):
    cupy = cupy_gpu.cupy
    with cupy.cuda.Stream(non_blocking=True):
        a = cupy.zeros((4096, 4096), cupy.float32)
        gemm(a, a)
        for _ in range(20):
            a += 1 + (a @ a) * 0
        assert (gemm(a, a) == 400 * 4096).all()


def test_streams_do_not_share_scratch_memory(torch_gpu):
    torch = torch_gpu.torch
    streams, results = [torch.cuda.Stream() for _ in range(4)], []
    for turn in range(40):
        with torch.cuda.stream(streams[turn % 4]):
            a = torch.full((512, 8192), float(turn), dtype=torch.float16, device="cuda")
            scale = torch.full((), 1 / 8192, device="cuda")
            results.append(gemm(a, a.T, scale_y=scale, activation="RELU"))
    torch.cuda.synchronize()
    assert all((y == turn**2).all() for turn, y in enumerate(results))


def test_a_cuda_graph_replays_it(torch_gpu):
    torch = torch_gpu.torch
    a, scale = torch.ones(64, 64, device="cuda"), torch.ones((), device="cuda")
    out, graph = gemm(a, a, scale_a=scale), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        gemm(a, a, scale_a=scale, out=out)
    scale.fill_(5)
    graph.replay()
    assert (out == 5 * 64).all()

"""`ortcy.kernels.cuda.gemm` against PyTorch's `matmul`, and against `_scaled_mm` for float8.

Both sides allocate their result, and a turn ends when the GPU has finished. The goal is 0.95 or
more at 4096 and 8192, and 1 or more at 256, where the cost of the call decides.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial

import torch
from timing import time_in_turn

from ortcy.kernels.cuda import gemm

Work = Callable[[], torch.Tensor]


def cases(size: int) -> Iterator[tuple[str, Work, Work]]:
    """A name, our call and PyTorch's."""
    a, b = torch.randn(2, size, size, device="cuda")
    for name, precision, compute_type in (
        ("float32", "highest", None),
        ("float32 as TF32", "high", "CUBLAS_COMPUTE_32F_FAST_TF32"),
    ):
        torch.set_float32_matmul_precision(precision)
        yield name, partial(gemm, a, b, compute_type=compute_type), partial(torch.matmul, a, b)
    for name in "float16", "bfloat16":
        pair = a.to(getattr(torch, name)), b.to(getattr(torch, name))
        yield name, partial(gemm, *pair), partial(torch.matmul, *pair)
    if torch.cuda.get_device_capability() >= (8, 9):
        pair = a.to(torch.float8_e4m3fn), b.to(torch.float8_e4m3fn).T
        scales = {name: torch.tensor(0.5, device="cuda") for name in ("scale_a", "scale_b")}
        for name, fast in ("float8", False), ("float8, fast sums", True):
            theirs = partial(torch._scaled_mm, out_dtype=torch.float32, use_fast_accum=fast)
            ours = partial(gemm, fast_accumulation=fast)
            yield name, partial(ours, *pair, **scales), partial(theirs, *pair, **scales)


def burst(call: Work, count: int) -> None:
    for _ in range(count):
        call()
    torch.cuda.synchronize()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[256, 4096, 8192])
    sizes = parser.parse_args().sizes
    if not torch.cuda.is_available():
        parser.error("this benchmark needs a GPU, and a PyTorch built for CUDA")
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(
        f"{'type':18} {'size':>5} {'ortcy, us':>10} {'PyTorch, us':>12} {'TFLOP/s':>8} {'ratio':>6}"
    )
    for size in sizes:
        count = 500 if size < 1024 else 4
        for name, ours, theirs in cases(size):
            expected = theirs().double()
            error = (ours().double() - expected).norm() / expected.norm()
            assert error < 1e-2, f"{name} at {size}: the answers differ by {error:.1e}"
            sides = {"ours": partial(burst, ours, count), "theirs": partial(burst, theirs, count)}
            mine, peer = (t / count for t in time_in_turn(sides, turn_seconds=0.1).values())
            print(
                f"{name:18} {size:5} {mine * 1e6:10.1f} {peer * 1e6:12.1f}"
                f" {2e-12 * size**3 / mine:8.1f} {peer / mine:6.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()

"""What the kernels share on the device: masked tiles with 64-bit offsets, and their products."""

import triton
import triton.language as tl

from fastgc_kernels.triton.launch import Matrix

_INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)


@triton.jit
def span(block: tl.tensor, size: tl.constexpr) -> tl.tensor:
    """The indices in the block with this number."""
    return tl.cast(block, tl.int64) * size + tl.arange(0, size)


@triton.jit
def own_part(length: tl.tensor, size: tl.tensor) -> tuple:
    """The number, start and stop of this program's part of an axis cut by `share_out`."""
    part = tl.program_id(1).to(tl.int64)
    return part, part * length, tl.minimum((part + 1) * length, size)


@triton.jit
def locate(x: Matrix, rows: tl.tensor, columns: tl.tensor, layer: tl.tensor = 0) -> tuple:
    """The addresses of a tile, and which of them lie inside the matrix."""
    # Rounding to whole runs changes no value, but proves the alignment to the compiler.
    run: tl.constexpr = x.row_run * x.column_run
    start = x.data + tl.cast(layer, tl.int64) * (x.layer_stride // run * run)
    down = rows.to(tl.int64)[:, None] * (x.row_stride // x.column_run * x.column_run)
    across = columns.to(tl.int64)[None, :] * (x.column_stride // x.row_run * x.row_run)
    rows_inside = rows[:, None] < x.rows // x.row_run * x.row_run
    columns_inside = columns[None, :] < x.columns // x.column_run * x.column_run
    return start + down + across, rows_inside & columns_inside


@triton.jit
def load_tile(x: Matrix, rows: tl.tensor, columns: tl.tensor, layer: tl.tensor = 0) -> tl.tensor:
    """With zeros outside the matrix."""
    addresses, inside = locate(x, rows, columns, layer)
    return tl.load(addresses, inside, 0.0)


@triton.jit
def store_tile(
    x: Matrix, rows: tl.tensor, columns: tl.tensor, tile: tl.tensor, layer: tl.tensor = 0
) -> None:
    addresses, inside = locate(x, rows, columns, layer)
    tl.store(addresses, tile, inside)


@triton.jit
def add_to_tile(
    x: Matrix,
    rows: tl.tensor,
    columns: tl.tensor,
    tile: tl.tensor,
    layer: tl.tensor,
    started: tl.tensor,
    fade: tl.tensor = 1.0,
) -> None:
    """x = fade·x + tile, for a sum too large for registers. Until `started`, x counts as 0.

    Put a barrier between two calls on one tile, since other threads may hold it the next time.
    """
    addresses, inside = locate(x, rows, columns, layer)
    earlier = tl.where(started, tl.load(addresses, inside, 0.0), 0.0)
    tl.store(addresses, fade * earlier + tile, inside)


@triton.jit
def exactly(value: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    """A Python float, or an argument annotated as float64, with no detour through float32."""
    return tl.full((), value, dtype)


@triton.jit
def at_least(x: tl.tensor, floor: tl.constexpr) -> tl.tensor:
    """Unlike `tl.maximum` on a GPU, it keeps a NaN."""
    least = tl.full((), floor, x.dtype)
    return tl.where(x < least, least, x)


@triton.jit
def add_product(a: tl.tensor, b: tl.tensor, sums: tl.tensor, precision: tl.constexpr) -> tl.tensor:
    """sums + a @ b on the tensor cores. "full" takes three TF32 products for float32's accuracy."""
    if sums.dtype == tl.float64:
        sums = tl.dot(a, b, sums, input_precision="ieee", out_dtype=tl.float64)
    elif precision == "bfloat16":
        a, b = a.to(tl.bfloat16), b.to(tl.bfloat16)
        if _INTERPRETED:  # The interpreter would multiply the bit patterns as integers.
            a, b = a.to(tl.float32), b.to(tl.float32)
        sums = tl.dot(a, b, sums)
    elif precision == "tf32":
        sums = tl.dot(a, b, sums, input_precision="tf32")
    else:
        sums = tl.dot(a, b, sums, input_precision="tf32x3")
    return sums

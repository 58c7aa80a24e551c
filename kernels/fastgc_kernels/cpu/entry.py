"""The few instructions that unpack a kernel's arguments from a block of words, and call it.

With them any thread can run a task, without the GIL and without Numba's own wrapper.
"""

import struct
from functools import cache, reduce
from itertools import count
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from llvmlite import binding, ir
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from fastgc_kernels.cpu.compiling import compile_kernel

_I64 = ir.IntType(64)
_numbers = count()
_RETURNED_NONE = -2
"""Numba's status, besides 0, for a function that ended well."""


class Entry(NamedTuple):
    address: int
    """Of a C function of (the block, the task, the thread), which returns 1 if the task failed."""
    words: struct.Struct


def make_entry(function: Any, key: tuple[Any, ...]) -> Entry:
    """`key` describes each argument, and the block holds the number of tasks and then, for each:

    - a constant, described by its value: nothing;
    - a scalar, described by its type: itself;
    - an array, described by (dtype, dimensions): its address, shape and strides as its library
      counts them;
    - a scratch matrix, described by (dtype, None): its address, the bytes from one thread's to
      the next, and its shape.
    """
    signature = (types.int64, types.int64, *map(_numba_type, key))
    kernel = compile_kernel(function, signature)
    with global_compiler_lock:
        module, layout = _write_entry(kernel, signature, key)
        engine = _engine()
        engine.add_module(binding.parse_assembly(str(module)))
        engine.finalize_object()
        return Entry(engine.get_function_address(module.name), struct.Struct(layout))


def _write_entry(kernel: int, signature: Any, key: tuple[Any, ...]) -> tuple[ir.Module, str]:
    convention = cpu_target.target_context.call_conv
    kind = convention.get_function_type(types.none, signature)
    module = ir.Module(f"entry_{next(_numbers)}")
    entry_type = ir.FunctionType(ir.IntType(32), [_I64.as_pointer(), _I64, _I64])
    entry = ir.Function(module, entry_type, module.name)
    block, task, thread = entry.args
    builder, layout = ir.IRBuilder(entry.append_basic_block()), []

    def take(code: str = "q") -> Any:
        layout.append(code)
        return builder.load(builder.gep(block, [_I64(len(layout) - 1)]))

    words = [task, take()]
    for description in key:
        if isinstance(description, tuple):
            dtype, ndim = description
            address, itemsize = take(), _I64(dtype.itemsize)
            if ndim is None:
                address = builder.add(address, builder.mul(thread, take()))
                shape = [take(), take()]
                strides = [builder.mul(shape[1], itemsize), itemsize]
            else:
                shape, strides = ([take() for _ in range(ndim)] for _ in range(2))
                if isinstance(dtype, torch.dtype):
                    strides = [builder.mul(stride, itemsize) for stride in strides]
            size = reduce(builder.mul, shape, _I64(1))
            # Numba's array: no owner, no parent, and then the rest.
            words += [_I64(0), _I64(0), size, itemsize, address, *shape, *strides]
        elif isinstance(description, int):
            words.append(_I64(description))
        else:
            words.append(take("d" if issubclass(description, float) else "q"))

    def cast(word: Any, wanted: Any) -> Any:
        if isinstance(wanted, ir.PointerType):
            return builder.inttoptr(word, wanted)
        return (builder.trunc if isinstance(wanted, ir.IntType) else builder.bitcast)(word, wanted)

    outputs = [builder.bitcast(builder.alloca(_I64), each) for each in kind.args[:2]]
    arguments = [cast(*pair) for pair in zip(words, kind.args[2:], strict=True)]
    status = builder.call(builder.inttoptr(_I64(kernel), kind.as_pointer()), outputs + arguments)
    failures = (builder.icmp_signed("!=", status, status.type(ok)) for ok in (0, _RETURNED_NONE))
    builder.ret(builder.zext(builder.and_(*failures), entry_type.return_type))
    return module, "=" + "".join(layout)


def _numba_type(description: Any) -> Any:
    if isinstance(description, tuple):
        dtype, ndim = description
        element = numba.from_dtype(np.dtype(str(dtype).removeprefix("torch.")))
        return types.Array(element, ndim or 2, "C" if ndim == 1 else "A")
    if isinstance(description, int):
        return types.IntegerLiteral(description)
    return numba.typeof(description(0))


@cache
def _engine() -> Any:
    machine = binding.Target.from_default_triple().create_target_machine(opt=0)
    return binding.create_mcjit_compiler(binding.parse_assembly(""), machine)

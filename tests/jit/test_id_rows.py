"""`paint_row` has one form for x86-64 and one for other processors. Both are checked on any machine."""

import ctypes
import re

import numpy as np
import pytest
from llvmlite import binding, ir

from voxelecs.jit import id_rows

X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"


def paint_module(triple):
    module = ir.Module()
    module.triple = triple
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 3), "paint")
    builder = ir.IRBuilder(function.append_basic_block())
    id_rows._paint(builder, *function.args)
    builder.ret_void()
    return binding.parse_assembly(str(module))


@pytest.mark.parametrize("triple", [X86, ARM])
def test_each_form_paints_the_ids_whose_bits_are_set(triple):
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    module = paint_module(triple)
    module.triple = binding.get_process_triple()
    machine = binding.Target.from_triple(module.triple).create_target_machine(jit=True)
    engine = binding.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    paint = ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * 3)(engine.get_function_address("paint"))

    random = np.random.default_rng(0)
    masks = [0, 2**64 - 1, *(1 << k for k in range(64)), *random.integers(2**64, size=50, dtype=np.uint64)]
    for mask in map(int, masks):
        ids = random.integers(65535, size=66, dtype=np.uint16)
        expected = [65535 if mask << 1 >> k & 1 else block for k, block in enumerate(ids)]
        paint(ids[1:].ctypes.data, mask, 65535)
        assert ids.tolist() == expected


def test_arm_does_not_unpack_the_mask_bit_by_bit():
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        machine = binding.Target.from_triple(ARM).create_target_machine()
    except RuntimeError:
        pytest.skip("this build of LLVM cannot compile for ARM64")
    instructions = re.findall(r"(?m)^\t[a-z]", machine.emit_assembly(paint_module(ARM)))
    assert 16 < len(instructions) < 64

"""Compiles one part of the kernels and writes its machine code to stdout."""

import gc
import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.cpython import slicing
from numba.extending import register_jitable

from sgdcli.kernels.compiler import cache, native
from sgdcli.kernels.compiler.lowering import make_array

OPTIONS = {
    "fastmath": {"reassoc", "contract", "nsz"},  # sums may use SIMD; NaN stays NaN
    "error_model": "numpy",  # no exceptions
    "_nrt": False,  # no allocation or reference counts, so the code needs no Numba runtime
    "boundscheck": native.CHECK_BOUNDS,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


def numba_type(hint: Any) -> Any:
    if hint in (int, float):
        return types.int64 if hint is int else types.float64
    if isinstance(hint, type):
        return types.BaseTuple.from_types([numba_type(part) for part in native.parameter_hints(hint)], hint)
    dtype, dimensions = hint.__metadata__
    return types.Array(getattr(types, dtype), dimensions, "C")


def field_at(builder: Any, address: Any, offset: int) -> Any:
    return builder.load(builder.inttoptr(builder.add(address, address.type(offset)), address.type.as_pointer()))


def unpacked(context: Any, builder: Any, kind: Any, fields: Iterator[Any]) -> Any:
    """The reverse of `native._flattened`."""
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [unpacked(context, builder, part, fields) for part in kind])
    if isinstance(kind, types.Array):
        array = next(fields)
        shape = field_at(builder, array, native.SHAPE_AT)
        lengths = [field_at(builder, shape, 8 * axis) for axis in range(kind.ndim)]
        return make_array(context, builder, kind, field_at(builder, array, native.DATA_AT), lengths)
    return builder.bitcast(next(fields), context.get_value_type(kind))


def compiled(name: str, function: Callable[..., float]) -> Any:
    """An LLVM module whose one public function is `double NAME(int64 *arguments)`."""
    kinds = tuple(numba_type(hint) for hint in native.parameter_hints(function))
    body = numba.njit(types.float64(*kinds), **OPTIONS)(function).overloads[kinds]

    context = body.target_context
    wrapper = context.create_module("wrapper")
    entry = ir.Function(wrapper, ir.FunctionType(ir.DoubleType(), [ir.IntType(64)]), name)
    builder = ir.IRBuilder(entry.append_basic_block())
    fields = (field_at(builder, entry.args[0], offset) for offset in count(0, 8))
    arguments = [unpacked(context, builder, kind, fields) for kind in kinds]
    callee = context.declare_function(wrapper, body.fndesc)
    status, result = context.call_conv.call_function(builder, callee, types.float64, kinds, arguments)
    with builder.if_then(status.is_error):
        if not native.CHECK_BOUNDS:  # the build fails unless this call is proved dead
            builder.call(ir.Function(wrapper, ir.FunctionType(ir.VoidType(), []), "numba_raise"), [])
        builder.ret(result.type(native.OVERRUN))
    builder.ret(result)

    module = llvm.parse_assembly(body.library.get_llvm_str())
    module.link_in(llvm.parse_assembly(str(wrapper)))
    for symbol in [*module.functions, *module.global_variables]:
        if not symbol.is_declaration and symbol.name != name:
            symbol.linkage = "internal"
    return module


def modules_by_part() -> list[set[str]]:
    """Imports every kernel module, and gives the names of each part's. Those that share a helper stay together."""
    groups: list[set[str]] = []
    for found in pkgutil.iter_modules([str(cache.HERE.parent)], "sgdcli.kernels."):
        members = filter(callable, vars(importlib.import_module(found.name)).values())
        group = {found.name, *(member.__module__ for member in members if member in native.HELPERS)}
        groups = [other for other in groups if not other & group] + [group.union(*filter(group.intersection, groups))]

    def work(modules: set[str]) -> int:
        functions = [*native.HELPERS, *native.KERNELS.values()]
        return sum(len(function.__code__.co_code) for function in functions if function.__module__ in modules)

    parts: list[set[str]] = [set() for _ in range(cache.PARTS)]
    for group in sorted(groups, key=work, reverse=True):
        min(parts, key=work).update(group)
    return parts


def machine_code(part: int) -> bytes:
    # Rows are short, and the loops that matter already work on several at once.
    llvm.set_option("", "-force-vector-interleave=1")
    llvm.set_option("", "-unroll-runtime=false")
    # No kernel counts an index from the end. Allowing for that would keep most loops from SIMD.
    slicing.fix_index = lambda builder, index, size: index
    modules = modules_by_part()[part]
    for function in native.HELPERS:
        register_jitable(**OPTIONS)(function)
    linked = llvm.parse_assembly("")
    for name, function in native.KERNELS.items():
        if function.__module__ in modules:
            linked.link_in(compiled(name, function))
    machine = native.target_machine()
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()  # proves that no kernel raises,
    passes.add_simplify_cfg_pass()  # which removes the calls into Numba's runtime
    passes.add_global_dead_code_eliminate_pass()
    passes.run(linked, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    runtime = [function.name for function in linked.functions if function.name.startswith(("numba_", "NRT_", "Py"))]
    if runtime:
        sys.exit(f"a kernel allocates or raises: it calls {runtime}")
    return machine.emit_object(linked)


if __name__ == "__main__":
    sys.modules["scipy.linalg"] = None  # type: ignore[assignment]  # Numba would load it, for nothing
    gc.disable()  # this process is too short-lived to need it
    sys.stdout.buffer.write(machine_code(int(sys.argv[1])))

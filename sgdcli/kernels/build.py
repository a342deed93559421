"""Compiles one part of the kernels and writes its machine code to stdout. The only file that imports Numba."""

import gc
import importlib
import sys
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, register_jitable, type_callable

from sgdcli.kernels import memory, native

# Modules that share helpers are in one part, so that those compile once.
MODULES = (("losses", "products", "adaptive", "textbook"), ("columns", "words", "tokens", "tails", "deal", "lines"))

OPTIONS = {
    "fastmath": {"reassoc", "contract", "nsz"},  # sums may use vector lanes; NaN stays NaN
    "error_model": "numpy",  # no exceptions
    "_nrt": False,  # no allocation or reference counts, so the code needs no Numba runtime
    "no_cpython_wrapper": True,
}


def numba_type(hint: Any) -> Any:
    if hint in (int, float):
        return types.int64 if hint is int else types.float64
    if isinstance(hint, type):
        return types.BaseTuple.from_types([numba_type(part) for part in native.parameter_hints(hint)], hint)
    dtype, dimensions = hint.__metadata__
    return types.Array(getattr(types, dtype), dimensions, "C")


def make_array(context: Any, builder: Any, kind: Any, address: Any, shape: list[Any]) -> Any:
    array = context.make_array(kind)(context, builder)
    strides = [address.type(kind.dtype.bitwidth // 8)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.inttoptr(address, array.data.type)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


def unpacked(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    """The reverse of `native._flattened`."""
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [unpacked(context, builder, part, words) for part in kind])
    if isinstance(kind, types.Array):
        return make_array(context, builder, kind, next(words), [next(words) for _ in range(kind.ndim)])
    return builder.bitcast(next(words), context.get_value_type(kind))


@type_callable(memory.array_at)
def _type_array_at(context: Any) -> Any:
    return lambda address, length, dtype: types.Array(dtype.dtype, 1, "C")


@lower_builtin(memory.array_at, types.int64, types.int64, types.NumberClass)
def _lower_array_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return make_array(context, builder, signature.return_type, arguments[0], [arguments[1]])


@type_callable(memory.prefetch)
def _type_prefetch(context: Any) -> Any:
    return lambda array, index: types.none


@lower_builtin(memory.prefetch, types.Array, types.Integer)
def _lower_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    row = builder.mul(index, builder.extract_value(array.strides, 0))
    address = builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [row])
    word = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, word(0), word(3), word(1)])  # to read, to keep, as data
    return context.get_dummy_value()


def compiled(function: Callable[..., float]) -> Any:
    """An LLVM module whose one public function is `double sgd_NAME(int64 *arguments)`."""
    arguments = types.Tuple([numba_type(hint) for hint in native.parameter_hints(function)])

    @intrinsic
    def unpack(typing_context: Any, pointer: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            words = (builder.load(cgutils.gep(builder, values[0], word)) for word in count())
            return unpacked(context, builder, arguments, words)

        return arguments(pointer), generate

    body = numba.njit(forceinline=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    entry = numba.cfunc(types.float64(types.CPointer(types.int64)), **OPTIONS)(lambda words: body(*unpack(words)))
    module = llvm.parse_assembly(entry.inspect_llvm())
    for symbol in [*module.functions, *module.global_variables]:
        if symbol.name == entry.native_name:
            symbol.name = f"sgd_{function.__name__}"
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
    return module


def machine_code(part: int) -> bytes:
    # Rows are short, and the loops that matter already work on several at once.
    llvm.set_option("", "-force-vector-interleave=1")
    llvm.set_option("", "-unroll-runtime=false")
    modules = [importlib.import_module(f"sgdcli.kernels.{name}").__name__ for name in MODULES[part]]
    for function in native.HELPERS:
        register_jitable(no_cfunc_wrapper=True, **OPTIONS)(function)
    linked = llvm.parse_assembly("")
    for function in native.KERNELS.values():
        if function.__module__ in modules:
            linked.link_in(compiled(function))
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

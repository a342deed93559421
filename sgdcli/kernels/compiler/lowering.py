"""The machine code for the functions of `intrinsics.py`. Importing this teaches them to Numba."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from sgdcli.kernels.compiler import intrinsics

WORD = ir.IntType(32)


def make_array(context: Any, builder: Any, kind: Any, address: Any, shape: list[Any]) -> Any:
    array = context.make_array(kind)(context, builder)
    strides = [address.type(kind.dtype.bitwidth // 8)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.inttoptr(address, array.data.type)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


def row_address(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    parts = context.make_array(kind)(context, builder, array)
    stride = builder.extract_value(parts.strides, 0) if kind.ndim > 1 else row.type(kind.dtype.bitwidth // 8)
    return builder.gep(builder.bitcast(parts.data, cgutils.voidptr_t), [builder.mul(row, stride)])


@type_callable(intrinsics.array_at)
def _type_array_at(context: Any) -> Any:
    return lambda address, length, dtype: types.Array(dtype.dtype, 1, "C")


@lower_builtin(intrinsics.array_at, types.int64, types.int64, types.NumberClass)
def _lower_array_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return make_array(context, builder, signature.return_type, arguments[0], [arguments[1]])


@type_callable(intrinsics.prefetch)
def _type_prefetch(context: Any) -> Any:
    return lambda array, index: types.none


@lower_builtin(intrinsics.prefetch, types.Array, types.Integer)
def _lower_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    address = row_address(context, builder, signature.args[0], arguments[0], index)
    kind = ir.FunctionType(ir.VoidType(), [address.type, WORD, WORD, WORD])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, WORD(0), WORD(3), WORD(1)])  # to read, to keep, as data
    return context.get_dummy_value()


@type_callable(intrinsics.transpose)
def _type_transpose(context: Any) -> Any:
    return lambda source, rows, column, target, to_rows, to_column: types.none


@lower_builtin(intrinsics.transpose, *[types.Array, types.BaseTuple, types.Integer] * 2)
def _lower_transpose(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    item = context.get_value_type(signature.args[0].dtype)
    vector = ir.VectorType(item, 4)

    def addresses(kinds: Any, array: Any, rows: Any, column: Any) -> list[Any]:
        rows = cgutils.unpack_tuple(builder, context.cast(builder, rows, kinds[1], types.UniTuple(types.int64, 4)))
        starts = [
            builder.bitcast(row_address(context, builder, kinds[0], array, row), item.as_pointer()) for row in rows
        ]
        return [builder.bitcast(builder.gep(start, [column]), vector.as_pointer()) for start in starts]

    vectors = [builder.load(address, align=1) for address in addresses(signature.args[:3], *arguments[:3])]
    for _ in range(2):  # taking the even and then the odd places twice over is a transposition
        vectors = [
            builder.shuffle_vector(*pair, ir.Constant(ir.VectorType(WORD, 4), list(range(odd, 8, 2))))
            for odd in (0, 1)
            for pair in (vectors[:2], vectors[2:])
        ]
    for value, address in zip(vectors, addresses(signature.args[3:], *arguments[3:]), strict=True):
        builder.store(value, address, align=1)
    return context.get_dummy_value()

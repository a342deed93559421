"""The machine code for the functions of `intrinsics.py`. Importing this teaches them to Numba."""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from sgdcli.kernels.compiler import intrinsics

INT32 = ir.IntType(32)

# The type of each one's result.
type_callable(intrinsics.array_at)(lambda _: lambda address, length, dtype: types.Array(dtype.dtype, 1, "C"))
type_callable(intrinsics.prefetch)(lambda _: lambda array, index: types.none)
type_callable(intrinsics.transpose)(lambda _: lambda source, rows, column, target, to_rows, to_column: types.none)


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


@lower_builtin(intrinsics.array_at, types.int64, types.int64, types.NumberClass)
def _lower_array_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return make_array(context, builder, signature.return_type, arguments[0], [arguments[1]])


@lower_builtin(intrinsics.prefetch, types.Array, types.Integer)
def _lower_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    address = row_address(context, builder, signature.args[0], arguments[0], index)
    kind = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, INT32(0), INT32(3), INT32(1)])  # to read, to keep, as data
    return context.get_dummy_value()


@lower_builtin(intrinsics.transpose, *[types.Array, types.BaseTuple, types.Integer] * 2)
def _lower_transpose(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    item = context.get_value_type(signature.args[0].dtype)
    vector = ir.VectorType(item, 4)

    def addresses(kinds: Any, array: Any, rows: Any, column: Any) -> list[Any]:
        rows = cgutils.unpack_tuple(builder, context.cast(builder, rows, kinds[1], types.UniTuple(types.int64, 4)))
        if context.enable_boundscheck:
            height, width = cgutils.unpack_tuple(builder, context.make_array(kinds[0])(context, builder, array).shape)
            for index, size in [*product(rows, [height]), (column, builder.sub(width, width.type(3)))]:
                cgutils.do_boundscheck(context, builder, index, size)
        starts = [row_address(context, builder, kinds[0], array, row) for row in rows]
        firsts = [builder.gep(builder.bitcast(start, item.as_pointer()), [column]) for start in starts]
        return [builder.bitcast(first, vector.as_pointer()) for first in firsts]

    vectors = [builder.load(address, align=1) for address in addresses(signature.args[:3], *arguments[:3])]
    for _ in range(2):  # taking the even and then the odd places twice over is a transposition
        vectors = [
            builder.shuffle_vector(*pair, ir.Constant(ir.VectorType(INT32, 4), list(range(odd, 8, 2))))
            for odd in (0, 1)
            for pair in (vectors[:2], vectors[2:])
        ]
    for value, address in zip(vectors, addresses(signature.args[3:], *arguments[3:]), strict=True):
        builder.store(value, address, align=1)
    return context.get_dummy_value()

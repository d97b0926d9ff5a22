"""Operations that Numba's Python lacks. They are LLVM instructions, so both devices have them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

STACK_DEPTH = 64
CACHE_LINE = 64  # bytes


@intrinsic
def new_stack(_: Any) -> Any:
    """Room for STACK_DEPTH int32 values in the thread's own memory, until the caller returns."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        with builder.goto_entry_block():
            return builder.alloca(ir.IntType(32), STACK_DEPTH)

    return types.CPointer(types.int32)(), generate


@intrinsic
def load_four(_: Any, record: Any, index: Any) -> Any:
    """Floats 4 × index to 4 × index + 3 of a record, in one load. It must be 16-byte aligned."""
    result = types.UniTuple(types.float32, 4)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = builder.bitcast(arguments[0], ir.VectorType(ir.FloatType(), 4).as_pointer())
        vector = builder.load(builder.gep(vectors, [arguments[1]]), align=16)
        parts = [builder.extract_element(vector, cgutils.int32_t(part)) for part in range(4)]
        return context.make_tuple(builder, result, parts)

    return result(record, types.int64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for an element of a contiguous array, by its flat index. Out of bounds is ignored."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        start = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        options = [*map(cgutils.int32_t, (0, 3, 1))]  # for reading, into every cache, as data
        size = context.get_abi_sizeof(context.get_data_type(array.dtype))
        for offset in [*range(0, size, CACHE_LINE), size - 1] if size > CACHE_LINE else [0]:
            builder.call(function, [builder.gep(start, [cgutils.int32_t(offset)]), *options])
        return context.get_dummy_value()

    return types.void(array, types.int64), generate


@intrinsic
def pack_rgb(_: Any, colours: Any, start: Any, bytes_out: Any) -> Any:
    """Copy the three low bytes of 16 int32 colours from `start`, which no loop vectorises."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def vector_at(index: int, width: int) -> Any:
            data = context.make_array(signature.args[index])(
                context, builder, arguments[index]
            ).data
            offset = builder.mul(arguments[1], ir.IntType(64)(width))
            address = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [offset])
            return builder.bitcast(address, ir.VectorType(ir.IntType(8), 16 * width).as_pointer())

        wide, kept = builder.load(vector_at(0, 4), align=4), [x for x in range(64) if x % 4 < 3]
        order = ir.VectorType(cgutils.int32_t, len(kept))(kept)
        builder.store(builder.shuffle_vector(wide, wide, order), vector_at(2, 3), align=1)
        return context.get_dummy_value()

    return types.void(colours, types.int64, bytes_out), generate


@intrinsic
def increment(_: Any, counter: Any) -> Any:
    """Atomically add 1 to the first element of an int32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(counter)(context, builder, arguments[0])
        builder.atomic_rmw("add", array.data, cgutils.int32_t(1), "monotonic")
        return context.get_dummy_value()

    return types.void(counter), generate


@intrinsic
def copy_words(_: Any, source: Any, target: Any) -> Any:
    """Copy a record four bytes at a time. On a GPU, Numba's assignment copies single bytes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = ir.ArrayType(ir.IntType(32), source.size // 4).as_pointer()
        old, new = (builder.bitcast(argument, words) for argument in arguments)
        builder.store(builder.load(old, align=4), new, align=4)
        return context.get_dummy_value()

    return types.void(source, target), generate


@intrinsic
def reciprocal(_: Any, value: Any) -> Any:
    """1 / value, exactly. CUDA's compiler repeats a fast division in each turn of a loop."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fdiv(ir.FloatType()(1), arguments[0])

    return types.float32(types.float32), generate


@intrinsic
def select(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen if condition else other`, without a branch. Both must have one type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    kind = types.unliteral(chosen)
    return kind(types.boolean, kind, kind), generate


@intrinsic
def is_finite(_: Any, value: Any) -> Any:
    """Of a float32, by its bits. Kernels' arithmetic assumes that every value is."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        exponent = cgutils.int32_t(0x7F800000)
        bits = builder.and_(builder.bitcast(arguments[0], cgutils.int32_t), exponent)
        return builder.icmp_unsigned("!=", bits, exponent)

    return types.boolean(types.float32), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set. There must be one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), generate

"""Arrays and `lanes` in LLVM's terms. Only compiling imports this."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from pcodec.native import lanes
from pcodec.native.kernel import CHECK_BOUNDS

I1, I32, I64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)


class Buffer(types.Type):
    """A flat array: its address and size, with no reference count and no negative indices."""

    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Buffer({element})")


class Lanes(types.Type):
    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(f"Lanes({element}, {count})")


@register_model(Buffer)
class _BufferModel(models.StructModel):
    def __init__(self, manager: Any, kind: Buffer) -> None:
        members = [("data", types.CPointer(kind.element)), ("size", types.int64)]
        super().__init__(manager, kind, members)  # type: ignore[no-untyped-call]


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        vector = ir.VectorType(manager.lookup(kind.element).get_value_type(), kind.count)
        super().__init__(manager, kind, vector)  # type: ignore[no-untyped-call]


class Site:
    """One call that is being lowered."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.kinds, self.result = signature.args, signature.return_type

    def operand(self, number: int, kind: Any = types.int64) -> Any:
        return self.converted(self.values[number], self.kinds[number], kind)

    def converted(self, value: Any, old: Any, new: Any) -> Any:
        if not isinstance(new, Lanes):
            return self.context.cast(self.builder, value, old, new)
        wanted = self.context.get_value_type(new)
        if not isinstance(old, Lanes):
            first = self.builder.insert_element(wanted(ir.Undefined), self.converted(value, old, new.element), I32(0))
            return self.shuffle(first, [0] * new.count)
        if value.type == wanted:
            return value
        if value.type.element.width > wanted.element.width:
            return self.builder.trunc(value, wanted)
        return (self.builder.sext if getattr(old.element, "signed", False) else self.builder.zext)(value, wanted)

    def shuffle(self, value: Any, order: list[int]) -> Any:
        """Lanes past the last are zero."""
        return self.builder.shuffle_vector(value, value.type(None), ir.VectorType(I32, len(order))(order))

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = arguments[0].type
        element = getattr(kind, "element", kind)
        suffix = (f"v{kind.count}" if element is not kind else "") + element.intrinsic_name
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}.{suffix}")
        return self.builder.call(function, arguments)

    def address(self, number: int, count: int, kind: Any = None, index: Any = None) -> Any:
        """Of `count` elements, given by an array argument and by `index` or else the next argument."""
        builder, index = self.builder, index or self.operand(number + 1)
        data, size = (builder.extract_value(self.values[number], part) for part in range(2))
        if CHECK_BOUNDS:
            below, above = builder.icmp_signed("<", index, I64(0)), builder.sub(size, I64(count))
            with builder.if_then(builder.or_(below, builder.icmp_signed(">", index, above)), likely=False):
                trap = cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.VoidType(), []), "llvm.trap")
                builder.call(trap, [])
        address = builder.gep(data, [index], inbounds=True)
        return address if kind is None else builder.bitcast(address, kind.as_pointer())


def lowers(function: Any, typer: Callable[..., Any]) -> Callable[[Callable[[Site], Any]], None]:
    """Give `function` its code, for the arguments whose result `typer` can name."""

    def register(emit: Callable[[Site], Any]) -> None:
        def code(*call: Any) -> Any:
            return emit(Site(*call))

        type_callable(function)(lambda _: typer)
        if getattr(function, "__module__", "") == lanes.__name__:
            lower_builtin(function, types.VarArg(types.Any))(code)
            return
        rest = [types.Any] * (typer.__code__.co_argcount - 1)
        for first in (Buffer, Lanes):
            lower_builtin(function, first, *rest)(code)
        if len(rest) == 1:
            lower_builtin(function, types.Number, Lanes)(code)

    return register


def _is_float(kind: Any) -> bool:
    return isinstance(getattr(kind, "element", kind), types.Float)


def _scalar(kind: Any) -> Any:
    if isinstance(kind, Buffer | Lanes):
        return kind.element if _is_float(kind) else types.int64
    return None


def _common(first: Any, second: Any) -> Any:
    """The type of two equal vectors, or of a vector beside a number."""
    vectors = {kind for kind in (first, second) if isinstance(kind, Lanes)}
    return vectors.pop() if len(vectors) == 1 else None


def _literal(kind: Any, element: Any) -> Any:
    return Lanes(element, kind.literal_value) if isinstance(kind, types.IntegerLiteral) else None


@lowers(len, lambda array: types.int64 if isinstance(array, Buffer) else None)
def _len(site: Site) -> Any:
    return site.builder.extract_value(site.values[0], 1)


@lowers(operator.getitem, lambda array, index: _scalar(array) if isinstance(index, types.Integer) else None)
def _get(site: Site) -> Any:
    if isinstance(site.kinds[0], Buffer):
        value = site.builder.load(site.address(0, 1))
    else:
        value = site.builder.extract_element(site.values[0], site.operand(1))
    return site.converted(value, site.kinds[0].element, site.result)


@lowers(operator.setitem, lambda array, index, value: types.none if isinstance(array, Buffer) else None)
def _set(site: Site) -> None:
    site.builder.store(site.operand(2, site.kinds[0].element), site.address(0, 1))


@lowers(lanes.after, lambda array, start: array)
def _after(site: Site) -> Any:
    size = site.builder.sub(site.builder.extract_value(site.values[0], 1), site.operand(1))
    return cgutils.make_anonymous_struct(site.builder, [site.address(0, 0), size])


@lowers(lanes.load, lambda array, start, count: _literal(count, array.element))
def _load(site: Site) -> Any:
    return site.builder.load(site.address(0, site.result.count, site.context.get_value_type(site.result)), align=1)


@lowers(lanes.gathered, lambda array, places: Lanes(array.element, places.count))
def _gathered(site: Site) -> Any:
    builder, result = site.builder, site.context.get_value_type(site.result)(None)
    for lane in map(I32, range(site.result.count)):
        index = site.converted(builder.extract_element(site.values[1], lane), site.kinds[1].element, types.int64)
        result = builder.insert_element(result, builder.load(site.address(0, 1, index=index)), lane)
    return result


@lowers(lanes.store, lambda array, start, values: types.none)
def _store(site: Site) -> None:
    values = site.operand(2, Lanes(site.kinds[0].element, site.kinds[2].count))
    site.builder.store(values, site.address(0, values.type.count, values.type), align=1)


@lowers(lanes.vector, lambda values: Lanes(types.int64, len(values)))
def _vector(site: Site) -> Any:
    result = site.context.get_value_type(site.result)(None)
    for lane, kind in enumerate(site.kinds[0]):
        value = site.converted(site.builder.extract_value(site.values[0], lane), kind, types.int64)
        result = site.builder.insert_element(result, value, I32(lane))
    return result


@lowers(lanes.ramp, lambda count: _literal(count, types.int32))
def _ramp(site: Site) -> Any:
    return site.context.get_value_type(site.result)(list(range(site.result.count)))


@lowers(lanes.where, lambda condition, yes, no: _common(yes, no))
def _where(site: Site) -> Any:
    return site.builder.select(site.values[0], site.operand(1, site.result), site.operand(2, site.result))


@lowers(lanes.true_lanes, lambda condition: types.int64)
def _true_lanes(site: Site) -> Any:
    return site.builder.zext(site.builder.bitcast(site.values[0], ir.IntType(site.kinds[0].count)), I64)


def _moved(site: Site, values: Any, by: int) -> Any:
    return site.shuffle(values, [values.type.count] * by + list(range(values.type.count - by)))


@lowers(lanes.moved_up, lambda values: values)
def _moved_up(site: Site) -> Any:
    return _moved(site, site.values[0], 1)


@lowers(lanes.running_total, lambda values: values)
def _running_total(site: Site) -> Any:
    values = site.values[0]
    for power in range((values.type.count - 1).bit_length()):
        values = site.builder.add(values, _moved(site, values, 2**power))
    return values


@lowers(lanes.paired, lambda first, second: Lanes(types.int16, 2 * first.count))
def _paired(site: Site) -> Any:
    builder, (first, second) = site.builder, site.values
    low, shift = (first.type([number] * first.type.count) for number in (0xFFFF, 16))
    both = builder.or_(builder.and_(first, low), builder.shl(second, shift))
    return builder.bitcast(both, site.context.get_value_type(site.result))


@lowers(lanes.pair_products, lambda weights, pairs, start: Lanes(types.int32, weights.count // 2))
def _pair_products(site: Site) -> Any:
    builder, count = site.builder, site.kinds[0].count
    pair = site.converted(builder.load(site.address(1, 2, I32), align=1), types.int32, site.result)
    factors = site.values[0], builder.bitcast(pair, site.values[0].type)
    products = builder.mul(*(builder.sext(factor, ir.VectorType(I32, count)) for factor in factors))
    return builder.add(*(site.shuffle(products, list(range(first, count, 2))) for first in range(2)))


@lowers(lanes.bit_length, lambda values: values if isinstance(values, Lanes) else types.int64)
def _bit_length(site: Site) -> Any:
    values = site.operand(0, site.result)
    width = site.converted(I64(getattr(values.type, "element", I64).width), types.int64, site.result)
    return site.builder.sub(width, site.call("ctlz", values.type, values, I1(0)))


@lowers(
    lanes.quarter_octaves, lambda values: Lanes(types.int32, values.count) if isinstance(values, Lanes) else types.int64
)
def _quarter_octaves(site: Site) -> Any:
    """These are the top bits of a float that holds the number exactly. Few processors count a vector's bits as fast."""
    builder, values = site.builder, site.values[0]
    if not isinstance(site.result, Lanes):
        zeros = site.call("ctlz", I64, site.operand(0), I1(0))
        top = builder.lshr(builder.shl(site.operand(0), zeros), I64(61))
        return builder.sub(builder.add(top, I64(4 * 62)), builder.shl(zeros, I64(2)))
    count = values.type.count
    if values.type.element == I64:
        doubles = ir.VectorType(ir.DoubleType(), count)
        raised = builder.bitcast(builder.or_(values, values.type([1075 << 52] * count)), doubles)  # plus 2^52
        exact, fraction, bias = builder.fsub(raised, doubles([2.0**52] * count)), 52, 1023
    else:
        # At most the top 24 bits are kept.
        kept = builder.select(
            builder.icmp_signed("<", values, values.type([2**24] * count)),
            values,
            builder.and_(values, values.type([-256] * count)),
        )
        exact, fraction, bias = builder.sitofp(kept, ir.VectorType(ir.FloatType(), count)), 23, 127
    top = builder.lshr(builder.bitcast(exact, values.type), values.type([fraction - 2] * count))
    top = site.converted(top, site.kinds[0], site.result)
    return builder.sub(top, top.type([4 * bias] * count))


@lowers(lanes.lowest_bit, lambda value: types.int64)
def _lowest_bit(site: Site) -> Any:
    return site.call("cttz", I64, site.operand(0), I1(0))


@lowers(lanes.bit_count, lambda value: types.int64)
def _bit_count(site: Site) -> Any:
    return site.builder.ctpop(site.operand(0))


@lowers(lanes.quotient, lambda dividend, divisor: types.int64)
def _quotient(site: Site) -> Any:
    return site.builder.sdiv(site.operand(0), site.operand(1))


@lowers(lanes.root, lambda value: types.int64)
def _root(site: Site) -> Any:
    builder, value = site.builder, site.operand(0)
    guess = builder.fptosi(site.call("sqrt", ir.DoubleType(), builder.sitofp(value, ir.DoubleType())), I64)
    # Rounding can only have raised the guess, and by one at most.
    return builder.sub(guess, builder.zext(builder.icmp_signed(">", builder.mul(guess, guess), value), I64))


@lowers(lanes.wrapped_product, lambda first, second: types.int64)
def _wrapped_product(site: Site) -> Any:
    return site.builder.mul(site.operand(0), site.operand(1))


@lowers(abs, lambda values: values if isinstance(values, Lanes) else None)
def _abs(site: Site) -> Any:
    return site.call("abs", site.values[0].type, site.values[0], I1(0))


def _conversion(function: Any, element: Any) -> None:
    lowers(function, lambda values: Lanes(element, values.count))(lambda site: site.operand(0, site.result))


def _arithmetic(function: Any, whole: str, real: str = "") -> None:
    def emit(site: Site) -> Any:
        first, second = site.operand(0, site.result), site.operand(1, site.result)
        if whole == "smin" or whole == "smax":
            return site.builder.select(_compared(site, "<" if whole == "smin" else ">"), first, second)
        return getattr(site.builder, real if _is_float(site.result) else whole)(first, second)

    lowers(function, lambda first, second: _common(first, second))(emit)


def _compared(site: Site, relation: str) -> Any:
    kind = _common(*site.kinds)
    compare = site.builder.fcmp_ordered if _is_float(kind) else site.builder.icmp_signed
    return compare(relation, site.operand(0, kind), site.operand(1, kind))


def _comparison(function: Any, relation: str) -> None:
    def typer(first: Any, second: Any) -> Any:
        return (kind := _common(first, second)) and Lanes(types.boolean, kind.count)

    lowers(function, typer)(lambda site: _compared(site, relation))


def _reduction(function: Any, whole: str, real: str = "") -> None:
    def emit(site: Site) -> Any:
        name = real if _is_float(site.result) else whole
        result = site.call(f"vector.reduce.{name}", site.values[0].type.element, site.values[0])
        if _is_float(site.result):  # no kernel has NaN in a vector, and checking for one doubles the time
            result.fastmath.add("nnan")
        return site.converted(result, site.kinds[0].element, site.result)

    lowers(function, lambda values: _scalar(values))(emit)


_conversion(lanes.as_i16, types.int16)
_conversion(lanes.as_i32, types.int32)
_conversion(lanes.as_i64, types.int64)
_arithmetic(operator.add, "add", "fadd")
_arithmetic(operator.sub, "sub", "fsub")
_arithmetic(operator.mul, "mul", "fmul")
_arithmetic(operator.and_, "and_")
_arithmetic(operator.or_, "or_")
_arithmetic(operator.xor, "xor")
_arithmetic(operator.lshift, "shl")
_arithmetic(operator.rshift, "ashr")
_arithmetic(operator.iadd, "add", "fadd")
_arithmetic(lanes.minimum, "smin")
_arithmetic(lanes.maximum, "smax")
_comparison(operator.lt, "<")
_comparison(operator.le, "<=")
_comparison(operator.eq, "==")
_comparison(operator.gt, ">")
_reduction(lanes.total, "add")
_reduction(lanes.smallest, "smin", "fmin")
_reduction(lanes.largest, "smax", "fmax")

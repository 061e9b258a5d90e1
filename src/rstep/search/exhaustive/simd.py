"""The functions of `lanes` as LLVM vector instructions, which LLVM fits to whatever processor it finds."""

import operator
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped, unused-ignore]
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from rstep.search.exhaustive import lanes
from rstep.search.exhaustive.lanes import LANES

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)


class _Vector(types.Type):
    pass


_VECTOR = _Vector("rstep.vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


def _define(
    function: Any, result: Any, arity: int, emit: Callable[..., Any], *forms: tuple[Any, ...]
) -> None:
    """Make `function` compile to `emit(builder, *arguments)`, for any arguments or only the given `forms`."""

    def typer(a: Any, b: Any = None, c: Any = None, d: Any = None) -> Any:
        return result if not forms or _VECTOR in (a, b) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, values, strict=True)
        ]
        emitted = emit(builder, *arguments)
        return context.get_dummy_value() if result is types.none else emitted

    typer.__signature__ = Signature([Parameter(name, Parameter.POSITIONAL_ONLY) for name in "abcd"[:arity]])  # type: ignore[attr-defined]
    type_callable(function)(lambda context: typer)
    for form in forms or [(types.Any,) * arity]:
        lower_builtin(function, *form)(lower)


def _assemble(builder: Any, values: list[Any]) -> Any:
    vector = ir.Constant(_DOUBLES, ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, _INDEX(lane))
    return vector


def _widen(builder: Any, value: Any) -> Any:
    if value.type == _DOUBLES:
        return value
    if isinstance(value.type, ir.IntType):
        value = builder.sitofp(value, _DOUBLES.element)
    first = _assemble(builder, [value])
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_INDEX, LANES), None))


def _address(builder: Any, table: Any, row: Any, column: Any) -> Any:
    row_start = builder.gep(table.data, [builder.mul(row, builder.extract_value(table.shape, 1))])
    return builder.gep(row_start, [column])


def _load(builder: Any, *place: Any) -> Any:
    return builder.load(builder.bitcast(_address(builder, *place), _DOUBLES.as_pointer()), align=8)


def _store(builder: Any, table: Any, row: Any, start: Any, vector: Any) -> None:
    builder.store(
        vector, builder.bitcast(_address(builder, table, row, start), _DOUBLES.as_pointer()), align=8
    )


def _gather(builder: Any, table: Any, row: Any, places: Any, start: Any) -> Any:
    first = builder.gep(places.data, [start])
    columns = [builder.load(builder.gep(first, [_INDEX(lane)])) for lane in range(LANES)]
    return _assemble(builder, [builder.load(_address(builder, table, row, column)) for column in columns])


def _positions(builder: Any, start: Any) -> Any:
    return builder.fadd(_widen(builder, start), ir.Constant(_DOUBLES, [float(i) for i in range(LANES)]))


def _if_less(builder: Any, *values: Any) -> Any:
    left, right, then, other = (_widen(builder, value) for value in values)
    return builder.select(builder.fcmp_ordered("<", left, right), then, other)


def _call(builder: Any, name: str, result: Any, vector: Any) -> Any:
    kind = ir.FunctionType(result, [_DOUBLES])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, [vector])


def _arithmetic(instruction: str) -> Callable[..., Any]:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(
            _widen(builder, left), _widen(builder, right), flags=["contract"]
        )

    return emit


def install() -> None:
    """Teach numba the vector functions and the four operators."""
    _define(lanes.load, _VECTOR, 3, _load)
    _define(lanes.store, types.none, 4, _store)
    _define(lanes.gather, _VECTOR, 4, _gather)
    _define(lanes.splat, _VECTOR, 1, _widen)
    _define(lanes.positions, _VECTOR, 1, _positions)
    _define(lanes.if_less, _VECTOR, 4, _if_less)
    _define(lanes.root, _VECTOR, 1, lambda builder, v: _call(builder, "sqrt", _DOUBLES, v))
    _define(lanes.largest, types.float64, 1, lambda b, v: _call(b, "vector.reduce.fmax", _DOUBLES.element, v))
    mixed = [(_Vector, _Vector), (_Vector, types.Float), (types.Float, _Vector)]
    for function, instruction in [
        (operator.add, "fadd"),
        (operator.sub, "fsub"),
        (operator.mul, "fmul"),
        (operator.truediv, "fdiv"),
    ]:
        _define(function, _VECTOR, 2, _arithmetic(instruction), *mixed)

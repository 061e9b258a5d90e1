"""Hands the kernels to numba. Importing this module imports numba, but compiles nothing."""

from contextlib import suppress
from hashlib import sha256
from inspect import getmembers, isfunction
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.compiler import Compiler
from numba.extending import register_jitable

from rstep.search.exhaustive import board, drops, inverse, lanes, rows, screen, simd, tree


class _CompactCompiler(Compiler):
    """Asks LLVM for small code. The loops are short and already vectorised, so that unrolling them slows the
    search by a tenth, and the compilation by half."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        context = self.state.targetctx  # A copy, made for this one function.

        def declare_function(module: Any, description: Any) -> Any:
            function = type(context).declare_function(context, module, description)
            function.attributes.add("optsize")
            return function

        context.declare_function = declare_function


# Without numba's runtime the kernels cannot allocate, and passing an array costs no reference count.
_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": _CompactCompiler,
}
_INLINED = (lanes.padded, rows.sort_keys, inverse.drop, screen.has_pair, screen.has_triple)


def _register() -> None:
    simd.install()
    functions = [lanes.padded]
    for module in (rows, board, screen, inverse, drops, tree):
        functions += [f for _, f in getmembers(module, isfunction) if f.__module__ == module.__name__]
    for function in functions:
        register_jitable(forceinline=function in _INLINED, **_OPTIONS)(function)


def _entry_point() -> Any:
    # numba's cache notices a change only in the entry point's own file, so the name answers for the others.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    entry = FunctionType(tree.explore.__code__, tree.explore.__globals__)
    entry.__qualname__ = f"explore_{sha256(sources).hexdigest()[:12]}"
    with suppress(RuntimeError):  # There may be no directory to write to.
        return numba.njit(entry, nogil=True, cache=True, **_OPTIONS)
    return numba.njit(entry, nogil=True, **_OPTIONS)


_register()
_EXPLORE = _entry_point()


def is_cached() -> bool:
    if numba.config.DISABLE_JIT or _EXPLORE.stats.cache_path is None:
        return False
    return any(Path(_EXPLORE.stats.cache_path).glob(f"*{_EXPLORE.__qualname__}*"))


def compile_for(arguments: tuple[Any, ...]) -> Any:
    """`tree.explore` in machine code, which does not check that it gets arguments of these types."""
    if numba.config.DISABLE_JIT:
        return _EXPLORE
    signature = tuple(map(numba.typeof, arguments))
    try:
        _EXPLORE.compile(signature)
    except OSError:
        if signature not in _EXPLORE.overloads:  # Otherwise it is only that the disk had no room for it.
            raise
    return _EXPLORE.overloads[signature].entry_point

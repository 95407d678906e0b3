"""Numba compilation and on-disk caching of kernels."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

_JIT_OPTIONS: dict[str, Any] = {
    "nogil": True,  # so that grid tasks can run on threads
    "error_model": "numpy",
    # These flags allow vectorized sums, and preserve the semantics of infinity and NaN.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,  # never used, and it increases the compile time
}

_kernel_files: dict[str, str] = {}  # each kernel's name -> its source file


class _FaultTolerantCache(FunctionCache):
    """Numba's cache, except that a corrupt file or a full disk only causes a recompilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the cached machine code for `sig`, or None if it is absent or corrupt."""
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a corrupt file can raise any exception
            with suppress(OSError):
                self.flush()  # otherwise a corrupt index makes every later save fail
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        """Cache the machine code for `sig`, and ignore any failure."""
        with suppress(Exception):
            super().save_overload(sig, data)

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        """Return Numba's cache key, extended by the modification times of the callees' files."""
        # Numba checks the modification time of a kernel's source file, but not of its callees'.
        callee_files = filter(None, map(_kernel_files.get, self._py_func.__code__.co_names))
        return *super()._index_key(sig, codegen), *map(os.path.getmtime, callee_files)


def compile_kernel(function: Function) -> Function:
    """JIT-compile `function` on its first call, and cache the machine code on disk.

    The returned kernel releases the GIL, may reorder floating-point operations, and does not raise
    on division by zero. It is not cached if no cache directory is writable.
    """
    _kernel_files[function.__name__] = function.__code__.co_filename
    compiled = numba.njit(**_JIT_OPTIONS)(function)
    with suppress(RuntimeError):  # no cache directory is writable
        compiled._cache = _FaultTolerantCache(function)
    return cast(Function, compiled)

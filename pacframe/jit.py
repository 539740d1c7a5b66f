"""Numba decorators that keep a kernel's type annotations and cache its machine code."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

__all__ = ["borrowing", "compiling_seconds", "inlined", "kernel"]

Function = TypeVar("Function", bound=Callable[..., Any])


def _ignoring_os_errors(save: Callable[..., None]) -> Callable[..., None]:
    def attempt(*arguments: Any) -> None:
        with suppress(OSError):
            save(*arguments)

    return attempt


def _compiled(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(cache=True, error_model="numpy", **options)(function)
    if not hasattr(dispatcher, "get_call_template"):  # NUMBA_DISABLE_JIT
        return function
    for_types = dispatcher.get_call_template

    def for_plain_integers(arguments: Sequence[Any], keywords: Any) -> Any:
        """Numba would compile a callee again for each constant and each width of integer that it is given."""
        signed = (isinstance(each, numba.types.Integer) and each.signed for each in arguments)
        plain = [
            numba.int64 if is_signed else each for each, is_signed in zip(arguments, signed, strict=True)
        ]
        return for_types(plain, keywords)

    dispatcher.get_call_template = for_plain_integers
    # On a full disk the code just compiled still runs; it is only not kept.
    dispatcher._cache.save_overload = _ignoring_os_errors(dispatcher._cache.save_overload)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    return _compiled(function, nogil=True)


def inlined(function: Function) -> Function:
    """For a small helper in a hot loop, where a call would cost more than the work.

    It is `borrowing` too, so it must neither make nor return an array, not even a slice.
    """
    return _compiled(function, forceinline=True, _nrt=False)


def borrowing(function: Function) -> Function:
    """For a kernel that neither makes nor returns an array, and so need not count references."""
    return _compiled(function, _nrt=False)


class _Compilations(event.TimingListener):  # type: ignore[misc]
    announced = False

    def on_start(self, started: object) -> None:
        if not self.announced:
            self.announced = True
            logging.getLogger("pacframe").info("Compiling kernels, which takes up to half a minute, once.")
        super().on_start(started)


_compilations = _Compilations()
event.register("numba:compile", _compilations)


def compiling_seconds() -> float:
    """The time that this process has spent compiling, which no budget should be charged for."""
    return float(_compilations.duration) if _compilations.done else 0.0

"""Numba decorators that keep a kernel's type annotations and cache its machine code."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

__all__ = ["inlined", "kernel"]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """For a small helper in a hot loop, where passing arrays would cost more than the work."""
    return cast(Function, numba.njit(cache=True, error_model="numpy", forceinline=True)(function))


class _CompilationNotice(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            self.announced = True
            logging.getLogger("pacframe").info("Compiling kernels; later runs reuse them.")

    def on_end(self, _: object) -> None:
        """Nothing to say: the run goes on."""


event.register("numba:compile", _CompilationNotice())

"""Where tasks run: in processes of this machine, or on a Dask cluster."""

from __future__ import annotations

import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from typing import Any, Protocol, TypeVar

from pacframe.errors import InputError

Answer = TypeVar("Answer")

_CONNECT_SECONDS = 10
_PARENT_CHECK_SECONDS = 0.5
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Pool(Protocol):
    @property
    def size(self) -> int:
        """How many tasks may be under way at once."""

    def submit(self, task: Callable[..., Answer], *arguments: Any) -> Future[Answer]: ...

    def close(self) -> None:
        """Gives up the tasks that are under way."""


def open_pool(workers: int | None, scheduler: str | None) -> Pool:
    """Without `workers`, as many as the machine has cores or the cluster has threads."""
    return _Processes(workers) if scheduler is None else _Cluster(scheduler, workers)


class _Processes:
    """An executor for each process, since a process that dies fails every task of its executor."""

    def __init__(self, workers: int | None) -> None:
        from joblib import cpu_count

        self.size: int = workers or cpu_count()
        # Each process gets its share of the cores, unless the user has said otherwise.
        threads = str(max(1, cpu_count() // self.size))
        self._variables = {name: os.environ.get(name, threads) for name in _THREAD_VARIABLES}
        self._latest: dict[Any, Future[Any]] = {}

    def _new_executor(self) -> Any:
        from joblib.externals.loky import ProcessPoolExecutor

        arguments = os.getpid(), logging.getLogger("pacframe").getEffectiveLevel()
        return ProcessPoolExecutor(1, initializer=_serve_parent, initargs=arguments, env=self._variables)

    def submit(self, task: Callable[..., Answer], *arguments: Any) -> Future[Answer]:
        idle = [executor for executor, future in self._latest.items() if future.done()]
        executor = idle[0] if idle else self._new_executor()
        try:
            self._latest[executor] = executor.submit(task, *arguments)
        except BrokenExecutor:
            if not idle:
                raise
            del self._latest[executor]
            return self.submit(task, *arguments)
        return self._latest[executor]

    def close(self) -> None:
        for executor, future in self._latest.items():
            busy = not future.done()  # an idle one exits by itself, and so closes the user's files
            executor.shutdown(wait=busy, kill_workers=busy)
        self._latest = {}


def _serve_parent(parent: int, level: int) -> None:
    """Leaves Ctrl-C to the parent, and ends with it even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_PARENT_CHECK_SECONDS)
        os._exit(1)

    logging.basicConfig(format="%(message)s")
    logging.getLogger("pacframe").setLevel(level)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere a process keeps its dead parent's number
        threading.Thread(target=watch, daemon=True).start()


class _Cluster:
    """Dask itself gives a lost worker's task to another."""

    def __init__(self, address: str, workers: int | None) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("A scheduler needs Dask: pip install 'pacframe[dask]'.") from None
        if not (isinstance(address, str) and address):
            raise InputError(f"scheduler must be an address, such as tcp://HOST:8786, not {address!r}.")
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
        self._executor, self._workers = self._client.get_executor(pure=False), workers
        if not self._client.nthreads():
            logging.getLogger("pacframe").warning("Waiting for a worker: start `dask worker %s`.", address)

    @property
    def size(self) -> int:
        return self._workers or max(1, sum(self._client.nthreads().values()))

    def submit(self, task: Callable[..., Answer], *arguments: Any) -> Future[Answer]:
        future: Future[Answer] = self._executor.submit(task, *arguments)
        return future

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()

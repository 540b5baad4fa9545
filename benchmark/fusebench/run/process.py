"""A process that runs calls for this one. This module imports nothing heavy."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from fusebench.errors import RunError
from fusebench.run.startup import serve

T = TypeVar("T")


class Process:
    """It is started when first needed, and again after it dies. It ends with this process."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = dict(environment or {})
        self._talker = ThreadPoolExecutor(1)
        self._changing = threading.Lock()
        self._closed = False
        self._child: Any = None
        self._pipe: Connection | None = None

    def fork(self, first: Callable[[], object] | None = None) -> None:
        """Start it now, as a copy of this process, which spares it what this one has imported.

        That is safe only on Linux, in a process that has so far run no thread, OpenMP or CUDA.
        It begins by calling `first`, of whose faults it says nothing.
        """
        self._start(multiprocessing.get_context("fork").Process, first)

    def call(self, function: Callable[[], T]) -> Future[T]:
        """Calls run in turn. The future raises what `function` did, or what its death caused."""
        return self._talker.submit(self._ask, function)

    def close(self) -> None:
        """Stop it at once, also in the middle of a call."""
        self._closed = True
        self._kill()
        self._talker.shutdown(wait=False, cancel_futures=True)

    def _ask(self, function: Callable[[], Any]) -> Any:
        call = pickle.dumps(function, pickle.HIGHEST_PROTOCOL)
        try:
            pipe = self._pipe or self._spawn()
            pipe.send_bytes(call)
            answer = pipe.recv_bytes()
        except BaseException:  # it died, or this side ran out of memory in mid-message
            self._kill()
            self._pipe = None
            raise
        value, error = pickle.loads(answer)
        if error:
            raise error
        return value

    def _spawn(self) -> Connection:
        # Unlike multiprocessing's own spawn, loky's does not run the user's script again.
        from joblib.externals.loky.backend import get_context

        return self._start(partial(get_context("loky").Process, env=self._environment))

    def _start(
        self, kind: Callable[..., Any], first: Callable[[], object] | None = None
    ) -> Connection:
        with self._changing:
            if self._closed:
                raise RunError("The run was stopped.")
            ours, theirs = multiprocessing.Pipe()
            child = kind(target=serve, args=(os.getpid(), theirs, self._environment, first))
            child.start()
            theirs.close()
            self._child, self._pipe = child, ours
            return ours

    def _kill(self) -> None:
        with self._changing:
            if self._child and self._child.is_alive():
                os.kill(self._child.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
                self._child.join()

"""The first steps of a process that fusebench owns. This module imports nothing heavy."""

import atexit
import ctypes
import gc
import os
import pickle
import platform
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
"""From glibc's malloc.h."""


def collect_garbage_rarely() -> None:
    """Importing the libraries makes a million objects that never die. At its usual pace the
    collector spends a second scanning them, and another at exit."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def take_over_process() -> bool:
    """Keep the libraries to one thread. Returns whether workers may be forked from this process.

    A child of a process that has run threads, OpenMP or CUDA can hang, so they may only if no
    library has been loaded yet.
    """
    if "numpy" in sys.modules or threading.active_count() > 1:
        return False
    os.environ.update(ONE_THREAD)
    # Else the thread that feeds the workers waits 5 ms for its turn, each time that it wakes.
    sys.setswitchinterval(0.0005)
    return sys.platform == "linux"


def serve(
    driver: int, pipe: Connection, environment: dict[str, str], first: Callable[[], object] | None
) -> None:
    """The far side of a `Process`: it answers each pickled call with its value or exception."""
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver stops this process itself
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_follow, args=[driver], daemon=True).start()
    collect_garbage_rarely()
    if platform.libc_ver()[0] == "glibc":
        # Left to itself, it keeps freed arrays of up to 32 MB, which add up in a wide study.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 2**21)
        libc.mallopt(M_TRIM_THRESHOLD, 2**23)
    if first:
        with suppress(Exception):
            first()
    try:
        while True:
            pipe.send_bytes(_answer(pipe.recv_bytes()))
    finally:  # the driver has gone, or there is no memory left to talk to it
        os._exit(1)


def _answer(call: bytes) -> bytes:
    import cloudpickle

    try:
        return cloudpickle.dumps((pickle.loads(call)(), None))
    except Exception as error:
        return cloudpickle.dumps((None, error))


def _follow(driver: int) -> None:
    """End this process when the driver's does, even in the middle of a long task."""
    while os.getppid() == driver:
        time.sleep(0.2)
    os._exit(1)

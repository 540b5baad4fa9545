"""The first steps of a process that fusebench owns. This module imports nothing heavy."""

import atexit
import gc
import os
import pickle
import signal
import threading
import time


def collect_garbage_rarely() -> None:
    """Importing the libraries makes a million objects that never die. At its usual pace the
    collector spends a second scanning them, and another at exit."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def start_worker(driver: int, settle_in: bytes) -> None:
    """`settle_in` is a pickled call, opened last since that imports the libraries."""
    from joblib.externals.loky import process_executor

    def follow_driver() -> None:
        while os.getppid() == driver:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver stops its workers itself
    threading.Thread(target=follow_driver, daemon=True).start()
    # loky takes 300 MB of growth for a leak and restarts the worker, but here it is a fold's data.
    process_executor._MEMORY_LEAK_CHECK_DELAY = float("inf")
    collect_garbage_rarely()
    pickle.loads(settle_in)()
    gc.freeze()

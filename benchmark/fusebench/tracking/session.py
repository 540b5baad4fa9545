"""Tracking that cannot cost a run its results: it opens aside, and its faults wait for the end."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import TracebackType
from typing import TYPE_CHECKING, Self

from fusebench.errors import RunError
from fusebench.study.schema import Study

if TYPE_CHECKING:
    from fusebench.tracking.client import Tracker


class Session:
    def __init__(self, study: Study, targets: list[str]) -> None:
        def start() -> Tracker:
            from fusebench.tracking.client import Tracker

            return Tracker(study.name, targets, study.simulated)

        self._start = start
        self.fault: Exception | None = None

    def __enter__(self) -> Self:
        # Importing MLflow and creating its database take seconds, which the workers can use.
        self._thread = ThreadPoolExecutor(1)
        self._tracker = self._thread.submit(self._start)
        return self

    def write(self, log: Callable[[Tracker], None]) -> None:
        try:
            if self._tracker.exception():  # the server may be back by now
                self._tracker = self._thread.submit(self._start)
            log(self._tracker.result())
        except Exception as error:
            self.fault = error

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        with suppress(Exception):  # the next run closes what this one cannot
            self._tracker.result().close("KILLED" if kind is KeyboardInterrupt else "FAILED")
        self._thread.shutdown()
        if self.fault and not error:
            where = re.sub(r"//[^/]*@", "//", os.environ.get("MLFLOW_TRACKING_URI") or "mlruns")
            cause = re.sub(r"//[^/\s]*@", "//", str(self.fault).partition("\n")[0][:200])
            raise RunError(
                f"The results could not be logged to {where}: {cause}\n"
                "Nothing is lost: run the study again to log them without refitting."
            ) from self.fault

"""The resume store: finished work under the working directory, by key. Only the driver writes."""

from __future__ import annotations

import os
import pickle
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from filelock import FileLock, Timeout

FOLDER = ".fusebench"


class Store:
    def __init__(self, root: Path | None = None, fresh: bool = False) -> None:
        """With `fresh` it serves nothing, and what is computed replaces what was there."""
        self.root, self.fresh = (root or Path(FOLDER)).absolute(), fresh

    def _path(self, key: str) -> Path:
        return self.root / "results" / key[:2] / key

    def get(self, key: str) -> Any:
        """The value, or `None` where it is missing or damaged."""
        if self.fresh or not self._path(key).is_file():
            return None
        data = memoryview(self._path(key).read_bytes())
        return pickle.loads(data[4:]) if data[:4] == _checksum(key, data[4:]) else None

    def put(self, key: str, value: Any) -> None:
        """Atomic: a reader finds all of it or none."""
        path, data = self._path(key), pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        try:
            partial.write_bytes(_checksum(key, data) + data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder for one run's passing files. Those of runs that were killed are swept first."""
        parent = self.root / "scratch"
        parent.mkdir(parents=True, exist_ok=True)
        (self.root / ".gitignore").write_text("*\n")
        with FileLock(self.root / "scratch.lock"):
            for old in parent.glob("*/"):
                try:
                    FileLock(old / "lock").acquire(blocking=False).lock.release()
                except Timeout:  # its run is alive
                    continue
                shutil.rmtree(old, ignore_errors=True)
            folder = Path(mkdtemp(dir=parent))
            lock = FileLock(folder / "lock")
            lock.acquire()
        try:
            yield folder
        finally:
            lock.release()
            shutil.rmtree(folder, ignore_errors=True)

    def size(self) -> tuple[int, int]:
        """Entries and bytes."""
        sizes = [path.stat().st_size for path in self.root.glob("results/*/*")]
        return len(sizes), sum(sizes)

    def clear(self) -> None:
        shutil.rmtree(self.root / "results", ignore_errors=True)


def _checksum(key: str, data: bytes | memoryview) -> bytes:
    return zlib.crc32(data, zlib.crc32(key.encode())).to_bytes(4)

"""How much memory there is to be had: the machine's, as far as SLURM, Docker or `ulimit` allow."""

import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
"""For cgroups v2 and v1, by their controller: the limit, the use, and memory.stat's prefix."""


def free_to_share(root: Path = Path("/")) -> int:
    """The bytes that this process and its workers may still take between them."""
    return max(min([psutil.virtual_memory().available, *_free_in_cgroups(root)]), 0)


def free_to_process() -> int:
    """The bytes that this process may still take. `ulimit` holds for each process apart."""
    free = [free_to_share()]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for resource, taken in ((psutil.RLIMIT_DATA, used.data), (psutil.RLIMIT_AS, used.vms)):
            limit, _ = process.rlimit(resource)
            if limit != psutil.RLIM_INFINITY:
                free.append(limit - taken)
    return max(min(free), 0)


def _free_in_cgroups(root: Path) -> Iterator[int]:
    """For this process's cgroup and each above it: SLURM limits the job, and not its steps."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controller, path = line.split(":", 2)
        if controller not in CGROUP_FILES:
            continue
        limit_file, use_file, prefix = CGROUP_FILES[controller]
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):  # a container sees its own group as the top one
            folder = root / "sys/fs/cgroup" / controller / group
            try:
                limit = int((folder / limit_file).read_text())
            except (OSError, ValueError):  # there is none, or it is "max"
                continue
            yield limit - _in_use(folder, use_file, prefix)


def _in_use(folder: Path, use_file: str, prefix: str) -> int:
    """Less the cache of files, which the kernel gives up on demand."""
    try:
        used = int((folder / use_file).read_text())
        stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
    except OSError:
        return 0
    return used - sum(int(stat.get(f"{prefix}{k}_file", 0)) for k in ("active", "inactive"))

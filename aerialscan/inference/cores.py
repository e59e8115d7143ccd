"""How many cores this process may really use."""

import math
import os
from pathlib import Path


def usable_cores(proc: Path = Path("/proc/self/cgroup"), groups: Path = Path("/sys/fs/cgroup")) -> int:
    """The smaller of the CPU affinity and any container quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for line in _words(proc):
        own = Path(line.split(":", 2)[-1].lstrip("/"))
        for group in (own, *own.parents):
            version_1 = _words(groups / "cpu" / group / "cpu.cfs_quota_us")
            version_1 += _words(groups / "cpu" / group / "cpu.cfs_period_us")
            for quota in (_words(groups / group / "cpu.max"), version_1):
                if len(quota) == 2 and quota[0].isdigit():
                    cores = min(cores, math.ceil(int(quota[0]) / int(quota[1])))
    return max(1, cores)


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []

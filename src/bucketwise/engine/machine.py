"""How much memory and how many cores this process may use."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterator
from typing import NamedTuple


class ControlGroups(NamedTuple):
    """Where Linux lists the process's control groups, and where their folders are."""

    membership: str
    folder: str


LINUX = ControlGroups("/proc/self/cgroup", "/sys/fs/cgroup")


def usable_memory(groups: ControlGroups = LINUX) -> float:
    """The least of the machine's memory, the process's own limits and those of its control groups, in bytes."""
    limits = _system_memory_limits()
    for folder in _control_groups(groups, "memory"):
        words = _words(f"{folder}/memory.max") + _words(f"{folder}/memory.limit_in_bytes")
        limits += [int(word) for word in words if word.isdigit()]
    return min((limit for limit in limits if limit > 0), default=math.inf)


def usable_cores(groups: ControlGroups = LINUX) -> int:
    """The cores that the process may run on, or its container's CPU quota, rounded up, if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for folder in _control_groups(groups, "cpu"):
        words = _words(f"{folder}/cpu.max") or (
            _words(f"{folder}/cpu.cfs_quota_us") + _words(f"{folder}/cpu.cfs_period_us")
        )
        match words:
            case [quota, period] if quota.isdigit():  # "max" and "-1" mean no quota
                cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


if sys.platform == "win32":

    def _system_memory_limits() -> list[int]:
        import ctypes

        # MEMORYSTATUSEX as eight words: its own size, the physical memory, what is free of it, the commit limit, ...
        status = (ctypes.c_uint64 * 8)(64)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return [status[1], status[3]]

else:

    def _system_memory_limits() -> list[int]:
        import resource

        physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        return [physical, *(resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))]


def _control_groups(groups: ControlGroups, controller: str) -> Iterator[str]:
    """The folders of the process's control group and of those above it, in versions 1 and 2. Only Linux has any."""
    for line in _text(groups.membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top, names = f"{groups.folder}/{controller}" if controllers else groups.folder, group.rstrip("/").split("/")
            for depth in range(len(names)):
                yield "/".join([top, *names[1 : depth + 1]])


def _words(path: str) -> list[str]:
    return _text(path).split()


def _text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""

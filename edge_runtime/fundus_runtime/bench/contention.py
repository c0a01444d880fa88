"""Whether other programs slowed a run.

Linux says how long each thread stood ready with no core to run on (`/proc/PID/schedstat`), and how the
cores spent their time, a hypervisor's share included (`/proc/stat`). Elsewhere only the times tell.
"""

import os
import re
import time
from dataclasses import dataclass

import numpy as np

from fundus_runtime.bench.system import System

BUSY = 1.1  # a run that may have been slowed this many times is flagged
# A neighbour on the same core's other thread, or in the same cache, slows a run without making it wait. This
# much is allowed for that, when all the other cores are at work.
_NEIGHBOURS = 0.5
_FEWEST_PASSES = 5


@dataclass(frozen=True)
class Contention:
    """Shares from 0 to 1. None is what this system does not tell."""

    waiting: float | None = None  # of the time that the run was ready, spent waiting for a core
    other_load: float | None = None  # of the cores' time, taken by other programs
    unsteadiness: float | None = None  # by which the usual query was slower than the fastest tenth

    @property
    def slowdown(self) -> float:
        """How many times faster the run might have been on an idle machine."""
        waited = 1 / max(1 - (self.waiting or 0), 0.01)
        return max(waited * (1 + _NEIGHBOURS * (self.other_load or 0)), 1 + (self.unsteadiness or 0))

    def describe(self) -> str:
        clauses = (
            (self.waiting, "it waited for a core {:.0%} of the time"),
            (self.other_load, "other programs took {:.0%} of the processor"),
            (self.unsteadiness, "its usual query was {:.0%} slower than its fastest"),
        )
        return "; ".join(words.format(share) for share, words in clauses if share and share >= 0.05)


class ContentionMeter:
    """Make it when the timing starts."""

    def __init__(self, system: System | None = None) -> None:
        self._system = system or System()
        self._start = self._counters()

    def read(self, passes: np.ndarray) -> Contention:
        """`passes` holds the times: a row a pass, and a column a photograph."""
        running, waiting, busy, whole, own = self._counters() - self._start
        # Each photograph is compared with itself, since a larger file is no disturbance.
        relative = passes / np.median(passes, axis=0)
        steady = float(np.quantile(relative, 0.1)) if len(passes) >= _FEWEST_PASSES else None
        return Contention(
            round(waiting / (running + waiting), 3) if running > 0 else None,
            # The kernel counts in hundredths of a second, which a short run cannot resolve.
            round(min(max(busy - own, 0) / whole, 1), 3) if whole >= 1 else None,
            round(1 / steady - 1, 3) if steady else None,
        )

    def _counters(self) -> np.ndarray:
        """Seconds: this thread's running and waiting, its cores' work and whole time, and its process's."""
        thread = self._system.text("proc/thread-self/schedstat").split()
        running, waiting = (int(thread[0]) / 1e9, int(thread[1]) / 1e9) if len(thread) > 1 else (0, 0)
        usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
        busy = whole = 0.0
        for core, line in re.findall(r"^cpu(\d+) (.*)", self._system.text("proc/stat"), re.MULTILINE):
            if int(core) in usable:
                seconds = [int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in line.split()[:8]]
                whole += sum(seconds)
                busy += sum(seconds) - seconds[3] - seconds[4]  # less idle, and waiting for a disk
        times = os.times()  # with the tools that read the sensors
        own = time.process_time() + times.children_user + times.children_system
        return np.array([running, waiting, busy, whole, own])

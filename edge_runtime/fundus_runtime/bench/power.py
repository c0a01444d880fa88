"""Energy for each query, where a sensor gives the power.

The interfaces are the kernel's hwmon (a Jetson's INA3221), power_supply and powercap classes, a Raspberry
Pi 5's `vcgencmd pmic_read_adc`, and `nvidia-smi`.
"""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from time import perf_counter, sleep

from fundus_runtime.bench.system import System

_PERIOD = 0.5  # seconds between readings
_IDLE_READINGS = 2
# An Orin Nano or NX measures its whole input. An AGX Orin has only the three rails that it divides into.
_JETSON_RAILS = (("VDD_IN",), ("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"))

Watts = Callable[[], float | None]


@dataclass(frozen=True)
class Energy:
    """What one stream of queries drew, the idle power included."""

    joules_per_query: float
    watts: float
    covers: str  # what the sensor measures; figures that cover different things do not compare
    idle_watts: float | None = None


class PowerMeter:
    """Reads the device's widest sensor from a thread of its own, so that it sees the queries themselves."""

    def __init__(self, gpu: bool = False, system: System | None = None, period: float = _PERIOD) -> None:
        self._period = period
        self._readings: list[float] = []
        sensor = next(_sensors(system or System(), gpu), None)
        self._covers = sensor[0] if sensor else ""
        self._watts = sensor[1] if sensor else None
        self._idle = [watts for _ in range(_IDLE_READINGS if self._watts else 0) if (watts := self._later())]

    @contextmanager
    def running(self) -> Iterator[None]:
        """Take readings for as long as the block lasts."""
        done = threading.Event()

        def watch() -> None:
            while self._watts and not done.wait(self._period):
                if watts := self._watts():
                    self._readings.append(watts)

        thread = threading.Thread(target=watch)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def energy(self, seconds: float, queries: int) -> Energy | None:
        """None without a sensor, or if the run was too short for a reading."""
        if not self._readings:
            return None
        watts, idle = fmean(self._readings), round(fmean(self._idle), 3) if self._idle else None
        return Energy(round(watts * seconds / queries, 6), round(watts, 3), self._covers, idle)

    def _later(self) -> float | None:
        sleep(self._period)
        return self._watts() if self._watts else None


def _sensors(system: System, gpu: bool) -> Iterator[tuple[str, Watts]]:
    """Those that answer, the widest first. A processor's own would miss a GPU's work."""
    candidates: list[tuple[str, Watts]] = [
        ("the Jetson module", partial(_jetson, system)),
        ("the Pi's board, without USB devices or conversion losses", partial(_pi, system)),
        ("the whole computer, on its battery", partial(_battery, system)),
        ("the GPU alone", partial(_nvidia, system))
        if gpu
        else ("the processor alone", ProcessorPower(system)),
    ]
    return ((covers, watts) for covers, watts in candidates if watts() is not None)


def _jetson(system: System) -> float | None:
    rails = {}
    for label in system.find("sys/class/hwmon/hwmon*/in[123]_label"):
        channel = label.name[2]
        millivolts, milliamps = (system.text(label.with_name(f"{n}{channel}_input")) for n in ("in", "curr"))
        if millivolts.isdigit() and milliamps.isdigit():
            rails[system.text(label)] = int(millivolts) * int(milliamps) / 1e6
    return next(
        (sum(map(rails.__getitem__, names)) for names in _JETSON_RAILS if rails.keys() >= set(names)), None
    )


def _pi(system: System) -> float | None:
    answer = system.ask("vcgencmd", "pmic_read_adc")
    amps, volts = (dict(re.findall(rf"(\w+)_{unit} \w+\(\d+\)=([\d.]+){unit}", answer)) for unit in "AV")
    return sum(float(amps[rail]) * float(volts[rail]) for rail in amps.keys() & volts.keys()) or None


def _battery(system: System) -> float | None:
    batteries = (path.parent for path in system.find("sys/class/power_supply/BAT*/power_now"))
    drawn = (
        system.text(one / "power_now") for one in batteries if system.text(one / "status") == "Discharging"
    )
    return sum(int(microwatts) for microwatts in drawn if microwatts.isdigit()) / 1e6 or None


def _nvidia(system: System) -> float | None:
    answer = system.nvidia_smi("power.draw")
    return float(answer[0]) if answer and re.fullmatch(r"\d+(\.\d+)?", answer[0]) else None


class ProcessorPower:
    """The mean power of an x86's packages since the last call. Most systems let only root read it."""

    def __init__(self, system: System) -> None:
        self._system = system
        zones = system.find("sys/class/powercap/intel-rapl:*")
        self._zones = [zone for zone in zones if system.text(zone / "name").startswith("package")]
        self._last = perf_counter(), self._numbers("energy_uj")

    def __call__(self) -> float | None:
        (then, before), now, after = self._last, perf_counter(), self._numbers("energy_uj")
        ranges, self._last = self._numbers("max_energy_range_uj"), (now, after)
        if not 0 < len(before) == len(after) == len(ranges):
            return None
        # A counter starts again from zero every few minutes.
        microjoules = sum((b - a) % top for a, b, top in zip(before, after, ranges, strict=True))
        return microjoules / 1e6 / (now - then)

    def _numbers(self, name: str) -> list[int]:
        return [int(text) for zone in self._zones if (text := self._system.text(zone / name)).isdigit()]

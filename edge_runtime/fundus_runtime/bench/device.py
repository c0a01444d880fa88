"""What a measurement ran on. It records no host name, user name or serial number."""

import platform
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import metadata

from fundus_runtime.backends import BACKENDS
from fundus_runtime.bench.system import System, first_match
from fundus_runtime.screener import usable_cores

_LIBRARIES = (
    "fundus-edge", *(package for backend in BACKENDS.values() for package in backend.packages),
    "numpy", "opencv-python-headless", "opencv-python", "simplejpeg", "pillow",
)  # fmt: skip
# The instruction sets that decide which kernels a network gets, as /proc/cpuinfo spells them.
_FEATURES = (
    "sse4_1", "avx2", "avx_vnni", "avx512f", "avx512_vnni", "amx_int8",
    "neon", "asimd", "asimdhp", "asimddp", "i8mm", "sve", "sve2", "sme",
)  # fmt: skip


@dataclass(frozen=True)
class Device:
    """None is what this device does not tell."""

    board: str | None = None
    processor: str | None = None
    architecture: str | None = None
    cores: int | None = None  # that this process may use
    features: Sequence[str] = ()
    memory_mb: int | None = None
    governor: str | None = None
    gpu: str | None = None
    power_mode: str | None = None  # a Jetson's
    system: str | None = None
    libraries: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.board or self.processor or self.architecture or "unknown device"

    def facts(self) -> dict[str, str]:
        """What is known, as a person reads it."""
        processor = [self.processor, self.architecture, self.cores and f"{self.cores} cores"]
        facts = {
            "Board": self.board,
            "Processor": ", ".join(part for part in processor if part),
            "Features": " ".join(self.features),
            "Memory": self.memory_mb and f"{self.memory_mb} MB",
            "Governor": self.governor,
            "GPU": self.gpu,
            "Power mode": self.power_mode,
            "System": self.system,
            "Libraries": ", ".join(f"{name} {version}" for name, version in self.libraries.items()),
        }
        return {name: str(value) for name, value in facts.items() if value}


def describe_device(system: System | None = None) -> Device:
    system = system or System()
    cpuinfo = system.text("proc/cpuinfo")
    flags = (first_match(r"^(?:flags|Features)\s*:(.*)", cpuinfo) or "").split()
    memory = first_match(r"^MemTotal:\s*(\d+)", system.text("proc/meminfo"))
    governors = set(map(system.text, system.find("sys/devices/system/cpu/cpufreq/policy*/scaling_governor")))
    gpu = system.nvidia_smi("name", "driver_version")
    jetson = re.match(r"# R(\d+) .*?REVISION: ([\d.]+)", system.text("etc/nv_tegra_release"))
    return Device(
        board=system.text("sys/firmware/devicetree/base/model") or None,
        processor=_processor(system, cpuinfo),
        architecture=platform.machine(),
        cores=usable_cores(),
        features=[feature for feature in _FEATURES if feature in flags],
        memory_mb=round(int(memory) * 1024 / 1e6) if memory else None,
        governor=", ".join(sorted(governors)) or None,
        gpu=f"{gpu[0]}, driver {gpu[1]}" if gpu else None,
        power_mode=first_match(r"NV Power Mode:(.*)", system.ask("nvpmodel", "-q")),
        system=platform.platform() + (f", Jetson Linux {jetson[1]}.{jetson[2]}" if jetson else ""),
        libraries=library_versions(),
    )


def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _processor(system: System, cpuinfo: str) -> str | None:
    if name := first_match(r"^model name\s*:(.*)", cpuinfo):
        return name
    if platform.system() == "Darwin":
        return system.ask("sysctl", "-n", "machdep.cpu.brand_string") or None
    # 64-bit Arm kernels give only part numbers, which lscpu turns into names.
    return first_match(r"^\s*Model name:(.*)", system.ask("env", "LC_ALL=C", "lscpu"))

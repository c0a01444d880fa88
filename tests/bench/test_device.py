"""Boards are stood in for by folders and scripts that answer in the vendors' formats."""

import os
import time

import numpy as np
import pytest

from fundus_runtime.bench.contention import BUSY, Contention, ContentionMeter
from fundus_runtime.bench.device import describe_device
from fundus_runtime.bench.measure import throttling
from fundus_runtime.bench.power import PowerMeter, ProcessorPower
from fundus_runtime.bench.sensors import Sample, Sensors
from fundus_runtime.bench.system import System

POLICY = "sys/devices/system/cpu/cpufreq/policy0"


@pytest.fixture
def board(tmp_path, monkeypatch):
    """Writes files below a made-up root. Those in bin/ are the only commands."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    def write(files):
        for name, text in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"#!/bin/sh\n{text}\n" if name.startswith("bin/") else f"{text}\n")
            path.chmod(0o755)
        return System(tmp_path)

    return write


def vcgencmd(bits, hertz=1_500_345_728):
    answers = f'echo throttled={bits:#x} || echo "frequency(48)={hertz}"'
    return {"bin/vcgencmd": f'[ "$1" = get_throttled ] && {answers}'}


def test_a_pi_is_described_without_its_serial_number(board):
    device = describe_device(board({
        "sys/firmware/devicetree/base/model": "Raspberry Pi 5 Model B Rev 1.0\0",
        "proc/cpuinfo": "processor\t: 0\nFeatures\t: fp asimd aes asimdhp asimddp\nSerial\t\t: 8c2e51",
        "proc/meminfo": "MemTotal:        4000000 kB",
        f"{POLICY}/scaling_governor": "ondemand",
    }))  # fmt: skip
    assert device.name == "Raspberry Pi 5 Model B Rev 1.0"
    assert (device.features, device.governor, device.memory_mb) == (
        ["asimd", "asimdhp", "asimddp"],
        "ondemand",
        4096,
    )
    assert "8c2e51" not in repr(device)


def test_a_jetson_gives_its_release_and_power_mode(board):
    device = describe_device(board({
        "etc/nv_tegra_release": "# R36 (release), REVISION: 4.3, GCID: 1, BOARD: generic",
        "bin/nvpmodel": "echo 'NV Power Mode: 15W'; echo 0",
        "bin/nvidia-smi": "echo 'Orin (nvgpu), 540.4.0'",
    }))  # fmt: skip
    assert (device.power_mode, device.gpu) == ("15W", "Orin (nvgpu), driver 540.4.0")
    assert device.system.endswith("Jetson Linux 36.4.3")


def test_a_device_that_tells_nothing_gives_none_and_not_zero(board):
    system = board({"sys/class/thermal/thermal_zone0/temp": "", "bin/vcgencmd": "exit 255"})
    assert Sensors(True, system).read(1, 2) == Sample(1, 2, flags=[])
    assert describe_device(system).governor is None


def test_a_pi_flags_what_holds_now_or_happened_since_the_last_reading(board):
    files = {"sys/class/thermal/thermal_zone0/temp": 81_300, f"{POLICY}/scaling_cur_freq": 1_500_000}
    sensors = Sensors(system=board(files | vcgencmd(0x20000)))
    assert sensors.read().flags == []  # capped once, before the run
    board(vcgencmd(0x30000))
    assert sensors.read().flags == ["under-voltage"]
    assert sensors.read().flags == []
    board(vcgencmd(0x70005, hertz=600_117_184))
    assert sensors.read() == Sample(0, 0, 81.3, 600.1, flags=["throttled", "under-voltage"])


def test_under_voltage_is_seen_without_vcgencmd(board):
    system = board({"sys/class/hwmon/hwmon1/name": "rpi_volt", "sys/class/hwmon/hwmon1/in0_lcrit_alarm": 1})
    assert Sensors(system=system).read().flags == ["under-voltage"]


def test_a_jetson_flags_new_over_current_and_a_slowed_clock_but_not_its_fan(board):
    counter, coolers = "sys/class/hwmon/hwmon3/oc3_event_cnt", "sys/class/thermal/cooling_device"
    sensors = Sensors(True, board({
        counter: 7, "sys/class/devfreq/17000000.gpu/cur_freq": 624_750_000,
        f"{coolers}0/type": "pwm-fan", f"{coolers}0/cur_state": 2,
        f"{coolers}1/type": "cpufreq-cpu0", f"{coolers}1/cur_state": 0,
    }))  # fmt: skip
    assert sensors.read() == Sample(0, 0, gpu_clock_mhz=624.8, flags=[])
    board({counter: 8, f"{coolers}1/cur_state": 3})
    assert sensors.read().flags == ["over-current", "thermal throttling"]


def test_a_desktop_gpu_is_asked_only_when_it_runs_the_model(board):
    system = board({"bin/nvidia-smi": "echo '83, [N/A], Active, Not Active, Not Active'"})
    assert Sensors(True, system).read() == Sample(
        0, 0, gpu_temperature_c=83, flags=["GPU thermal throttling"]
    )
    assert Sensors(False, system).read().flags == []


def test_drift_is_flagged_and_large_photographs_are_not():
    steady = [Sample(second, 10, clock_mhz=1500) for second in range(1, 61)]
    passes = np.tile([10.0, 20, 90], (10, 1))
    assert throttling(steady, passes) == []
    passes[5:] *= 1.5
    hot = [
        *steady[:30],
        *(Sample(second, 15, clock_mhz=1000, flags=["throttled"]) for second in range(31, 61)),
    ]
    assert throttling(hot, passes) == ["throttled", "latency rose 50%", "clock fell 33%"]


def rail(channel, name, millivolts, milliamps):
    values = {f"in{channel}_label": name, f"in{channel}_input": millivolts, f"curr{channel}_input": milliamps}
    return {f"sys/class/hwmon/hwmon{'5V0' in name:d}/{file}": value for file, value in values.items()}


PMIC = (" VDD_CORE_A current(7)=2.5A", " VDD_CORE_V volt(15)=0.8V", "3V3_SYS_A current(1)=0.1A",
        "3V3_SYS_V volt(9)=3.3V", "EXT5V_V volt(24)=5.1V")  # fmt: skip
BATTERY = "sys/class/power_supply/BAT0"


def energy(system, gpu):
    meter = PowerMeter(gpu, system, period=0.002)
    with meter.running():
        while meter.energy(1, 1) is None:
            time.sleep(0.002)
    return meter.energy(seconds=10, queries=100)


@pytest.mark.parametrize(
    ("files", "watts", "covers"),
    [
        (rail(1, "VDD_IN", 5000, 1400) | rail(2, "VDD_SOC", 5000, 300), 7, "Jetson"),
        (
            rail(1, "VDD_GPU_SOC", 20_000, 200)
            | rail(2, "VDD_CPU_CV", 20_000, 100)
            | rail(3, "VIN_SYS_5V0", 5000, 800),
            10,
            "Jetson",
        ),
        ({"bin/vcgencmd": "; ".join(f"echo '{line}'" for line in PMIC)}, 2.33, "Pi"),
        ({f"{BATTERY}/power_now": 12_500_000, f"{BATTERY}/status": "Discharging"}, 12.5, "battery"),
        ({"bin/nvidia-smi": "echo 61.25"}, 61.25, "GPU"),
    ],
)
def test_energy_is_the_sensors_power_over_a_querys_time(board, files, watts, covers):
    found = energy(board(files), gpu=True)
    assert (found.watts, found.idle_watts, found.joules_per_query) == pytest.approx(
        (watts, watts, watts / 10)
    )
    assert covers in found.covers


def test_a_charging_battery_or_a_silent_gpu_gives_no_energy(board):
    system = board(
        {f"{BATTERY}/power_now": 9, f"{BATTERY}/status": "Charging", "bin/nvidia-smi": "echo '[N/A]'"}
    )
    meter = PowerMeter(True, system, period=0.001)
    with meter.running():
        time.sleep(0.02)
    assert meter.energy(1, 1) is None


def test_a_processors_counter_may_start_again_from_zero(board, monkeypatch):
    zone, clock = "sys/class/powercap/intel-rapl:0", iter([0, 2])
    monkeypatch.setattr("fundus_runtime.bench.power.perf_counter", lambda: next(clock))
    files = {f"{zone}/name": "package-0", f"{zone}/max_energy_range_uj": 100_000_000}
    packages = ProcessorPower(board(files | {f"{zone}/energy_uj": 90_000_000, f"{zone}:0/name": "core"}))
    board({f"{zone}/energy_uj": 20_000_000})
    assert packages() == 15


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="these counters are Linux's")
def test_waiting_and_other_programs_are_told_from_large_photographs(board):
    def counters(running, waiting, busy, idle):
        cores = "".join(f"cpu{core} {busy} 0 0 {idle} 0 0 0 0 0 0\n" for core in os.sched_getaffinity(0))
        return {"proc/thread-self/schedstat": f"{running} {waiting} 1", "proc/stat": cores}

    meter, passes = ContentionMeter(board(counters(5, 5, 0, 0))), np.tile([10.0, 20, 90], (10, 1))
    board(counters(605, 205, 500_000, 500_000))
    assert vars(meter.read(passes)) == pytest.approx({"waiting": 0.25, "other_load": 0.5, "unsteadiness": 0})
    passes[3:] *= 1.5
    assert meter.read(passes).unsteadiness == 0.5
    assert Contention().slowdown == 1 < Contention(0.01, 0.03, 0.02).slowdown < BUSY

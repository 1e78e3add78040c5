"""Wall time, CPU time and peak memory of a command, or of work done by a running process."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.env import ROOT


@dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float
    peak_bytes: int | None = None
    server_cpu: float | None = None


class ToolError(Exception):
    """A tool under test did not finish its work."""


def command(args: Sequence[str | Path]) -> tuple[Usage, str]:
    """Runs a command and returns its usage and its standard output."""
    # A child of this process would report our memory as its own peak; a child of GNU time does not.
    with tempfile.NamedTemporaryFile("r") as figures:
        start = time.perf_counter()
        done = subprocess.run(
            ["time", "-f", "%U %S %M", "-o", figures.name, *args], cwd=ROOT, capture_output=True, text=True
        )
        wall = time.perf_counter() - start
        if done.returncode:
            raise ToolError(f"exit code {done.returncode}: {(done.stderr or done.stdout)[-2000:]}")
        user, system, peak_kib = figures.read().split()
    return Usage(wall, float(user) + float(system), int(peak_kib) * 1024), done.stdout


def in_process(pid: int, work: Callable[[], object]) -> Usage:
    """Measures what a running process uses while work() lasts."""
    proc = Path(f"/proc/{pid}")

    def cpu() -> float:
        user, system = (proc / "stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    (proc / "clear_refs").write_text("5")  # resets the peak
    cpu_before, start = cpu(), time.perf_counter()
    work()
    wall = time.perf_counter() - start
    peak_kib = (proc / "status").read_text().partition("VmHWM:")[2].split()[0]
    return Usage(wall, cpu() - cpu_before, int(peak_kib) * 1024)

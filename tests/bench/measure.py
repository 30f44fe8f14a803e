"""What the benchmarks share: timing whole processes, and making long models."""

import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Timing:
    seconds: float
    peak_megabytes: float
    tail: str


def run_once(command: list[str]) -> Timing:
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit(f"exit status {process.returncode}: {' '.join(command)}")
        # A child's peak includes ours, so a long output is not read whole.
        output.seek(max(0, output.seek(0, os.SEEK_END) - 65536))
        return Timing(seconds, usage.ru_maxrss / 1000, output.read())


def run_median(command: list[str], runs: int = 5) -> Timing:
    timings = [run_once(command) for _ in range(runs)]
    return Timing(
        statistics.median(timing.seconds for timing in timings),
        max(timing.peak_megabytes for timing in timings),
        timings[0].tail,
    )


def write_chain(folder: Path, layers: int) -> Path:
    """A layer table of uneven layers, the same every time."""
    path = folder / f"chain-{layers}.csv"
    with path.open("w") as file:
        file.write("name,forward_ms,backward_ms,output_bytes,parameter_bytes\n")
        for i in range(layers):
            forward_ms = 0.01 + i * 7919 % 1009 / 1000
            sizes = f"{1000 * (1 + i * 31 % 97)},{1000 * (i * 17 % 89)}"
            file.write(f"layer{i},{forward_ms:.3f},{2 * forward_ms:.3f},{sizes}\n")
    return path

"""Measures the explorer through a pseudo-terminal of 120x40.

Usage: explorer.py STAGECUT PROFILES
"""

import fcntl
import os
import pty
import re
import select
import signal
import statistics
import struct
import sys
import tempfile
import termios
import time
from pathlib import Path

from measure import write_chain

QUIET_S = 0.02


class Explorer:
    def __init__(self, program: str, arguments: list[str], home: str) -> None:
        self.process, self.terminal = pty.fork()
        if self.process == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))
            environment = {"TERM": "xterm-256color", "LANG": "C.UTF-8", "HOME": home}
            os.execve(program, [program, *arguments], environment)
        self.frame("", wait_s=30)
        time.sleep(0.2)
        self.frame("", wait_s=0)

    def frame(self, keys: str, wait_s: float = 1) -> tuple[int, float]:
        """Sends keys. Returns the bytes that come back, and the seconds until the last."""
        began = last = time.perf_counter()
        os.write(self.terminal, keys.encode())
        size = 0
        while select.select([self.terminal], [], [], QUIET_S if size else wait_s)[0]:
            size += len(os.read(self.terminal, 1 << 16))
            last = time.perf_counter()
        return size, last - began

    def wait_for_title(self, key: str) -> float:
        """Sends a key. Returns the seconds until a frame changes the first row."""
        while select.select([self.terminal], [], [], 0)[0]:
            os.read(self.terminal, 1 << 16)
        began = time.perf_counter()
        os.write(self.terminal, key.encode())
        while not re.search(rb"\033\[1;\d+H", os.read(self.terminal, 1 << 16)):
            pass
        return time.perf_counter() - began

    def cpu_nanoseconds(self) -> int:
        return int(Path(f"/proc/{self.process}/schedstat").read_text().split()[0])

    def close(self) -> None:
        os.kill(self.process, signal.SIGKILL)
        os.waitpid(self.process, 0)
        os.close(self.terminal)


def key_to_frame_ms(explorer: Explorer) -> float:
    """The median over moves of a cut, each of which changes the prediction."""
    return 1000 * statistics.median(explorer.frame(key)[1] for key in "JK" * 50)


def measure(program: str, path: Path, home: str) -> float:
    explorer = Explorer(program, [str(path), "--gpus", "4", "-c", "move 1 -999999"], home)
    explorer.frame("g")
    before = explorer.cpu_nanoseconds()
    idle_bytes, _ = explorer.frame("", wait_s=1)
    idle_ns = explorer.cpu_nanoseconds() - before
    explorer.frame("\033[<0;5;6M")  # the cut is under the first layer
    sizes = [explorer.frame(f"\033[<32;5;{row}M")[0] for row in range(7, 27)]
    explorer.frame("\033[<0;5;26m")
    latency_ms = key_to_frame_ms(explorer)
    explorer.close()
    if not all(sizes):
        raise SystemExit("the drag did not move the cut")
    print(f"{path.stem:14}{idle_bytes:6} B{idle_ns:8} ns{max(sizes):14} B{latency_ms:12.2f} ms")
    return latency_ms


def measure_busy(program: str, config: Path, home: str) -> None:
    """Keys that come at any point of other work. Each puts or takes the mark of changes."""
    flags = "--gpu H100 --gpus 128 --tp 8 --stages 16 --schedule interleaved --chunks 7"
    arguments = [str(config), *flags.split(), "--microbatches", "512"]
    explorer = Explorer(program, [*arguments, "-c", "view explain"], home)
    seconds = []
    for i, key in enumerate("JK" * 20):
        time.sleep(0.01 * (i + 1))
        seconds.append(explorer.wait_for_title(key))
    explorer.close()
    median_ms, most_ms = 1000 * statistics.median(seconds), 1000 * max(seconds)
    print(f"{config.stem}, a cut moved under explain: {median_ms:.1f} ms, at most {most_ms:.1f} ms")


def main(program: str, profiles: str) -> None:
    print(f"{'model':14}{'in 1 s of idling':>19}{'drag step, most':>16}{'key to frame':>15}")
    with tempfile.TemporaryDirectory() as home:
        nasnet = Path(profiles) / "nasnetalarge.txt"
        if nasnet.exists():
            measure(program, nasnet, home)
        config = Path(profiles).parent / "configs" / "llama-3.1-405b.json"
        if config.exists():
            measure_busy(program, config, home)
        short, long = (measure(program, write_chain(Path(home), n), home) for n in (100, 10_000))
    print(f"  a hundred times the layers take {long / short:.1f} times as long")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Sets this build's time and memory beside another's, in turns.

Usage: baseline.py STAGECUT BASELINE PROFILES
"""

import statistics
import sys
import tempfile
from pathlib import Path

from explorer import Explorer
from measure import run_median, run_once, write_chain
from optimizer import CASES, COMMON, STRAIGHT

RUNS = 7
CONFIG = "--gpu H100 --gpus 64 --tp 4 --global-batch 256"
SEARCHES = [
    ("llama-3.1-405b.json", "--gpus 8192 --seq-len 8192 --global-batch 2048"),
    ("deepseek-v3.json", "--gpus 1024 --seq-len 4096 --global-batch 4096"),
]


def report(name: str, ms: list[float], megabytes: list[float], note: str) -> None:
    print(
        f"{name:20}{ms[0]:8.2f} ms {ms[0] / ms[1]:5.2f}x"
        f"{megabytes[0]:7.0f} MB {megabytes[0] / megabytes[1]:5.2f}x  {note}",
        flush=True,
    )


def compare_optimizing(programs: list[str], file: str, flags: str) -> None:
    """The least of the runs, which other work on the machine disturbs least."""
    arguments = [file, *f"{COMMON} {flags}".split()]
    turns = [[run_once([program, *arguments]) for program in programs] for _ in range(RUNS)]
    sides = list(zip(*turns))
    ms = [1000 * min(run.seconds for run in side) for side in sides]
    report(Path(file).stem, ms, [max(run.peak_megabytes for run in side) for side in sides], flags)


def compare_searching(programs: list[str], file: str, flags: str) -> None:
    arguments = [file, *f"--gpu H100 --target megatron --search --json {flags}".split()]
    runs = [run_median([program, *arguments]) for program in programs]
    ms = [1000 * run.seconds for run in runs]
    report(Path(file).stem, ms, [run.peak_megabytes for run in runs], flags)


def peak_megabytes(explorer: Explorer) -> float:
    status = Path(f"/proc/{explorer.process}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1000


def compare_keys(programs: list[str], file: str, flags: str, home: str) -> None:
    explorers = [Explorer(program, [file, *flags.split()], home) for program in programs]
    turns = [[explorer.frame(key)[1] for explorer in explorers] for key in "JK" * 50]
    ms = [1000 * statistics.median(side) for side in zip(*turns)]
    report(Path(file).stem, ms, [peak_megabytes(explorer) for explorer in explorers], flags)
    for explorer in explorers:
        explorer.close()


def main(program: str, baseline: str, profiles: str) -> None:
    programs = [program, baseline]
    with tempfile.TemporaryDirectory() as folder:
        short, long = (str(write_chain(Path(folder), layers)) for layers in (10_000, 100_000))
        cases = [(f"{profiles}/{model}.txt", flags) for model, flags in CASES]
        cases += [(short, f"{STRAIGHT} 64"), (long, f"{STRAIGHT} 64"), (long, "--gpus 4096")]
        print("optimizing, and its ratio to the baseline")
        for file, flags in cases:
            if Path(file).exists():
                compare_optimizing(programs, file, flags)
        compare_optimizing(programs, "example:llama3-70b", CONFIG)
        print("searching")
        for model, flags in SEARCHES:
            config = Path(profiles).parent / "configs" / model
            if config.exists():
                compare_searching(programs, str(config), flags)
        print("key to frame")
        for file in (f"{profiles}/nasnetalarge.txt", short, long):
            if Path(file).exists():
                compare_keys(programs, file, "--gpus 4", folder)
        compare_keys(programs, "example:llama3-70b", f"{CONFIG} --stages 8", folder)


if __name__ == "__main__":
    main(*sys.argv[1:])

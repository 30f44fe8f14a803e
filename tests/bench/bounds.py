"""How far above their proven bounds the plans are, under the synchronous schedules.

Usage: bounds.py STAGECUT CORPUS

Each figure is the step divided by its bound, in the default time limit. Files that are not in
CORPUS are left out.
"""

import json
import subprocess
import sys
from pathlib import Path

SCHEDULES = ["gpipe", "1f1b", "interleaved", "zbv"]
GRAPHS = ["pipedream/*.txt", "torchviz/*.dot", "pasted/*", "pytorch/*.dot", "traces/*"]
AMPLE = "--memory 1000000GB"
JOB = "--gpu H100 --stages 16 --zero 1"
LLAMA = f"{JOB} --gpus 1024 --tp 8 --seq-len 8192 --global-batch 512"
DEEPSEEK = f"{JOB} --gpus 1024 --ep 64 --seq-len 4096 --global-batch 4096"
LARGE = [("llama-3.1-405b", LLAMA), ("deepseek-v3", DEEPSEEK)]


def gap(program: str, path: Path, flags: str) -> str:
    command = [program, str(path), *flags.split(), "--optimize", "--json"]
    done = subprocess.run(command, capture_output=True, check=False, stdin=subprocess.DEVNULL)
    if done.returncode:
        return "no fit" if done.returncode == 3 else "-"
    answer = json.loads(done.stdout)
    if answer["optimizer"]["proven"]:
        return "proven"
    return f"{answer['prediction']['step_ms'] / answer['optimizer']['lower_bound_ms']:.3f}"


def print_row(name: str, cells: list[str]) -> None:
    print(f"{name:36.35}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def print_gaps(program: str, path: Path, flags: str) -> None:
    if path.exists():
        print_row(path.name, [gap(program, path, f"{flags} --schedule {s}") for s in SCHEDULES])


def main(program: str, corpus: str) -> None:
    print_row("graphs on 8 ranks", SCHEDULES)
    for pattern in GRAPHS:
        for path in sorted(Path(corpus).glob(pattern)):
            print_gaps(program, path, f"--gpus 8 --stages 8 {AMPLE}")
    for target in ("", "--target megatron"):
        for memory in (AMPLE, "--recompute auto"):
            print(f"16 ranks, {memory} {target}")
            for name, flags in LARGE:
                path = Path(corpus) / "configs" / f"{name}.json"
                print_gaps(program, path, f"{flags} {memory} {target}")
    print("configs on 8 ranks, --target megatron")
    for path in sorted(Path(corpus).glob("configs/*.json")):
        print_gaps(program, path, f"--gpu H100 --gpus 8 --stages 8 {AMPLE} --target megatron")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Time stagecut and Python's json.load on one large trace: large_trace.py STAGECUT [MEGABYTES].

The trace is made up, in torch.profiler's layout: training steps of a stack of linear layers on a
GPU. Times are CPU seconds, the least of three runs; memory is the peak resident size.
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

LAYERS = 200
RUNS = 3
DIMS = [[8, 2048, 4096], [4096, 4096], [4096]]


def event(category: str, name: str, thread: int, start: float, us: float, **args: object) -> str:
    fields = json.dumps({key.replace("_", " "): value for key, value in args.items()})
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", "pid": 7, "tid": {thread},\n'
        f'    "ts": {start:.3f}, "dur": {us:.3f},\n    "args": {fields}\n  }},\n'
    )


def call(names: list[str], thread: int, start: float, sequence: int, launch: int) -> Iterator[str]:
    """Ops within one another, and the kernel that the innermost launches."""
    for depth, name in enumerate(names):
        yield event(
            "cpu_op",
            name,
            thread,
            start + depth,
            40.125 - 2 * depth,
            External_id=launch,
            Sequence_number=sequence,
            Input_type=["c10::BFloat16"] * 3,
            Input_Dims=DIMS,
        )
    yield event("cuda_runtime", "cudaLaunchKernel", thread, start + 9, 5.5, correlation=launch)
    yield event("kernel", "gemm_bf16_128x128", 0, start + 20, 30.25, device=0, correlation=launch)


def step(number: int) -> Iterator[str]:
    start, first = 4e12 + number * 200 * LAYERS, number * LAYERS
    yield event("user_annotation", f"ProfilerStep#{number}", 1, start - 1, 150 * LAYERS)
    node = "AddmmBackward0"
    backward = [f"autograd::engine::evaluate_function: {node}", node, "aten::mm"]
    for i in range(LAYERS):
        yield from call(["aten::linear", "aten::addmm"], 1, start + 50 * i, first + i, first + i)
        yield from call(backward, 2, start + 50 * (2 * LAYERS - i), first + i, 10**9 + first + i)


def write_trace(path: Path, size: float) -> None:
    with path.open("w") as file:
        written, number = file.write('{\n  "traceEvents": [\n'), 0
        while written < size:
            written += file.write("".join(step(number)))
            number += 1
        file.write('  {"ph": "i", "name": "Record Window End"}\n  ]\n}\n')


def measure(label: str, command: list[str]) -> None:
    usages = []
    for _ in range(RUNS):
        quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
        _, status, usage = os.wait4(os.posix_spawn(command[0], command, {}, file_actions=quiet), 0)
        if os.waitstatus_to_exitcode(status) not in (0, 3):  # 3: the plan does not fit
            sys.exit(f"{label} failed")
        usages.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6))
    print(f"{label:10} {min(usages)[0]:6.2f} s {min(usages)[1]:6.0f} MB")


def main() -> None:
    megabytes = float(sys.argv[2]) if len(sys.argv) > 2 else 500
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        write_trace(path, megabytes * 1e6)
        print(f"a trace of {path.stat().st_size / 1e6:.0f} MB")
        measure("stagecut", [sys.argv[1], "--json", str(path)])
        load = "import json, sys; json.load(open(sys.argv[1]))"
        measure("json.load", [sys.executable, "-c", load, str(path)])


if __name__ == "__main__":
    main()

"""Time stagecut on one large log: large_log.py STAGECUT [MEGABYTES].

The log is made up, in Megatron's form: its arguments, then steps with colour codes and rank
prefixes amid other chatter. Times are CPU seconds; memory is the peak resident size. A log of a
hundredth of the size is read too, to show that memory does not grow.
"""

import sys
import tempfile
from pathlib import Path

from large_trace import measure

ARGUMENTS = {
    "num_layers": 32,
    "hidden_size": 4096,
    "num_attention_heads": 32,
    "seq_length": 2048,
    "padded_vocab_size": 50304,
    "tensor_model_parallel_size": 2,
    "pipeline_model_parallel_size": 4,
    "micro_batch_size": 1,
    "global_batch_size": 64,
    "bf16": True,
    "world_size": 8,
}


def step(number: int) -> str:
    rank = number % 8
    return (
        f"7:  [2026-01-01 00:00:00] iteration {number:8}/ 9000000 | consumed samples: {number} | "
        f"elapsed time per iteration (ms): {2000 + number * 7919 % 101}.0 | lm loss: 2.5E+00 |\n"
        f"{rank}: [Rank {rank}] (after {number} iterations) memory (MB) | allocated: 20000.0 | "
        "max allocated: 30000.0 | reserved: 32000.0 | max reserved: 32000.0\n"
        f"{rank}: \x1b[33mnode-0:1:1 [{rank}] NCCL INFO Channel 00: 1[1] -> 2[2] via P2P\x1b[0m\n"
    )


def write_log(path: Path, size: float) -> None:
    with path.open("w") as file:
        written, number = file.write("0: ------------ arguments ------------\n"), 1
        for name, value in ARGUMENTS.items():
            file.write(f"0:   {name} {'.' * (48 - len(name))} {value}\n")
        while written < size:
            written += file.write(step(number))
            number += 1


def main() -> None:
    megabytes = float(sys.argv[2]) if len(sys.argv) > 2 else 1000
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.log")
        for size in (megabytes / 100, megabytes):
            write_log(path, size * 1e6)
            measure(f"{size:.0f} MB", [sys.argv[1], "--json", str(path)])


if __name__ == "__main__":
    main()

"""Times the optimizer as a whole process, and a peer's beside it.

Usage: optimizer.py STAGECUT PROFILES [PEER]

PROFILES is a folder of PipeDream's graph.txt files, each named MODEL.txt; cases whose file is not
there are left out. PEER is a shell command in which {file}, {gpus} and {bandwidth} stand for a
profile, the GPUs, and the bytes per second of both directions together. Either may be empty.
"""

import json
import shlex
import sys
import tempfile
from pathlib import Path

from measure import run_median, run_once, write_chain

COMMON = "--optimize --json --memory 1000000GB"
AS_PIPEDREAM = "--gpus 16 --bandwidth 0.625GB/s --compression inf"
STRAIGHT = "--straight --bandwidth 12.5GB/s --schedule pipedream --gpus"
CASES = [
    ("resnet50", AS_PIPEDREAM),
    ("resnet101", AS_PIPEDREAM),
    ("densenet121", AS_PIPEDREAM),
    ("resnet50", "--hardware pipedream-4x4"),
    ("inception_v3", f"{STRAIGHT} 8"),
    ("inception_v3", "--schedule pipedream --gpus 16"),
    ("inception_v3", "--bandwidth 1.25GB/s --gpus 16"),
    ("gnmt_large", f"{STRAIGHT} 8"),
    ("nasnetalarge", f"{STRAIGHT} 8"),
    ("nasnetalarge", f"{STRAIGHT} 16"),
    ("resnet101", "--gpus 4096 --bandwidth 12.5GB/s"),
    ("resnet101", "--gpus 4096"),
    ("nasnetalarge", "--gpus 4096 --schedule 1f1b"),
]


def time_case(program: str, path: Path, flags: str) -> float:
    timing = run_median([program, str(path), *f"{COMMON} {flags}".split()])
    answer = json.loads("{" + timing.tail[timing.tail.rindex('"prediction"') :])
    cost_ms = answer["prediction"]["step_ms"] or answer["prediction"]["period_ms"]
    share = answer["optimizer"]["lower_bound_ms"] / cost_ms
    quality = "proven" if answer["optimizer"]["proven"] else f"bound {share:.4f}"
    print(
        f"{path.stem:14}{timing.seconds * 1000:8.1f} ms {timing.peak_megabytes:5.0f} MB"
        f"{cost_ms:11.3f} ms {quality:13}{flags}",
        flush=True,
    )
    return timing.seconds


def time_peer(peer: str, path: Path, own_seconds: float) -> None:
    command = peer.format(file=shlex.quote(str(path.resolve())), gpus=16, bandwidth=1_250_000_000)
    seconds = run_once(["sh", "-c", command]).seconds
    print(f"{'  peer':14}{seconds * 1000:8.0f} ms, {seconds / own_seconds:.0f} times as long")


def main(program: str, profiles: str, peer: str = "") -> None:
    print(f"{'model':14}{'median of 5':>11} {'peak':>8}{'result':>14}")
    for model, flags in CASES:
        path = Path(profiles) / f"{model}.txt"
        if path.exists():
            seconds = time_case(program, path, flags)
            if peer and flags == AS_PIPEDREAM:
                time_peer(peer, path, seconds)
    with tempfile.TemporaryDirectory() as folder:
        short, long = (write_chain(Path(folder), layers) for layers in (10_000, 100_000))
        for flags in (f"{STRAIGHT} 64", "--straight --gpus 64"):
            ratio = time_case(program, long, flags) / time_case(program, short, flags)
            print(f"  ten times the layers take {ratio:.1f} times as long")
        time_case(program, long, "--gpus 4096 --schedule pipedream")
        time_case(program, long, "--gpus 4096")


if __name__ == "__main__":
    main(*sys.argv[1:])

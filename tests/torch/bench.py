"""How well a capture and a prediction match real steps.

What is compared is measured in turns, many times over, so that a change in the machine's pace
meets both sides alike. Other work only ever adds time, so each figure is a lower quartile.
"""

import json
import os
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

import torch
import torch.distributed as dist
from torch import nn

import models
from pipeline import RANKS, on_each_rank, plan_of
from program import stagecut
from stagecut_capture import Pipeline, capture

SECONDS_PER_MODEL = 12
SECONDS_OF_PIPELINES = 50
ROWS, MICROBATCHES = 256, 8
EVEN_CUT = 6
CUTS = (1, 3, 4, EVEN_CUT, 10)  # not 2, which is predicted within 1% of 4 and so cannot be ranked


def typical(times):
    return quantiles(times, method="inclusive")[0]


def noise(times):
    """A remark for a row whose repeats disagree."""
    low, _, high = quantiles(times, method="inclusive")
    return f"  (noisy: quartiles {high / low - 1:.0%} apart)" if high > 1.05 * low else ""


def time_ms(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - start)


def plain_step_ms(model, *example):
    model.zero_grad()
    return time_ms(lambda: models.plain_loss(model, *example).backward())


def compare_sums():
    print(f"{'model':<10} {'layers':>6} {'their sum':>12} {'plain step':>12} {'error':>7}")
    for name, build in models.NAMED.items():
        model, args, kwargs, loss = build()
        sums, steps, end = [], [], time.monotonic() + SECONDS_PER_MODEL
        while len(sums) < 3 or time.monotonic() < end:
            layers = capture(model, args, kwargs=kwargs, loss=loss, repeats=3)["layers"]
            sums.append(sum(layer["forward_ms"] + layer["backward_ms"] for layer in layers))
            steps.append(median(plain_step_ms(model, args, kwargs, loss) for _ in range(3)))
        print(
            f"{name:<10} {len(layers):>6} {typical(sums):>9.1f} ms {typical(steps):>9.1f} ms "
            f"{typical(sums) / typical(steps) - 1:>+7.1%}{noise(sums) or noise(steps)}",
            flush=True,
        )


def send_there_and_back(tensor):
    for sender in range(RANKS):
        (dist.send if dist.get_rank() == sender else dist.recv)(tensor, 1 - dist.get_rank())


def measure(model, exports):
    """On each rank: captures, and a step of each cut, in turns. Both cores are busy in both."""
    if hasattr(os, "sched_setaffinity"):  # the scheduler may put both ranks on one core
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[dist.get_rank() * len(cores) // RANKS]])
    inputs, targets = torch.randn(2, MICROBATCHES * ROWS, model.WIDTH)
    loss, microbatch = nn.functional.mse_loss, inputs[:ROWS]
    pipelines = [Pipeline(model, microbatch, *plan_of(export), loss=loss) for export in exports]

    def step(pipeline):
        model.zero_grad()
        pipeline.step(inputs, targets)
        dist.barrier()

    for pipeline in pipelines:
        step(pipeline)
    profiles, rounds, trips, core_shares = [], [], [], []
    end, going = time.monotonic() + SECONDS_OF_PIPELINES, torch.ones(())
    while going:
        cpu_start, start = time.process_time(), time.monotonic()
        profiles.append(capture(model, microbatch, loss=lambda y: loss(y, microbatch), repeats=3))
        core_shares.append((time.process_time() - cpu_start) / (time.monotonic() - start))
        dist.barrier()
        rounds.append([time_ms(step, pipeline) for pipeline in pipelines])
        trips += [time_ms(send_there_and_back, microbatch) for _ in range(5)]
        dist.broadcast(going.fill_(len(rounds) < 3 or time.monotonic() < end), 0)
    if median(core_shares) < 0.9:
        print(f"rank {dist.get_rank()} got {median(core_shares):.0%} of a core: rerun when idle")
    return profiles, rounds, 2 * microbatch.nbytes * 1000 / typical(trips)


def typical_profile(profiles):
    for layers in zip(*(profile["layers"] for profile in profiles)):
        for key in "forward_ms", "backward_ms":
            layers[0][key] = typical(layer[key] for layer in layers)
    return profiles[0]


def compare_cuts(file):
    model = models.Lopsided()
    microbatch = torch.randn(ROWS, model.WIDTH)
    count = len(capture(model, microbatch, file, loss=torch.sum, repeats=1)["layers"])
    options = file, "--target", "torch", "--gpus", RANKS, "--microbatches", MICROBATCHES
    splits = [("--split", f"{cut},{count - cut}") for cut in CUTS]
    exports = [stagecut(*options, *split, "--export", "torch") for split in splits]
    (profiles, rounds, bytes_per_s), (more_profiles, _, _) = on_each_rank(measure, model, exports)

    file.write_text(json.dumps(typical_profile(profiles + more_profiles)))
    options += "--times", "measured", "--bandwidth", f"{bytes_per_s / 1e9:.3f}GB/s", "--json"
    predicted = [json.loads(stagecut(*options, *s))["prediction"]["step_ms"] for s in splits]
    measured = [typical(times) for times in zip(*rounds)]
    best = json.loads(stagecut(*options, "--stages", RANKS, "--optimize"))["stages"][0]["layers"]

    print(f"\n1f1b on {RANKS} gloo ranks at {bytes_per_s / 1e9:.1f} GB/s, {len(rounds)} steps each")
    print(f"{'cut before':<10} {'predicted':>12} {'measured':>12} {'error':>7}")
    for cut, guess, truth, times in zip(CUTS, predicted, measured, zip(*rounds)):
        note = {EVEN_CUT: "  even", best: "  optimized"}.get(cut, "") + noise(times)
        print(f"blocks.{cut:<3} {guess:>9.1f} ms {truth:>9.1f} ms {guess / truth - 1:>+7.1%}{note}")
    orders = [[cut for _, cut in sorted(zip(times, CUTS))] for times in (predicted, measured)]
    print(f"fastest first: predicted {orders[0]}, measured {orders[1]}")
    if best in CUTS:
        gain = measured[CUTS.index(EVEN_CUT)] / measured[CUTS.index(best)] - 1
        print(f"measured throughput of the optimized cut over the even one: {gain:+.1%}")
    else:
        print(f"the optimized cut, before blocks.{best}, is not among those measured")


if __name__ == "__main__":
    torch.set_num_threads(1)
    compare_sums()
    with tempfile.TemporaryDirectory() as folder:
        compare_cuts(Path(folder, "profile.json"))

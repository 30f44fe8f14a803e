"""Trains a model with torch.distributed.pipelining, on two gloo ranks on loopback."""

import copy
import datetime
import os
import socket
import tempfile
import warnings
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed import pipelining

RANKS = 2


def _join(rank, folder, work, arguments):
    os.environ["GLOO_SOCKET_IFNAME"] = next(n for _, n in socket.if_nameindex() if n[:2] == "lo")
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", category=FutureWarning, module="copyreg")  # PyTorch's own
    dist.init_process_group(
        "gloo",
        init_method=Path(folder, "store").as_uri(),
        rank=rank,
        world_size=RANKS,
        timeout=datetime.timedelta(minutes=3),
    )
    torch.save(work(*arguments), Path(folder, str(rank)))
    dist.barrier()
    dist.destroy_process_group()


def on_each_rank(work, *arguments):
    """What work(*arguments) returns in each of the ranks' processes."""
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(_join, (folder, work, arguments), nprocs=RANKS)
        return [torch.load(Path(folder, str(rank))) for rank in range(RANKS)]


def split_spec(export):
    names = {}
    exec(export, names)
    return names["split_spec"]


class Pipeline:
    """This rank's part of a copy of `model`, cut as `stagecut --export torch` said."""

    def __init__(self, model, microbatch, export, microbatches, loss):
        pipe = pipelining.pipeline(copy.deepcopy(model), (microbatch,), None, split_spec(export))
        assert pipe.num_stages == RANKS
        self.stage = pipe.build_stage(dist.get_rank(), torch.device("cpu"))
        self.schedule = pipelining.Schedule1F1B(self.stage, microbatches, loss_fn=loss)

    def step(self, inputs, targets):
        """Gives the micro-batches' losses on the last rank."""
        losses = []
        self.stage.submod.zero_grad()
        if self.stage.is_first:
            self.schedule.step(inputs)
        else:
            self.schedule.step(target=targets, losses=losses, return_outputs=False)
        return [loss.item() for loss in losses]

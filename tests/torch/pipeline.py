"""Gloo ranks on loopback, which do one piece of work after another."""

import atexit
import contextlib
import datetime
import functools
import multiprocessing.connection
import os
import pickle
import re
import socket
import tempfile
import traceback
import warnings
from pathlib import Path

import torch
import torch.distributed as dist

RANKS = 2


def _serve(rank, count, folder, connection):
    os.environ["GLOO_SOCKET_IFNAME"] = next(n for _, n in socket.if_nameindex() if n[:2] == "lo")
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    dist.init_process_group(
        "gloo",
        init_method=Path(folder, "store").as_uri(),
        rank=rank,
        world_size=count,
        timeout=datetime.timedelta(minutes=3),
    )
    with contextlib.suppress(EOFError, ConnectionError):  # no more work
        while True:
            work, arguments = pickle.loads(connection.recv_bytes())
            try:
                result = work(*arguments), None
            except Exception:
                result = None, traceback.format_exc()
            connection.send_bytes(pickle.dumps(result))


@functools.cache
def _start(count):
    context, folder = torch.multiprocessing.get_context("spawn"), tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    processes = {}
    for rank in range(count):
        ours, theirs = context.Pipe()
        arguments = rank, count, folder.name, theirs
        processes[ours] = context.Process(target=_serve, args=arguments, daemon=True)
        processes[ours].start()
        theirs.close()
    return processes


def on_each_rank(work, *arguments, ranks=RANKS):
    """What work(*arguments) returns in each of the ranks' processes. After a failure, for which the
    others may be waiting, there are new ones."""
    processes, results = _start(ranks), {}
    for connection in processes:
        connection.send_bytes(pickle.dumps((work, arguments)))
    while waiting := processes.keys() - results.keys():
        connection = multiprocessing.connection.wait(waiting)[0]
        results[connection], failure = pickle.loads(connection.recv_bytes())
        if failure:
            for own in processes:
                own.close()
            for process in processes.values():
                process.join(5)
                process.terminate()
            _start.cache_clear()
            raise RuntimeError(failure)
    return [results[connection] for connection in processes]


def split_spec(export):
    names = {}
    exec(export, names)
    return names["split_spec"]


def plan_of(export):
    """What Pipeline takes of `stagecut --export torch`."""
    schedule, microbatches = re.search(r'split_spec, "(\w+)", (\d+)\)', export).groups()
    return split_spec(export), schedule, int(microbatches)

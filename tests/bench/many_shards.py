"""Time stagecut on a terabyte of safetensors shards: many_shards.py STAGECUT.

The checkpoint is made up, with as many tensors as the largest public ones: 61 blocks of 384
experts in FP8, each matrix with its scales. The files are sparse, so only their headers take room.
"""

import json
import math
import struct
import sys
import tempfile
from pathlib import Path

from large_trace import measure

BLOCKS, EXPERTS, HIDDEN, FFN, VOCABULARY = 61, 384, 7168, 2048, 163840
BYTES = {"F8_E4M3": 1, "BF16": 2, "F32": 4}
Tensors = dict[str, tuple[str, list[int]]]


def block(number: int) -> Tensors:
    matrices = {f"self_attn.{name}_proj": [HIDDEN, HIDDEN] for name in "qkvo"}
    for expert in range(EXPERTS):
        for name in ("gate", "up", "down"):
            shape = [HIDDEN, FFN] if name == "down" else [FFN, HIDDEN]
            matrices[f"mlp.experts.{expert}.{name}_proj"] = shape
    tensors: Tensors = {}
    for name, shape in matrices.items():
        path = f"model.layers.{number}.{name}.weight"
        tensors[path] = ("F8_E4M3", shape)
        tensors[f"{path}_scale_inv"] = ("F32", [size // 128 for size in shape])
    return tensors


def write_shard(path: Path, tensors: Tensors) -> int:
    header, end = {}, 0
    for name, (dtype, shape) in tensors.items():
        start, end = end, end + math.prod(shape) * BYTES[dtype]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    with path.open("wb") as file:
        file.truncate(file.write(struct.pack("<Q", len(text)) + text) + end)
    return end


def main() -> None:
    table = ("BF16", [VOCABULARY, HIDDEN])
    shards = [{"model.embed_tokens.weight": table, "lm_head.weight": table}]
    shards += [block(number) for number in range(BLOCKS)]
    with tempfile.TemporaryDirectory() as folder:
        places, size = {}, 0
        for number, tensors in enumerate(shards, 1):
            name = f"model-{number:05}-of-{len(shards):05}.safetensors"
            size += write_shard(Path(folder, name), tensors)
            places.update(dict.fromkeys(tensors, name))
        Path(folder, "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
        plan = ["--schedule", "serve", "--gpu", "H200", "--stages", "16"]
        label = f"{size / 1e12:.2f} TB, {len(places)} tensors"
        measure(label, [sys.argv[1], "--json", *plan, folder])


if __name__ == "__main__":
    main()

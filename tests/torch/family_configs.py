"""Small configs of the families that stagecut knows, and the models that transformers builds."""

import contextlib
import copy
import functools
import json
import os
import random
import re
import tempfile
from pathlib import Path

import torch
import transformers
from transformers.models.auto import modeling_auto
from transformers.models.auto.configuration_auto import CONFIG_MAPPING

from program import stagecut

ROOT = Path(__file__).resolve().parents[2]
HEADS = ("IMAGE_TEXT_TO_TEXT", "SEQ_TO_SEQ_CAUSAL_LM", "SPEECH_SEQ_2_SEQ", "CAUSAL_LM", "MASKED_LM")
SIZES = re.compile(
    r"hidden_size|intermediate|ffn|d_model|d_ff|^dff|n_embd|emb_dim|embed_dim|embedding_size|vocab"
    r"|head_dim|d_kv|_rank|state|experts$|heads$|n_head|n_groups|conv_kernel|d_conv|kernel_dim"
    r"|position|mel_bins|_dim$|hc_mult|lru_width"
)
DEPTHS = re.compile(r"^(num_hidden_layers|n_layers?|num_(decoder_)?layers|..coder_layers|depth)$")

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def known_types():
    """Those that both the manual and transformers have."""
    page = (ROOT / "man" / "stagecut-families.5").read_text()
    listed = page.split(".Sh FAMILIES\n")[1].split(".Sh ")[0]
    names = re.findall(r"[\w.-]+(?=,|\.$)", listed, re.MULTILINE)
    return [name for name in dict.fromkeys(names) if name in CONFIG_MAPPING and class_name(name)]


def class_name(model_type, heads=HEADS):
    for head in heads:
        name = getattr(modeling_auto, f"MODEL_FOR_{head}_MAPPING_NAMES").get(model_type)
        if name:
            return name
    return None


def usual_config(model_type):
    return CONFIG_MAPPING[model_type]().to_dict() | {"architectures": [class_name(model_type)]}


def real_configs():
    """One of each family from the reference folder, if that is there."""
    shared = Path(os.environ.get("STAGECUT_SHARED", ROOT.parent / "shared"))
    found = {}
    for path in sorted(shared.glob("corpus/models/*/config.json")):
        config = json.loads(path.read_text())
        config.pop("quantization_config", None)
        if hasattr(transformers, config["architectures"][0]):
            found[config["model_type"]] = config
    return list(found.values())


def build(config, device="meta", **options):
    parsed = CONFIG_MAPPING[config["model_type"]].from_dict(copy.deepcopy(config))
    with torch.device(device):
        return getattr(transformers, config["architectures"][0])._from_config(parsed, **options)


def shortened(config, depth):
    """With no more blocks than that in any stack."""
    result = dict(config)
    for key, value in config.items():
        if isinstance(value, dict):
            result[key] = shortened(value, depth)
        elif DEPTHS.match(str(key)) and isinstance(value, int) and value > depth:
            result[key] = depth
            for other, items in config.items():
                if isinstance(items, list) and len(items) in (value, value + 1):
                    result[other] = items[:depth]
    if isinstance(result.get("per_layer_config"), dict):
        listed = result["per_layer_config"]
        result["per_layer_config"] = {k: v for k, v in listed.items() if int(k) < depth}
    return result


@functools.cache
def all_configs():
    """Short ones, where transformers can build those; it needs other packages for a few."""
    configs = []
    for source in (*real_configs(), *known_types()):
        for depth in (6, 1000):
            with contextlib.suppress(Exception):
                config = usual_config(source) if isinstance(source, str) else source
                build(shortened(config, depth))
                configs.append(shortened(config, depth))
                break
    return configs


def changed(config, chance: random.Random):
    """With about a third of its sizes doubled or halved."""
    result = dict(config)
    for key, value in config.items():
        if isinstance(value, dict):
            result[key] = changed(value, chance)
        elif (
            SIZES.search(str(key)) and type(value) is int and value > 0 and chance.random() < 1 / 3
        ):
            result[key] = value // 2 if value % 4 == 0 and chance.random() < 0.5 else 2 * value
    return result


def run(config, *arguments):
    """What stagecut prints for this config, as JSON."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "config.json"
        path.write_text(json.dumps(config))
        return json.loads(stagecut(path, "--memory", "1000TB", *arguments))

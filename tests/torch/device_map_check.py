"""What --export device-map writes, given to accelerate and transformers."""

import json
import tempfile
import unittest
import warnings

import torch
import transformers
from accelerate.utils import check_device_map, find_tied_parameters

from family_configs import all_configs, build, class_name, run, shortened, usual_config
from program import stagecut
from stagecut_capture import capture

SMALL = {
    "num_hidden_layers": 4,
    "hidden_size": 32,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "intermediate_size": 48,
    "vocab_size": 64,
}
OTHER_HEADS = ("SEQUENCE_CLASSIFICATION", "TOKEN_CLASSIFICATION", "MASKED_LM")


def keys_over(name, device_map):
    return [key for key in device_map if name == key or name.startswith(key + ".")]


class DeviceMap(unittest.TestCase):
    def assert_accepted(self, model, device_map):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of keys that name a tensor, which it needs too
            check_device_map(model, device_map)
        tensors = {*model.state_dict(), *dict(model.named_buffers())}
        modules = dict(model.named_modules(remove_duplicate=False))
        self.assertEqual(device_map.keys() - tensors - modules.keys(), set())
        for name in tensors:
            self.assertEqual(len(keys_over(name, device_map)), 1, name)
        for names in find_tied_parameters(model):
            devices = {device_map[keys_over(name, device_map)[0]] for name in names}
            self.assertEqual(len(devices), 1, names)

    def check(self, config, *towers):
        if not run(config, "--json", "--gpus", 1)["model"]["exact"]:
            return
        model = build(config)
        for place in towers:
            layers = len(run(config, "--json", "--towers", place)["layers"])
            split = ("--split", f"{layers - 1},1") if place == "layers" else ("--stages", 2)
            device_map = run(config, "--export", "device-map", "--towers", place, *split)
            self.assert_accepted(model, device_map)

    def test_every_family(self):
        for config in all_configs():
            with self.subTest(config["architectures"][0]):
                has_towers = "vision_config" in config or "audio_config" in config
                self.check(config, "first", *(["layers", "off"] if has_towers else []))

    def test_other_heads(self):
        for model_type in ("llama", "qwen3", "gpt2", "opt", "bert", "roberta"):
            names = [class_name(model_type, [head]) for head in OTHER_HEADS]
            names.append(transformers.models.auto.modeling_auto.MODEL_MAPPING_NAMES[model_type])
            for name in filter(None, names):
                with self.subTest(name):
                    config = shortened(usual_config(model_type), 2)
                    self.check(config | {"architectures": [name]}, "first")

    def test_a_folder_loads_and_runs(self):
        """Here the first rank's GPU is the CPU, and the second's the disk."""
        for tied in (False, True):
            with self.subTest(tied=tied), tempfile.TemporaryDirectory() as folder:
                config = transformers.LlamaConfig(**SMALL, tie_word_embeddings=tied)
                whole = transformers.LlamaForCausalLM(config).eval()
                whole.save_pretrained(folder)
                ranks = json.loads(stagecut(folder, "--stages", 2, "--export", "device-map"))
                self.assertEqual(set(ranks.values()), {0, 1})
                placed = transformers.AutoModelForCausalLM.from_pretrained(
                    folder,
                    device_map={key: ("cpu", "disk")[rank] for key, rank in ranks.items()},
                    offload_folder=f"{folder}/offload",
                )
                self.assertEqual(placed.model.layers[3].mlp.up_proj.weight.device.type, "meta")
                ids = torch.arange(8)[None]
                torch.testing.assert_close(placed(ids).logits, whole(ids).logits)

    def test_a_folder_of_an_unknown_family(self):
        with tempfile.TemporaryDirectory() as folder:
            model = transformers.RwkvForCausalLM(transformers.RwkvConfig(**SMALL))
            model.save_pretrained(folder)
            device_map = json.loads(stagecut(folder, "--stages", 2, "--export", "device-map"))
        self.assert_accepted(model, device_map)

    def test_a_capture(self):
        config = transformers.GPT2Config(n_layer=4, n_embd=32, n_head=4, vocab_size=64)
        config.use_cache = False
        model = transformers.GPT2LMHeadModel(config)
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/capture.json"
            capture(model, torch.arange(8)[None], path)
            device_map = json.loads(stagecut(path, "--stages", 2, "--export", "device-map"))
        self.assertEqual(set(device_map.values()), {0, 1})
        self.assert_accepted(model, device_map)

"""The capture: its figures, its graph, and that it leaves the model alone."""

import copy
import dataclasses
import json
import random
import tempfile
import unittest
from pathlib import Path

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import models
from models import Wired, linears
from program import stagecut, total
from stagecut_capture import capture


def held_bytes(model, loss):
    """What the graph behind `loss` holds, read from its nodes and not through hooks."""
    storages, seen, pending = {}, set(), [loss.grad_fn]
    while pending:
        node = pending.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        pending += [before for before, _ in node.next_functions]
        for value in (getattr(node, name) for name in dir(node) if name.startswith("_saved_")):
            for tensor in value if isinstance(value, tuple) else [value]:
                if isinstance(tensor, torch.Tensor):
                    storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
    for tensor in (*model.parameters(), *model.buffers()):
        storages.pop(tensor.untyped_storage().data_ptr(), None)
    return sum(storage.nbytes() for storage in storages.values())


def layers_of(model, inputs, **options):
    profile = capture(model, inputs, repeats=1, **options)
    return {layer["id"]: layer for layer in profile["layers"]}


X = torch.randn(4, 8)
X_BYTES = 4 * 8 * 4
LABEL_BYTES = 4 * 128 * 8


class NamedModels(unittest.TestCase):
    def check(self, name, **options):
        model, args, kwargs, loss = models.NAMED[name]()
        before = copy.deepcopy(model.state_dict())
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "profile.json")
            profile = capture(model, args, file, kwargs=kwargs, loss=loss, repeats=1, **options)
            opened = json.loads(stagecut(file, "--json"))
        torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
        self.assertTrue(all(p.grad is None for p in model.parameters()))

        held = held_bytes(model, models.plain_loss(model, args, kwargs, loss))
        self.assertAlmostEqual(total(profile, "saved_bytes") / held, 1, delta=0.02)
        count = sum(p.numel() for p in model.parameters())
        self.assertEqual(opened["model"]["parameters"], count)
        self.assertEqual(opened["model"]["parameter_bytes"], 4 * count)
        self.assertEqual([x["id"] for x in opened["layers"]], [x["id"] for x in profile["layers"]])
        for layer in profile["layers"]:
            self.assertGreater(layer["forward_ms"], 0)
            if layer["parameter_bytes"]:
                self.assertGreater(layer["backward_ms"], 0)
            model.get_submodule(layer.get("path", ""))
        return profile, {layer["id"]: layer for layer in profile["layers"]}

    def test_resnet_has_its_skip_connections(self):
        profile, layers = self.check("ResNet-18", depth=4)
        self.assertEqual(profile["model"]["batch_size"], 2)
        self.assertEqual(layers["layer1.0:add"]["inputs"], ["maxpool", "layer1.0.bn2"])
        self.assertEqual(layers["layer2.0.downsample.0"]["inputs"], ["layer1.1.relu#2"])
        self.assertEqual(sum(len(layer["inputs"]) == 2 for layer in layers.values()), 8)
        self.assertEqual(layers["conv1"]["output_bytes"], 2 * 64 * 112 * 112 * 4)

    def test_vgg_is_a_chain(self):
        _, layers = self.check("VGG-16")
        ids = list(layers)
        self.assertEqual(len(ids), 31 + 1 + 7 + 1)
        self.assertEqual([layers[i]["inputs"] for i in ids[1:]], [[i] for i in ids[:-1]])

    def test_gpt2_has_a_tie(self):
        profile, layers = self.check("GPT-2")
        self.assertEqual([t["layers"] for t in profile["ties"]], [["transformer.wte", "lm_head"]])
        blocks = [i for i, layer in layers.items() if layer["role"] == "block"]
        self.assertEqual(blocks, [f"transformer.h.{i}" for i in range(4)])
        self.assertEqual(layers["lm_head"]["output_bytes"], 4 * 128 * 2000 * 4 + LABEL_BYTES)

    def test_llama_feeds_rotations_to_every_block(self):
        profile, layers = self.check("Llama")
        self.assertEqual(profile["ties"], [])
        for i in range(4):
            self.assertIn("model.rotary_emb", layers[f"model.layers.{i}"]["inputs"])
            sent_bytes = layers[f"model.layers.{i}"]["output_bytes"]
            self.assertEqual(sent_bytes, 4 * 128 * 256 * 4 + LABEL_BYTES)

    def test_llama_down_to_its_leaves(self):
        _, layers = self.check("Llama", depth=9)
        self.assertIn("model.layers.2.mlp.up_proj", layers)


class Graph(unittest.TestCase):
    def test_granularity(self):
        model = models.Lopsided()
        x = torch.randn(2, model.WIDTH)
        blocks = [f"blocks.{i}" for i in range(12)]
        self.assertEqual(list(layers_of(model, x)), blocks)
        self.assertEqual(list(layers_of(model, x, depth=1)), ["blocks"])
        self.assertEqual(list(layers_of(model, x, classes=[models.Block])), blocks)
        self.assertEqual(list(layers_of(model, x, classes="Block")), blocks)
        self.assertEqual(len(layers_of(model, x, depth=3)), 48)
        with self.assertRaisesRegex(ValueError, "no module of class Blok"):
            layers_of(model, x, classes=["Blok"])

    def test_work_between_modules_is_a_layer(self):
        weight = nn.Parameter(torch.randn(8, 8))
        model = Wired(lambda m, x: m.b(m.a(x) @ m.weight), weight=weight, **linears("ab"))
        layers = layers_of(model, X)
        self.assertEqual(list(layers), ["a", "mm", "b"])
        self.assertNotIn("path", layers["mm"])
        self.assertEqual(layers["mm"]["parameter_bytes"], 8 * 8 * 4)
        self.assertGreater(layers["mm"]["backward_ms"], 0)

    def test_a_slice_stays_before_the_cut(self):
        layers = layers_of(Wired(lambda m, x: m.b(m.a(x)[:1]), **linears("ab")), X)
        self.assertEqual(list(layers), ["a", "b"])
        self.assertEqual(layers["a"]["output_bytes"], X_BYTES / 4)

    def test_a_reused_module_is_a_tie_and_no_split_point(self):
        model = Wired(lambda m, x: m.a(m.b(m.a(x))), **linears("ab"))
        profile = capture(model, X, repeats=1)
        self.assertEqual([layer.get("path") for layer in profile["layers"]], [None, "b", None])
        self.assertEqual([tie["layers"] for tie in profile["ties"]], [["a", "a#2"]] * 2)

    def test_no_split_point_comes_before_a_write_to_its_input(self):
        model = nn.Sequential(nn.Linear(8, 8), nn.Unflatten(1, (2, 4)), nn.ReLU(True), nn.Tanh())
        paths = [layer.get("path") for layer in layers_of(model, X).values()]
        self.assertEqual(paths, ["0", None, None, "3"])

    def test_unused_weights_and_idle_modules_are_kept(self):
        model = Wired(lambda m, x: m.b(m.idle(m.a(x))), idle=nn.Identity(), **linears("abc"))
        layers = layers_of(model, X)
        self.assertEqual([layer["inputs"] for layer in layers.values()], [[], ["a"], ["idle"]])
        self.assertEqual(sum(layer["parameter_bytes"] for layer in layers.values()), 3 * 72 * 4)

    def test_a_write_through_a_view_is_followed(self):
        def wiring(m, x):
            y = m.a(x)
            y[:, :2] += m.b(X)[:, :2]
            return m.c(y)

        layers = layers_of(Wired(wiring, **linears("abc")), X)
        self.assertEqual(layers["c"]["inputs"], [list(layers)[2]])
        self.assertEqual(layers[list(layers)[2]]["inputs"], ["a", "b"])

    def test_each_cut_carries_only_what_is_still_needed(self):
        def wiring(m, x):
            y, side = m.first(x)
            return m.c(m.b(y)).sum() + side

        first = Wired(lambda m, x: (m.a(x), m.a(x).mean()), **linears("a"))
        layers = layers_of(Wired(wiring, first=first, **linears("bc")), X, depth=1)
        self.assertEqual(layers["first"]["output_bytes"], X_BYTES + 4)
        self.assertEqual([i for i, x in layers.items() if "first" in x["inputs"]], ["b"])

    def test_an_input_crosses_every_cut_before_its_last_reader(self):
        model = Wired(lambda m, x, late: m.c(m.b(m.a(x)) + late.sum(1)), **linears("abc"))
        layers = layers_of(model, (X, torch.randn(4, 100, 8)))
        self.assertEqual(list(layers), ["a", "b", "add", "c"])
        sent = [layer["output_bytes"] / X_BYTES for layer in layers.values()]
        self.assertEqual(sent, [101, 101, 1, 1])

    def test_each_weight_and_buffer_has_one_layer_for_a_device_map(self):
        parts = {**linears("abc"), "norm": nn.BatchNorm1d(8, affine=False)}
        model = Wired(lambda m, x: m.c(m.norm(m.b(m.a(x)))), **parts)
        model.c.weight = model.a.weight
        held = [layer.get("modules") for layer in layers_of(model, X).values()]
        statistics = "norm.running_mean,norm.running_var,norm.num_batches_tracked"
        self.assertEqual(held, ["a.weight,a.bias,c.weight", None, statistics, "c.bias"])

    def test_keywords_and_structured_outputs(self):
        @dataclasses.dataclass
        class Output:
            scores: dict
            note: str

        def wiring(m, x, *, scale, extra):
            return Output({"main": m.a(x) * scale, "more": [m.b(extra["y"])]}, "")

        model = Wired(wiring, **linears("ab"))
        keywords = {"scale": 2.0, "extra": {"y": X}}
        for layers in layers_of(model, X, kwargs=keywords), layers_of(model, {"x": X, **keywords}):
            self.assertGreater(min(layers["a"]["backward_ms"], layers["b"]["backward_ms"]), 0)

    def test_checkpointed_blocks_keep_only_their_input(self):
        for reentrant in True, False:
            model = Wired(
                lambda m, x, r=reentrant: checkpoint(m.block, m.a(x), use_reentrant=r),
                block=models.Block(8, 64),
                **linears("a"),
            )
            layers = layers_of(model, X, depth=1)
            self.assertEqual(sum(layer["saved_bytes"] for layer in layers.values()), 2 * X_BYTES)
            self.assertGreater(layers["block"]["backward_ms"], 0)

    def test_under_autocast(self):
        with torch.autocast("cpu"):
            layers = layers_of(Wired(lambda m, x: m.b(m.a(x)), **linears("ab")), X)
        self.assertEqual(layers["a"]["output_bytes"], X_BYTES / 2)
        self.assertEqual(layers["b"]["saved_bytes"], X_BYTES / 2 + 8 * 8 * 2)

    def test_a_dropped_branch_saves_nothing(self):
        model = Wired(lambda m, x: (m.b(x.exp()).tanh(), m.a(x))[1], **linears("ab"))
        self.assertEqual(total(capture(model, X, repeats=1), "saved_bytes"), X_BYTES)

    def test_library_modules_of_every_kind(self):
        sequence = torch.randn(3, 5, 8)
        packed = nn.utils.rnn.pack_padded_sequence(sequence, [5, 4, 2], batch_first=True)
        block = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        cases = [
            (nn.Linear(8, 8), X),
            (nn.LSTM(8, 8, 2), packed),
            (nn.TransformerEncoder(block, 2), sequence),
            (nn.Sequential(nn.Embedding(9, 8, sparse=True), nn.Tanh()), torch.arange(4)),
            (nn.Sequential(nn.utils.parametrizations.spectral_norm(nn.Linear(8, 8))), X),
            (nn.Sequential(torch.jit.script(nn.Linear(8, 8)), nn.Linear(8, 8)), X),
            (torch.compile(nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 8))), X),
        ]
        for model, inputs in cases:
            with self.subTest(type(model).__name__):
                profile = capture(model, inputs, repeats=1, depth=9)
                count = sum(p.numel() for p in model.parameters())
                self.assertEqual(total(profile, "parameter_bytes"), 4 * count)
                self.assertGreater(total(profile, "backward_ms"), 0)


class Restless(nn.Module):
    """Changes all that it can."""

    def __init__(self):
        super().__init__()
        self.table, self.norm = nn.Embedding(9, 8, max_norm=0.1), nn.BatchNorm1d(8)
        self.frozen, self.drop = nn.Linear(8, 8).requires_grad_(False), nn.Dropout()
        self.register_buffer("steps", torch.zeros(()))
        self.calls, self.log, self.failing = 0, [], False

    def forward(self, tokens, x):
        self.steps = self.steps + 1
        self.calls += 1
        self.log.append(random.random())
        self.last = self.drop(self.frozen(self.norm(self.table(tokens) + x.mul_(2))))
        if self.failing:
            raise KeyError("broken")
        return self.last


class LeftAlone(unittest.TestCase):
    def check(self, model, run):
        x, criterion = X.clone().requires_grad_(), nn.Linear(8, 1)
        model.norm.weight.grad = gradient = torch.ones(8)
        state = copy.deepcopy(model.state_dict())
        attributes = [dict(vars(module)) for module in model.modules()]
        generators = torch.get_rng_state(), random.getstate()
        run(lambda: capture(model, (torch.arange(4), x), loss=lambda y: criterion(y).sum()))
        torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
        self.assertEqual([vars(module) for module in model.modules()], attributes)
        self.assertEqual(model.log, [])
        self.assertTrue(torch.equal(torch.get_rng_state(), generators[0]))
        self.assertEqual(random.getstate(), generators[1])
        self.assertIs(model.norm.weight.grad, gradient)
        self.assertTrue(torch.equal(gradient, torch.ones(8)) and torch.equal(x, X))
        self.assertEqual([x.grad, model.table.weight.grad, criterion.weight.grad], [None] * 3)

    def test_in_training(self):
        model = Restless()
        model.drop.eval()
        self.check(model, lambda run: self.assertEqual(run()["model"]["warnings"], []))

    def test_in_eval_mode_without_gradients(self):
        @torch.no_grad()
        def trains(run):
            saved = {layer["id"]: layer["saved_bytes"] for layer in run()["layers"]}
            self.assertGreater(saved["drop"], 0)

        self.check(Restless().eval(), trains)

    def test_after_a_failure(self):
        model = Restless()
        model.failing = True
        self.check(model, lambda run: self.assertRaises(KeyError, run))

    def test_random_control_flow_takes_one_course(self):
        def wiring(m, x):
            for layer in m.layers:
                x = layer(x) if torch.rand(()) < 0.5 or random.random() < 0.5 else x
            return x

        model = Wired(wiring, layers=nn.ModuleList(nn.Linear(8, 8) for _ in range(20)))
        self.assertEqual(total(capture(model, X, repeats=3), "parameter_bytes"), 20 * 72 * 4)

    def test_lazy_modules_are_refused(self):
        self.assertRaisesRegex(ValueError, "lazy", capture, nn.LazyLinear(3), X)

    def test_with_inputs_on_the_meta_device(self):
        model = Restless()
        state, weights = copy.deepcopy(model.state_dict()), list(model.parameters())
        profile = capture(model, (torch.arange(4), X.to("meta")))
        self.assertFalse(any("forward_ms" in layer for layer in profile["layers"]))
        torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
        self.assertEqual([id(p) for p in model.parameters()], [id(p) for p in weights])

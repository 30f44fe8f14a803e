"""From a capture to training on a real pipeline engine."""

import copy
import json
import tempfile
import unittest
from pathlib import Path

import torch
from torch import nn
from torch.distributed.pipelining import schedules

import models
from pipeline import RANKS, Pipeline, on_each_rank, split_spec
from program import stagecut
from stagecut_capture import capture

MICROBATCHES = 4


def train(model, inputs, targets, loss, export):
    pipeline = Pipeline(model, inputs.chunk(MICROBATCHES)[0], export, MICROBATCHES, loss)
    losses = pipeline.step(inputs, targets)
    return losses, {name: p.grad for name, p in pipeline.stage.submod.named_parameters()}


def train_unsplit(model, inputs, targets, loss):
    model, losses = copy.deepcopy(model), []
    for x, y in zip(inputs.chunk(MICROBATCHES), targets.chunk(MICROBATCHES)):
        value = loss(model(x), y)
        (value / MICROBATCHES).backward()
        losses.append(value.item())
    return losses, {name: p.grad for name, p in model.named_parameters()}


class Training(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        torch.set_num_threads(1)  # as on the ranks, so that sums are taken in the same order
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.file = Path(folder.name, "profile.json")

    def check_training(self, model, inputs, targets, loss, *options):
        export = stagecut(self.file, "--target", "torch", "--export", "torch", *options)
        first, last = on_each_rank(train, model, inputs, targets, loss, export)
        losses, gradients = train_unsplit(model, inputs, targets, loss)
        self.assertEqual(first[1].keys() & last[1].keys(), set())
        torch.testing.assert_close(last[0], losses, rtol=1e-5, atol=0)
        torch.testing.assert_close({**first[1], **last[1]}, gradients, rtol=1e-4, atol=1e-8)
        return split_spec(export), first[1]

    def test_the_optimized_cut_of_a_lopsided_model(self):
        model = models.Lopsided()
        inputs, targets = torch.randn(2, MICROBATCHES * 64, model.WIDTH)
        capture(model, inputs[:64], self.file)
        options = "--gpus", RANKS, "--stages", RANKS, "--microbatches", MICROBATCHES, "--optimize"
        _, first = self.check_training(model, inputs, targets, nn.functional.mse_loss, *options)
        plan = json.loads(stagecut(self.file, "--json", "--target", "torch", *options))
        planned = {layer["id"] for layer in plan["layers"] if layer["stage"] == 0}
        self.assertEqual({name.rsplit(".", 2)[0] for name in first}, planned)

    def test_a_cut_through_a_skip_connection(self):
        model, (inputs,), _, _ = models.vision("resnet18", size=64, batch=2 * MICROBATCHES)
        ids = [layer["id"] for layer in capture(model, inputs[:2], self.file, depth=4)["layers"]]
        cut, labels = ids.index("layer2.1.conv2"), torch.randint(1000, (len(inputs),))
        split = "--split", f"{cut},{len(ids) - cut}"
        spec, _ = self.check_training(model, inputs, labels, nn.functional.cross_entropy, *split)
        self.assertEqual(list(spec), ["layer2.1.conv2"])

    def test_any_module_name_reaches_python_as_text(self):
        name = "a\"; raise SystemExit #\\\n'é\U0001f600\x1b"
        model = nn.Sequential(nn.Linear(8, 8))
        model.add_module(name, nn.Linear(8, 8))
        capture(model, torch.randn(2, 8), self.file, repeats=1)
        self.assertEqual(list(split_spec(stagecut(self.file, "--export", "torch"))), [name])

    def test_pytorch_reads_every_action_of_a_schedule(self):
        capture(models.Lopsided(), torch.randn(2, models.Lopsided.WIDTH), self.file, repeats=1)
        for name in "gpipe", "1f1b", "interleaved", "interleaved-zb", "zbv", "dualpipev":
            text = stagecut(self.file, "--export", "torch-schedule", "--schedule", name)
            cells = text.replace("\n", ",").split(",")[:-1]
            self.assertEqual([str(schedules._Action.from_str(cell)) for cell in cells], cells)

"""From a capture to training on a real pipeline engine."""

import copy
import functools

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import pipelining
from torch.distributed.pipelining import SplitPoint, schedules

import models
from models import BATCH, Job, Wired, linears
from pipeline import RANKS, on_each_rank, plan_of, split_spec
from program import WithFile, predicted, stagecut
from stagecut_capture import Pipeline, capture
from training import (
    MICROBATCHES,
    assert_same_training,
    built,
    capture_job,
    gradients_of,
    microbatch,
    pipeline_of,
    train_split,
    train_whole,
)


def regression(model, width=8):
    inputs, targets = torch.randn(2, BATCH, width)
    return Job(model, inputs, targets, nn.functional.mse_loss)


def lopsided():
    return regression(models.Lopsided(), models.Lopsided.WIDTH)


def checkpointed_llama(reentrant):
    job = models.small_llama()
    job.model.gradient_checkpointing_enable({"use_reentrant": reentrant})
    return job


def thrice_tied():
    model = Wired(lambda m, x: m.c(m.b(m.a(x)).tanh()) + x, **linears("abc"))
    model.b.weight = model.c.weight = model.a.weight
    return regression(model)


def routed():
    def mix(m, x):
        output, (weights, choices) = torch.zeros_like(x), m.router(x).softmax(1).max(1)
        for number, expert in enumerate(m.experts):
            (rows,) = torch.where(choices == number)
            if len(rows):
                output = output.index_add(0, rows, expert(x[rows]) * weights[rows, None])
        return output

    mixture = Wired(mix, experts=nn.ModuleList(linears(range(8)).values()), **linears(["router"]))
    return regression(Wired(lambda m, x: m.b(m.mixture(m.a(x))), mixture=mixture, **linears("ab")))


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x + 1

    @staticmethod
    def backward(ctx, gradient):
        return 2 * gradient


def awkward():
    """Between its modules it has a weight, a custom function, a buffer that is filled in, a value
    that Python reads and a view that relies on strides; and it leaves a tensor in a module."""

    def keep(m, x):
        m.kept = m.a(x).tanh()
        return x + m.kept

    def wiring(m, x):
        filled = torch.zeros_like(x)
        y = Doubling.apply(m.first(x) * m.scale)
        filled[:, :4].add_(m.b(y)[:, :4])
        turned = y.t() * (2 if y.abs().max() > 0 else 3)
        z = m.d(m.c(filled).relu_())
        return m.e(z + turned.t().view(-1).view_as(z) + m.first.kept * m.scale)

    first, scale = Wired(keep, **linears("a")), nn.Parameter(torch.rand(8))
    return regression(Wired(wiring, first=first, scale=scale, **linears("bcde")))


def train_awkward(path):
    job = built(awkward)
    pipeline = Pipeline(job.model, job.inputs[:2], {path: SplitPoint.END}, "1F1B", 4, loss=job.loss)
    return pipeline.step(job.inputs, job.target), gradients_of(pipeline)


def train_traced(build, export):
    """With PyTorch's own tracer."""
    job = built(build)
    pipe = pipelining.pipeline(job.model, (microbatch(job.inputs, 0),), None, split_spec(export))
    stage, losses = pipe.build_stage(dist.get_rank(), torch.device("cpu")), []
    schedule = pipelining.Schedule1F1B(stage, MICROBATCHES, loss_fn=job.loss)
    schedule.step(*[job.inputs][: stage.is_first], target=job.target, losses=losses)
    return losses, gradients_of(stage.submod)


def train_from_meta(export):
    job = built(models.small_gpt2)
    weights, job.model = job.model.state_dict(), copy.deepcopy(job.model).to("meta")
    job.model.tie_weights()
    pipeline = pipeline_of(job, export, device="cpu", weights=weights)
    return pipeline.step(job.inputs), gradients_of(pipeline)


def train_replicated(export):
    """The replicas weigh their losses by 0.5 and 1.5, so that the mean is the whole model's."""
    job, rank = built(models.small_resnet), dist.get_rank()
    alone = [dist.new_group([other]) for other in range(RANKS)]
    job.loss = lambda *pair: nn.functional.cross_entropy(*pair) * (0.5 + rank)
    pipeline = pipeline_of(job, export, group=alone[rank], replicas=dist.group.WORLD)
    losses = pipeline.step(job.inputs, job.target)
    return [2 * loss for loss in losses if rank == 0], gradients_of(pipeline)


def train_and_infer(export):
    job = built(models.small_resnet)
    pipeline = pipeline_of(job, export)
    optimizer = torch.optim.SGD(pipeline.parameters(), lr=0.01)
    for _ in range(2):
        optimizer.zero_grad()
        pipeline.step(job.inputs, job.target)
        optimizer.step()
        outputs = pipeline.infer(job.inputs)
    return pipeline.state_dict(), outputs


def refusals():
    job, messages = built(lopsided), []
    example, cut = microbatch(job.inputs, 0), {"blocks.3": SplitPoint.BEGINNING}
    idle = Wired(lambda m, x: m.a(x), **linears("ab"))
    for attempt in (
        lambda: Pipeline(job.model, example, {}, "1F1B", 4),
        lambda: Pipeline(idle, torch.ones(2, 8), {"b": SplitPoint.BEGINNING}, "1F1B", 4),
        lambda: Pipeline(job.model, example, cut, "1F1B", 2).step(job.inputs),
        lambda: Pipeline(job.model.to("meta"), example, cut, "1F1B", 4, device="cpu"),
    ):
        try:
            attempt()
        except ValueError as failure:
            messages.append(str(failure))
    return messages


def train_straying():
    model = Wired(lambda m, x: m.c(m.b(m.a(x) if x.sum() > 0 else x)).sum(), **linears("abc"))
    Pipeline(model, torch.ones(2, 8), {"c": SplitPoint.BEGINNING}, "GPipe", 2).step(
        -torch.ones(4, 8)
    )


class Training(WithFile):
    def setUp(self):
        super().setUp()
        torch.set_num_threads(1)  # as on the ranks, so that sums are taken in the same order

    def export(self, *options, ranks=RANKS):
        shape = "--gpus", ranks, "--microbatches", MICROBATCHES
        return stagecut(self.file, "--target", "torch", *shape, *options, "--export", "torch")

    def cut_before(self, profile, paths, *options, ranks=RANKS):
        layers = [layer.get("path") for layer in profile["layers"]]
        ends = [0, *map(layers.index, paths), len(layers)]
        split = ",".join(str(end - start) for start, end in zip(ends, ends[1:]))
        export = self.export("--split", split, *options, ranks=ranks)
        self.assertEqual(list(split_spec(export)), paths)
        return export

    def check(self, build, paths, *options, steps=1, ranks=RANKS):
        export = self.cut_before(
            capture_job(built(build), self.file, depth=9), paths, *options, ranks=ranks
        )
        parts = on_each_rank(train_split, build, export, steps, ranks=ranks)
        assert_same_training(parts, train_whole(build, steps))

    def test_ten_ordinary_models(self):
        for name, build in models.SMALL.items():
            capture_job(built(build), self.file)
            whole = train_whole(build)
            for options in ("--schedule", "1f1b", "--optimize"), ("--schedule", "zbv"):
                with self.subTest(f"{name} {options[1]}"):
                    export = self.export("--stages", RANKS, *options)
                    parts = on_each_rank(train_split, build, export)
                    assert_same_training(parts, whole)
                    self.assertTrue(all(len(own) < len(whole[1]) for _, own in parts))

    def test_every_schedule(self):
        paths = ["encoder.block.1", "decoder.block.0", "decoder.block.1"]
        self.check(models.small_t5, [paths[1] + ".layer.0.layer_norm"], "--schedule", "gpipe")
        for name in "interleaved", "interleaved-zb", "dualpipev":
            with self.subTest(name):
                cuts = [path + ".layer.0.layer_norm" for path in paths]
                self.check(models.small_t5, cuts, "--schedule", name)

    def test_gradients_of_a_tied_weight_add_up_over_steps(self):
        self.check(models.small_gpt2, ["transformer.h.2.mlp.c_proj"], steps=2)

    def test_three_ranks_that_share_a_weight(self):
        self.check(thrice_tied, ["b", "c"], ranks=3)

    def test_no_cut_parts_an_expert_from_its_router(self):
        layers = capture_job(built(routed), self.file, depth=9)["layers"]
        paths = [layer["path"] for layer in layers if "path" in layer]
        self.assertEqual(paths, ["a", "mixture", "mixture.router", "b"])
        self.check(routed, ["b"])

    def test_a_cut_where_padding_changes_the_course(self):
        self.check(models.small_llama, ["model.layers.1.self_attn.o_proj"])

    def test_a_cut_within_a_vision_tower(self):
        self.check(models.small_llava, ["model.vision_tower.encoder.layers.1.layer_norm2"])

    def test_checkpointed_blocks(self):
        for reentrant, path in (True, "input_layernorm"), (False, "mlp.down_proj"):
            self.check(functools.partial(checkpointed_llama, reentrant), ["model.layers.2." + path])

    def test_awkward_code_between_modules(self):
        for path in "bcd":
            with self.subTest(path):
                assert_same_training(on_each_rank(train_awkward, path), train_whole(awkward))

    def test_ranks_load_only_their_own_weights(self):
        export = self.cut_before(
            capture_job(built(models.small_gpt2), self.file), ["transformer.h.2"]
        )
        assert_same_training(on_each_rank(train_from_meta, export), train_whole(models.small_gpt2))

    def test_replicas_share_their_gradients(self):
        capture_job(built(models.small_resnet), self.file)
        parts = on_each_rank(train_replicated, self.export(ranks=1))
        assert_same_training(parts, train_whole(models.small_resnet))

    def test_updates_state_and_inference(self):
        job = built(models.small_resnet)
        export = self.cut_before(capture_job(job, self.file), ["layer2.0.conv2"])
        (first, nothing), (last, outputs) = on_each_rank(train_and_infer, export)
        optimizer = torch.optim.SGD(job.model.parameters(), lr=0.01)
        for _ in range(2):
            optimizer.zero_grad()
            for x, y in zip(job.inputs.chunk(MICROBATCHES), job.target.chunk(MICROBATCHES)):
                (job.loss(job.model(x), y) / MICROBATCHES).backward()
            optimizer.step()
        self.assertEqual((first.keys() & last.keys(), nothing), (set(), []))
        torch.testing.assert_close({**first, **last}, dict(job.model.state_dict()))
        torch.testing.assert_close(torch.cat(outputs), job.model.eval()(job.inputs))

    def test_mistakes_are_named(self):
        wanted = (
            "1 stages on 2 ranks",
            "'b' is never called",
            "is not 2 micro-batches of",
            "weights does not give",
        )
        for messages in on_each_rank(refusals):
            self.assertEqual([part in text for part, text in zip(wanted, messages)], [True] * 4)

    def test_when_the_course_varies(self):
        # It ends the ranks, so its name puts it last.
        self.assertRaisesRegex(RuntimeError, "calls b out of turn", on_each_rank, train_straying)

    def test_pytorchs_tracer_takes_the_export_too(self):
        capture_job(built(lopsided), self.file)
        options = "--stages", RANKS, "--optimize"
        parts = on_each_rank(train_traced, lopsided, self.export(*options))
        assert_same_training(parts, train_whole(lopsided))
        plan = predicted(
            self.file,
            "--target",
            "torch",
            "--gpus",
            RANKS,
            "--microbatches",
            MICROBATCHES,
            *options,
        )
        planned = {layer["id"] for layer in plan["layers"] if layer["stage"] == 0}
        self.assertEqual({name.rsplit(".", 2)[0] for name in parts[0][1]}, planned)

    def test_any_module_name_reaches_python_as_text(self):
        name = "a\"; raise SystemExit #\\\n'é\U0001f600\x1b"
        model = nn.Sequential(nn.Linear(8, 8))
        model.add_module(name, nn.Linear(8, 8))
        capture(model, torch.randn(2, 8), self.file, repeats=1)
        self.assertEqual(list(plan_of(stagecut(self.file, "--export", "torch"))[0]), [name])

    def test_pytorch_reads_every_action_of_a_schedule(self):
        capture(models.Lopsided(), torch.randn(2, models.Lopsided.WIDTH), self.file, repeats=1)
        for name in "gpipe", "1f1b", "interleaved", "interleaved-zb", "zbv", "dualpipev":
            text = stagecut(self.file, "--export", "torch-schedule", "--schedule", name)
            cells = text.replace("\n", ",").split(",")[:-1]
            self.assertEqual([str(schedules._Action.from_str(cell)) for cell in cells], cells)

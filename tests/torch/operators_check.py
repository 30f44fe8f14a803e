"""A capture's operators: on the meta device, and what stagecut makes of them."""

import json
import warnings
from unittest.mock import patch

import torch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.multiprocessing.reductions import StorageWeakRef
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import models
import stagecut_capture
from models import Wired, linears
from program import WithFile, predicted, stagecut, total
from stagecut_capture import capture
from training import built, call, capture_job, microbatch


def operators(profile):
    return [op for layer in profile["layers"] for op in profile["operators"][layer["operators"]]]


def step_ms(*arguments):
    result = predicted(*arguments)
    return total(result, "forward_ms") + total(result, "backward_ms")


def on_meta(job):
    job.model.to("meta")
    job.inputs, job.target = tree_map_only(
        torch.Tensor, lambda t: t.to("meta"), (job.inputs, job.target)
    )
    return job


def decoder(kind, dtype=torch.bfloat16, batch=1, length=2048, **config):
    """On the meta device."""
    from transformers import AutoConfig, AutoModelForCausalLM

    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **config), dtype=dtype)
        tokens = torch.zeros(batch, length, dtype=torch.long)
    return model, {"input_ids": tokens, "labels": tokens, "use_cache": False}


class Meta(WithFile):
    def test_it_gives_what_the_cpu_does(self):
        for name, build in models.SMALL.items():
            with self.subTest(name):
                job = built(build)
                real = capture_job(job, self.file)
                expected = predicted(self.file, "--gpu", "H100")
                with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
                    call(job.model, microbatch(job.inputs, 0))
                self.assertEqual(expected["model"]["forward_flops"], counter.get_total_flops())
                job.inputs = tree_map_only(torch.Tensor, lambda t: t.to("meta"), job.inputs)
                self.assertEqual(capture_job(job, self.file)["ties"], real["ties"])
                result = predicted(self.file, "--gpu", "H100")
                self.assertEqual({layer["timing"] for layer in result["layers"]}, {"estimated"})
                for key in "id", "parameter_bytes", "output_bytes", "saved_bytes":
                    self.assertEqual(*([x[key] for x in r["layers"]] for r in (result, expected)))
                ratio = total(result, "backward_ms") / total(expected, "backward_ms")
                self.assertAlmostEqual(ratio, 1, delta=0.03)

    def test_llama_8b_is_as_its_config_says(self):
        sizes = {"intermediate_size": 14336, "num_key_value_heads": 8, "vocab_size": 128256}
        model, inputs = decoder("llama", **sizes)
        profile = capture(model, inputs, self.file)
        self.assertLess(self.file.stat().st_size, 50_000)
        self.assertEqual([op["masked"] for op in operators(profile) if "masked" in op], [0.5] * 32)
        model.config.to_json_file(config := self.file.with_name("config.json"))
        for gpu in "A100-80", "H100":
            ours, theirs = (predicted(file, "--gpu", gpu) for file in (self.file, config))
            self.assertEqual(ours["settings"]["precision"], "bf16")
            for key in "parameters", "parameter_bytes", "forward_flops":
                self.assertAlmostEqual(ours["model"][key] / theirs["model"][key], 1, places=6)
            # transformers fuses nothing, and so takes longer and saves more than Megatron.
            for key, most in ("forward_ms", 1.3), ("backward_ms", 1.3), ("saved_bytes", 1.5):
                self.assertTrue(1 < total(ours, key) / total(theirs, key) < most, key)

    def test_experts_do_the_same_work_in_a_loop_and_in_groups(self):
        flops = []
        for how in "eager", "grouped_mm":
            sizes = {"num_hidden_layers": 1, "experts_implementation": how}
            profile = capture(*decoder("mixtral", torch.float32, **sizes))
            experts = [op for op in operators(profile) if op.get("name") == "gate_up_proj"]
            flops.append(sum(op["flops"] for op in experts))
        self.assertEqual(flops, [2 * (2 * 2048) * 4096 * (2 * 14336)] * 2)

    def test_blocks_that_are_not_run_equal_those_that_are(self):
        sizes = {"num_hidden_layers": 4, "num_local_experts": 32, "experts_implementation": "eager"}
        model, inputs = decoder("mixtral", length=256, **sizes)
        for checkpointed, auxiliary, runs in (False, False, 2), (True, False, 2), (False, True, 6):
            with self.subTest(checkpointed=checkpointed, auxiliary=auxiliary):
                model.gradient_checkpointing_disable()
                if checkpointed:
                    model.gradient_checkpointing_enable()
                inputs["output_router_logits"], experts = auxiliary, type(model.model.layers[0].mlp)
                with patch.object(
                    experts, "forward", autospec=True, side_effect=experts.forward
                ) as ran:
                    spared = capture(model, inputs)
                self.assertEqual(ran.call_count, runs)
                with patch.object(stagecut_capture._Repeats, "MANY_OPERATORS", 10**9):
                    self.assertEqual(spared, capture(model, inputs))

    def test_python_gets_the_values_that_it_asks_for(self):
        def wiring(m, x, lengths):
            assert not x.isnan().any() and torch.arange(4, device=x.device).sum().item() == 6
            return m.a(x[: lengths.tolist()[1]])

        model = Wired(wiring, **linears("a")).to("meta")
        profile = capture(model, (torch.empty(9, 8, device="meta"), torch.tensor([2, 5])))
        self.assertEqual(profile["layers"][-1]["output_bytes"], 5 * 8 * 4)
        with self.assertRaisesRegex(RuntimeError, "failed on the meta device.*IndexError"):
            capture(model, (torch.empty(9, 8, device="meta"), torch.empty(1, device="meta")))

    def test_fake_tensors(self):
        def profile():
            return capture(nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8)), torch.ones(4, 8))

        with FakeTensorMode():
            fake = profile()
        with torch.device("meta"):
            self.assertEqual(fake, profile())


class PeakBytes(TorchDispatchMode):
    """Of the tensors that are made while it is on."""

    def __init__(self):
        super().__init__()
        self.live, self.peak = {}, 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        def storages(tree):
            found = (t.untyped_storage() for t in tree_leaves(tree) if isinstance(t, torch.Tensor))
            return {StorageWeakRef(storage): storage.nbytes() for storage in found}

        output, given = func(*args, **(kwargs or {})), storages((args, kwargs))
        self.live = {key: size for key, size in self.live.items() if not key.expired()}
        self.live.update({key: size for key, size in storages(output).items() if key not in given})
        self.peak = max(self.peak, sum(self.live.values()))
        return output


class CarriedOver(WithFile):
    ALONE = "--stages", 1, "--microbatches", 1

    def test_to_another_gpu(self):
        profile = capture(
            models.Lopsided(), torch.randn(2048, models.Lopsided.WIDTH), self.file, repeats=1
        )
        measured_ms = total(profile, "forward_ms") + total(profile, "backward_ms")
        self.assertAlmostEqual(step_ms(self.file), measured_ms, places=3)
        self.assertAlmostEqual(
            step_ms(self.file, "--gpu", "T4", "--times", "measured"), measured_ms, places=3
        )
        self.assertGreater(
            step_ms(self.file, "--gpu", "T4"), 4 * step_ms(self.file, "--gpu", "B200")
        )

    def test_to_another_batch_and_precision(self):
        from transformers import ViTConfig, ViTForImageClassification

        other = self.file.with_name("other.json")
        for file, batch, dtype in (self.file, 2, torch.float32), (other, 64, torch.bfloat16):
            with torch.device("meta"):
                model = ViTForImageClassification(ViTConfig(num_hidden_layers=2)).to(dtype)
                capture(model, torch.empty(batch, 3, 224, 224, dtype=dtype), file)
        options = "--gpu", "H100", "--optimizer", "adam", *self.ALONE
        changes = "--precision", "bf16", "--microbatch-size", 64
        ours, theirs = predicted(self.file, *options, *changes), predicted(other, *options)
        for key in "forward_ms", "backward_ms", "saved_bytes", "output_bytes":
            self.assertAlmostEqual(total(ours, key) / total(theirs, key), 1, delta=0.01, msg=key)
        memory = ours["ranks"][0]["memory"]
        held = memory["weights"] + memory["gradients"] + memory["optimizer"]
        self.assertEqual(held, 18 * ours["model"]["parameters"])
        small_ms = step_ms(self.file, *options, "--precision", "bf16")
        self.assertLess(step_ms(self.file, *options, *changes), 8 * small_ms)

    def test_only_adapters_are_trained(self):
        from peft import LoraConfig, get_peft_model

        model, inputs = decoder("llama", num_hidden_layers=2, tie_word_embeddings=True)
        capture(model, inputs, self.file)
        whole = predicted(self.file)
        with warnings.catch_warnings(action="ignore"):
            model = get_peft_model(model, LoraConfig(target_modules=["q_proj", "v_proj"]))
        capture(model, inputs, self.file)
        result = predicted(self.file, "--optimizer", "adam", *self.ALONE)
        trained = sum(p.numel() for p in model.parameters() if p.requires_grad)
        self.assertEqual(result["model"]["trained_parameters"], trained)
        memory = result["ranks"][0]["memory"]
        self.assertEqual(memory["weights"], sum(p.nbytes for p in model.parameters()))
        self.assertEqual(memory["gradients"], 4 * trained)
        self.assertEqual(result["layers"][0]["backward_ms"], 0)
        self.assertLess(total(result, "backward_ms"), 0.7 * total(whole, "backward_ms"))

    def assert_peak(self, model, inputs, loss, **options):
        """Beyond weights and gradients."""
        model.train()
        capture(model, inputs, self.file, loss=loss, repeats=1, **options)
        loss(call(model, inputs)).backward()
        with PeakBytes() as real:
            loss(call(model, inputs)).backward()
        memory = predicted(self.file, "--reserve", 0, *self.ALONE)["ranks"][0]["memory"]
        self.assertAlmostEqual((memory["activations"] + memory["other"]) / real.peak, 1, delta=0.15)

    def test_checkpointing(self):
        from transformers import LlamaConfig, LlamaForCausalLM

        model = LlamaForCausalLM(LlamaConfig(**{**models.DECODER, "vocab_size": 8}))
        tokens = torch.randint(8, (8, 128))
        inputs = {"input_ids": tokens, "labels": tokens, "use_cache": False}
        self.assert_peak(model, inputs, lambda output: output.loss)
        plain = predicted(self.file, "--gpu", "T4")
        for reentrant in False, True:
            model.gradient_checkpointing_enable({"use_reentrant": reentrant})
            self.assert_peak(model, inputs, lambda output: output.loss)
            result = predicted(self.file, "--gpu", "T4")
            before, after = plain["layers"][4], result["layers"][4]
            self.assertAlmostEqual(
                after["backward_ms"], before["forward_ms"] + before["backward_ms"]
            )

    def test_checkpointing_over_several_layers(self):
        def wiring(m, x):
            for segment in m.segments:
                x = checkpoint(segment, x, use_reentrant=False)
            return x

        segments = (nn.Sequential(*(models.Block(32, 256) for _ in range(8))) for _ in range(3))
        model = Wired(wiring, segments=nn.ModuleList(segments))
        self.assert_peak(model, torch.randn(512, 32), torch.sum, classes="Block")

    def test_a_saved_plan_keeps_everything(self):
        job = built(models.small_lora)
        job.model.gradient_checkpointing_enable()
        with torch.autocast("cpu"):
            profile = capture_job(job, self.file)
        stagecut(self.file, "-o", plan := self.file.with_name("plan.json"))
        saved = json.loads(plan.read_text())
        plain = [[{"kind": "pointwise", **op} for op in ops] for ops in profile["operators"]]
        self.assertEqual(saved["operators"], plain)
        changes = "--gpu", "L4", "--precision", "fp16", "--microbatch-size", 7
        self.assertEqual(
            predicted(plan, *changes)["layers"], predicted(self.file, *changes)["layers"]
        )

    def test_as_a_profile(self):
        job, timed = built(models.small_resnet), self.file.with_name("timed.json")
        leaves = capture_job(job, timed, depth=9)
        for depth in None, 9:
            capture_job(on_meta(job), self.file, depth=depth)
            result = predicted(self.file, "--profile", timed)
            self.assertAlmostEqual(
                total(result, "backward_ms") / total(leaves, "backward_ms"), 1, places=3
            )
            self.assertEqual(result["model"]["details"]["matched_layers"], len(result["layers"]))
        self.assertRaisesRegex(
            RuntimeError, "different model", stagecut, "example:vgg19", "--profile", timed
        )

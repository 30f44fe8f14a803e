"""The parts' FLOPs, saved bytes and caches, against small models of transformers.

The MLPs and the vocabulary are tiny, so that the part in question is most of each figure.
"""

import contextlib
import re
import sys
import unittest
from dataclasses import dataclass, field
from unittest import mock

import torch
from torch.utils.flop_counter import FlopCounterMode

from family_configs import build, run

LENGTH = 128
TEXT = {
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "head_dim": 16,
    "intermediate_size": 8,
    "vocab_size": 32,
    "pad_token_id": 0,
}
# The cache of transformers needs one block of attention.
LINEAR = {"num_hidden_layers": 4, "layer_types": ["linear_attention"] * 3 + ["full_attention"]}
LATENT = {
    "q_lora_rank": 32,
    "kv_lora_rank": 32,
    "qk_rope_head_dim": 8,
    "qk_nope_head_dim": 16,
    "v_head_dim": 24,
    "first_k_dense_replace": 4,
}
INDEXER = {"index_n_heads": 4, "index_head_dim": 16, "index_topk": LENGTH}
SEQ_TO_SEQ = {
    "d_model": 64,
    "vocab_size": 32,
    "pad_token_id": 0,
    "decoder_start_token_id": 0,
    "dropout": 0,
    "dropout_rate": 0,
} | {
    f"{stack}_{key}": value
    for stack in ("encoder", "decoder")
    for key, value in (("layers", 2), ("attention_heads", 4), ("ffn_dim", 8))
}
VISION = {"hidden_size": 96, "intermediate_size": 8, "patch_size": 4}
IMAGE_TOKEN = 31

# What GPU kernels do in one piece, and for which they save only their inputs.
FUSED_MODULES = re.compile("Norm|Activation|GELU|Rglru|HyperConnection|HyperHead|Scorer")
KERNELS = (
    "eager_attention_forward",
    "causal_conv1d_fn",
    "torch_chunk_gated_delta_rule",
    "chunk_kimi_delta_attention",
    "mamba2_chunk_scan",
    "mamba_selective_scan",
    "apply_rotary_pos_emb",
    "apply_rotary_pos_emb_vision",
)


@dataclass
class Case:
    model_type: str
    class_name: str
    sizes: dict
    inputs: dict = field(default_factory=dict)
    remade: str = ""  # a kernel whose result the GPU's backward makes again

    @property
    def config(self):
        return {"model_type": self.model_type, "architectures": [self.class_name]} | self.sizes


def with_image(tokens, **inputs):
    ids = torch.ones(1, LENGTH, dtype=torch.long)
    ids[0, 1 : 1 + tokens] = IMAGE_TOKEN
    return {"input_ids": ids} | inputs


ONES = torch.ones(1, LENGTH, dtype=torch.long)
CASES = {
    "gated attention": Case(
        "qwen3_5_text", "Qwen3_5ForCausalLM", TEXT | {"layer_types": ["full_attention"] * 2}
    ),
    "delta": Case(
        "qwen3_5_text",
        "Qwen3_5ForCausalLM",
        TEXT
        | LINEAR
        | {"linear_num_key_heads": 2, "linear_num_value_heads": 4}
        | {"linear_key_head_dim": 32, "linear_value_head_dim": 48},
    ),
    "kimi delta": Case(
        "kimi_linear",
        "KimiLinearForCausalLM",
        TEXT | LINEAR | LATENT | {"linear_num_heads": 4, "linear_head_dim": 32, "num_experts": 8},
    ),
    "lightning": Case(
        "minimax",
        "MiniMaxForCausalLM",
        TEXT | LINEAR | {"block_size": 32, "num_local_experts": 1, "num_experts_per_tok": 1},
    ),
    "mamba": Case("mamba", "MambaForCausalLM", TEXT | {"intermediate_size": 128, "state_size": 8}),
    "mamba2": Case(
        "mamba2",
        "Mamba2ForCausalLM",
        TEXT | {"num_heads": 8, "n_groups": 8, "state_size": 8, "chunk_size": 32},
        remade="causal_conv1d_fn",
    ),
    "convolution": Case(
        "lfm2",
        "Lfm2ForCausalLM",
        TEXT
        | {"num_hidden_layers": 4, "layer_types": ["conv"] * 3 + ["full_attention"]}
        | {"block_auto_adjust_ff_dim": False},
    ),
    "lru": Case(
        "recurrent_gemma",
        "RecurrentGemmaForCausalLM",
        TEXT
        | {
            "num_hidden_layers": 3,
            "lru_width": 96,
            "block_types": ["recurrent", "recurrent", "attention"],
        },
    ),
    "indexer": Case("deepseek_v32", "DeepseekV32ForCausalLM", TEXT | LATENT | INDEXER),
    "compressed": Case(
        "deepseek_v4",
        "DeepseekV4ForCausalLM",
        TEXT
        | INDEXER
        | {"num_key_value_heads": 1, "head_dim": 32, "qk_rope_head_dim": 8, "q_lora_rank": 32}
        | {"o_groups": 2, "o_lora_rank": 24, "compress_ratios": [4, 128], "num_hash_layers": 0}
        | {"n_routed_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 8},
    ),
    "latent experts": Case(
        "nemotron_h",
        "NemotronHForCausalLM",
        TEXT
        | {"hybrid_override_pattern": "EEE*", "n_routed_experts": 4, "num_experts_per_tok": 2}
        | {"moe_intermediate_size": 96, "moe_latent_size": 32}
        | {"moe_shared_expert_intermediate_size": 8},
    ),
    "shared keys": Case(
        "gemma4_text",
        "Gemma4ForCausalLM",
        TEXT
        | {"layer_types": ["full_attention"] * 2, "global_head_dim": 16, "num_kv_shared_layers": 1}
        | {"hidden_size_per_layer_input": 16, "vocab_size_per_layer_input": 32},
    ),
    "t5": Case(
        "t5",
        "T5ForConditionalGeneration",
        SEQ_TO_SEQ | {"num_layers": 2, "num_heads": 4, "d_kv": 24, "d_ff": 8},
        {"decoder_input_ids": ONES},
    ),
    "bart": Case("bart", "BartForConditionalGeneration", SEQ_TO_SEQ, {"decoder_input_ids": ONES}),
    "whisper": Case(
        "whisper",
        "WhisperForConditionalGeneration",
        SEQ_TO_SEQ | {"num_mel_bins": 16, "max_source_positions": 200},
        {"input_ids": None, "decoder_input_ids": ONES, "input_features": torch.ones(1, 16, 400)},
    ),
    "clip": Case(
        "llava",
        "LlavaForConditionalGeneration",
        {
            "text_config": TEXT | {"model_type": "llama", "num_hidden_layers": 1},
            "vision_config": VISION
            | {"num_hidden_layers": 4, "num_attention_heads": 4, "image_size": 40},
            "image_token_index": IMAGE_TOKEN,
            "vision_feature_layer": -1,
        },
        with_image(100, pixel_values=torch.ones(1, 3, 40, 40)),
    ),
    "merged patches": Case(
        "qwen3_vl",
        "Qwen3VLForConditionalGeneration",
        {
            "text_config": TEXT | {"num_hidden_layers": 1},
            "vision_config": VISION
            | {"depth": 3, "num_heads": 4, "num_position_embeddings": 256}
            | {"out_hidden_size": 64, "deepstack_visual_indexes": [1]},
            "image_token_id": IMAGE_TOKEN,
        },
        with_image(
            64,
            pixel_values=torch.ones(256, 96),
            image_grid_thw=torch.tensor([[1, 16, 16]]),
            position_ids=torch.arange(LENGTH).expand(3, 1, -1),
        ),
    ),
    "audio": Case(
        "voxtral",
        "VoxtralForConditionalGeneration",
        {
            "text_config": TEXT | {"model_type": "llama", "num_hidden_layers": 1},
            "audio_config": {"hidden_size": 32, "intermediate_size": 128, "num_mel_bins": 16}
            | {"num_hidden_layers": 3, "num_attention_heads": 4, "max_source_positions": 200},
            "audio_token_id": IMAGE_TOKEN,
        },
        with_image(50, input_features=torch.ones(1, 16, 400)),
    ),
}


def predicted(case, *arguments):
    job = ("--gpus", 1, "--seq-len", LENGTH, "--precision", "fp32", "--microbatches", 1)
    return run(case.config, "--json", *job, *arguments)


def forward(case, **options):
    """Returns the model, and a function that runs it."""
    torch.manual_seed(0)
    model = build(case.config, "cpu", attn_implementation="eager", experts_implementation="eager")
    inputs = {"input_ids": ONES, "use_cache": False} | case.inputs | options
    return model, lambda: model(**{k: v for k, v in inputs.items() if v is not None})


def solve_flops(system_shape, right_shape, *_, out_shape=None, **__):
    """The kernels invert the system, and multiply by that."""
    return 2 * right_shape.numel() * system_shape[-1]


class Contractions(torch.overrides.TorchFunctionMode):
    """Counts products that transformers writes as (a * b).sum(), which torch's counter misses."""

    def __init__(self):
        super().__init__()
        self.flops = 0
        self.product = None

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        name = getattr(function, "__name__", "")
        if name == "mul" and isinstance(args[1], torch.Tensor):
            broadcasts = result.numel() > max(args[0].numel(), args[1].numel())
            self.product = result if broadcasts or args[0] is self.product else self.product
        elif name == "sum" and args[0] is self.product:
            self.flops += 2 * args[0].numel()
        return result


def counted_flops(case):
    _, step = forward(case)
    solve = {torch.ops.aten.linalg_solve_triangular: solve_flops}
    with FlopCounterMode(display=False, custom_mapping=solve) as counter, Contractions() as more:
        step()
    return counter.get_total_flops() + more.flops


class Ledger:
    """The storages that autograd keeps, but for weights."""

    def __init__(self, model, remade):
        self.ignored = {t.untyped_storage().data_ptr(): t for t in model.state_dict().values()}
        self.remade = remade
        self.kept = {}

    def keep(self, tensor):
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in self.ignored and tensor.is_floating_point():
            self.kept[storage.data_ptr()] = storage
        return tensor

    def fused(self, function):
        def kernel(*args, **kwargs):
            if "rotary" not in function.__name__:
                for value in (*args, *kwargs.values()):
                    if isinstance(value, torch.Tensor) and value.requires_grad:
                        self.keep(value)
            with torch.autograd.graph.saved_tensors_hooks(lambda t: t, lambda t: t):
                result = function(*args, **kwargs)
            if function.__name__ == self.remade:
                self.ignored[result.untyped_storage().data_ptr()] = result
            return result

        return kernel


def saved_by_autograd(case):
    model, step = forward(case)
    ledger = Ledger(model, case.remade)
    with contextlib.ExitStack() as patches:
        for module in model.modules():
            if FUSED_MODULES.search(type(module).__name__):
                module.forward = ledger.fused(module.forward)
        for source in {sys.modules[type(module).__module__] for module in model.modules()}:
            for name in (name for name in KERNELS if hasattr(source, name)):
                fused = ledger.fused(getattr(source, name))
                patches.enter_context(mock.patch.object(source, name, fused))
        with torch.autograd.graph.saved_tensors_hooks(ledger.keep, lambda t: t):
            step()
    return sum(storage.nbytes() for storage in ledger.kept.values())


def tensor_bytes(value, seen):
    if id(value) in seen:
        return 0
    seen[id(value)] = value
    if isinstance(value, torch.Tensor):
        return value.nbytes if value.is_floating_point() else 0
    if isinstance(value, dict):
        return sum(tensor_bytes(item, seen) for item in value.values())
    if isinstance(value, (list, tuple)):
        return sum(tensor_bytes(item, seen) for item in value)
    return tensor_bytes(vars(value), seen) if "Cache" in str(type(value).__mro__) else 0


def cached_by_transformers(case, **options):
    model, step = forward(case, use_cache=True, **options)
    with torch.no_grad():
        model.eval()
        output = step()
    return tensor_bytes(output.get("past_key_values", output.get("cache_params")), {})


def cached(case, *arguments):
    return predicted(case, "--schedule", "serve", *arguments)["ranks"][0]["cache_bytes"]


def varied(case, **sizes):
    return Case(case.model_type, case.class_name, case.sizes | sizes, case.inputs)


class Parts(unittest.TestCase):
    def assert_ratio(self, ours, theirs, least, most):
        self.assertTrue(
            least <= ours / theirs <= most, f"{ours} is {ours / theirs:.3f} of {theirs}"
        )

    def test_parameters(self):
        for name, case in CASES.items():
            with self.subTest(name):
                counted = sum(p.numel() for p in build(case.config).parameters())
                self.assertEqual(predicted(case)["model"]["parameters"], counted)

    def test_flops(self):
        for name, case in CASES.items():
            with self.subTest(name):
                ours = predicted(case, "--attention", "eager")["model"]["forward_flops"]
                self.assert_ratio(ours, counted_flops(case), 0.97, 1.001)

    def test_saved_bytes(self):
        bounds = {
            "mamba": (1.1, 1.15),  # the GPU's scan also saves its result before the gate
            "lightning": (0.65, 1),  # transformers writes this scan out, and saves each chunk
            "merged patches": (0.75, 1),  # it keeps queries and keys from before their rotation
        }
        for name, case in CASES.items():
            with self.subTest(name):
                softmax = LENGTH * TEXT["vocab_size"] * 4
                ours = sum(layer["saved_bytes"] for layer in predicted(case)["layers"]) - softmax
                self.assert_ratio(ours, saved_by_autograd(case), *bounds.get(name, (0.92, 1.08)))

    def test_caches(self):
        """A convolution needs one input fewer than the taps that transformers keeps."""
        for name, case in CASES.items():
            if name in ("lru", "indexer", "compressed"):
                continue
            answer = {"decoder_input_ids": ONES[:, :1]} if name in ("t5", "bart") else {}
            least = 0.85 if re.search("delta|mamba|convolution", name) else 1
            with self.subTest(name):
                self.assert_ratio(cached(case), cached_by_transformers(case, **answer), least, 1)

    def test_the_cache_of_an_indexer(self):
        """transformers widens the latents that it keeps, so only the indexer's share compares."""
        narrow, wide = CASES["indexer"], varied(CASES["indexer"], index_head_dim=48)
        self.assertEqual(
            cached(wide) - cached(narrow),
            cached_by_transformers(wide) - cached_by_transformers(narrow),
        )

    def test_the_growth_of_a_compressed_cache(self):
        case, longer = CASES["compressed"], 5 * LENGTH
        theirs = cached_by_transformers(case, input_ids=torch.ones(1, longer, dtype=torch.long))
        self.assertEqual(
            cached(case, "--seq-len", longer) - cached(case), theirs - cached_by_transformers(case)
        )

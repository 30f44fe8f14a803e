"""The models that the checks and the benchmark use. None needs a download."""

import dataclasses
from typing import Any, Callable

import torch
from torch import nn


def vision(name, size=224, batch=2):
    import torchvision

    images, labels = torch.randn(batch, 3, size, size), torch.randint(1000, (batch,))
    model = getattr(torchvision.models, name)()
    return model, (images,), {}, lambda scores: nn.functional.cross_entropy(scores, labels)


def language(model, batch, length):
    tokens = torch.randint(model.config.vocab_size, (batch, length))
    return model, (), {"input_ids": tokens, "labels": tokens}, None


def gpt2(batch=4, length=128):
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(
        n_layer=4, n_embd=256, n_head=4, vocab_size=2000, bos_token_id=0, eos_token_id=0
    )
    model = GPT2LMHeadModel(config)
    model.loss_type = "ForCausalLM"
    return language(model, batch, length)


def llama(batch=4, length=128):
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        num_hidden_layers=4,
        hidden_size=256,
        intermediate_size=688,
        num_attention_heads=4,
        num_key_value_heads=2,
        vocab_size=2000,
    )
    return language(LlamaForCausalLM(config), batch, length)


# Each gives the model, its positional and keyword inputs, and its loss unless it has its own.
NAMED = {
    "ResNet-18": lambda: vision("resnet18"),
    "VGG-16": lambda: vision("vgg16"),
    "GPT-2": gpt2,
    "Llama": llama,
}


def plain_loss(model, args, kwargs, loss):
    output = model(*args, **kwargs)
    return loss(output) if loss else output.loss


class Wired(nn.Module):
    """Its parts, joined by a function."""

    def __init__(self, wiring, **parts):
        super().__init__()
        self.wiring = wiring
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *args, **kwargs):
        return self.wiring(self, *args, **kwargs)


def linears(names):
    return {name: nn.Linear(8, 8) for name in names}


class Block(nn.Module):
    def __init__(self, width, hidden):
        super().__init__()
        self.up, self.down = nn.Linear(width, hidden), nn.Linear(hidden, width)

    def forward(self, x):
        return x + self.down(self.up(x).relu())


class Lopsided(nn.Module):
    """Four heavy blocks and eight light ones, so that equal counts are a poor split."""

    WIDTH = 256

    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(*(Block(self.WIDTH, h) for h in [1024] * 4 + [192] * 8))

    def forward(self, x):
        return self.blocks(x)


@dataclasses.dataclass
class Job:
    """A small model with one batch. Without a target, the model gives its own loss."""

    model: nn.Module
    inputs: Any
    target: Any = None
    loss: Any = None


BATCH = 8
TINY = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4}
DECODER = {**TINY, "num_hidden_layers": 4, "num_key_value_heads": 2, "vocab_size": 100}


def tokens(length=12):
    """Some samples are padded, and the first ones, which serve as the example, are not."""
    ids, mask = torch.randint(2, 99, (BATCH, length)), torch.ones(BATCH, length, dtype=torch.long)
    mask[BATCH // 2 :, -3:] = 0
    return {"input_ids": ids, "attention_mask": mask, "labels": ids.masked_fill(mask == 0, -100)}


def sample_error(output, target):
    return nn.functional.mse_loss(output.sample, target)


def small_resnet():
    from torchvision.models.resnet import BasicBlock, ResNet

    model, images = ResNet(BasicBlock, [1, 1, 1, 1], 10), torch.randn(BATCH, 3, 40, 40)
    return Job(model, images, torch.randint(10, (BATCH,)), nn.functional.cross_entropy)


def small_vit():
    from transformers import ViTConfig, ViTForImageClassification

    config = ViTConfig(**TINY, num_hidden_layers=4, image_size=16, patch_size=4, num_labels=5)
    inputs = {"pixel_values": torch.randn(BATCH, 3, 16, 16), "labels": torch.randint(5, (BATCH,))}
    return Job(ViTForImageClassification(config), inputs)


def small_gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    drops = {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
    ends = {"bos_token_id": 0, "eos_token_id": 0}
    model = GPT2LMHeadModel(
        GPT2Config(n_layer=4, n_embd=32, n_head=4, vocab_size=100, **drops, **ends)
    )
    model.loss_type = "ForCausalLM"
    return Job(model, tokens())


def small_t5():
    from transformers import T5Config, T5ForConditionalGeneration

    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4}
    config = T5Config(**sizes, vocab_size=100, dropout_rate=0, decoder_start_token_id=0)
    return Job(T5ForConditionalGeneration(config), {**tokens(), "labels": tokens(7)["labels"]})


def small_llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    return Job(LlamaForCausalLM(LlamaConfig(**DECODER)), tokens())


def small_lora():
    from peft import LoraConfig, get_peft_model

    job = small_llama()
    adapters = LoraConfig(r=4, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    return Job(get_peft_model(job.model, adapters), job.inputs)


def small_llava():
    from transformers import (
        CLIPVisionConfig,
        LlamaConfig,
        LlavaConfig,
        LlavaForConditionalGeneration,
    )

    vision = CLIPVisionConfig(**TINY, num_hidden_layers=3, image_size=8, patch_size=4)
    config = LlavaConfig(
        vision_config=vision, text_config=LlamaConfig(**DECODER), image_token_index=99
    )
    inputs = {**tokens(), "pixel_values": torch.randn(BATCH, 3, 8, 8)}
    inputs["input_ids"][:, 1:5] = 99
    return Job(LlavaForConditionalGeneration(config), inputs)


def small_experts(implementation="eager"):
    """With an auxiliary loss, which reads every block's router."""
    from transformers import MixtralConfig, MixtralForCausalLM

    routing = {"num_local_experts": 4, "output_router_logits": True, "router_aux_loss_coef": 0.1}
    config = MixtralConfig(**DECODER, **routing, experts_implementation=implementation)
    return Job(MixtralForCausalLM(config), tokens())


def small_dit():
    from diffusers import DiTTransformer2DModel

    sizes = {"num_attention_heads": 2, "attention_head_dim": 8, "num_layers": 4, "sample_size": 8}
    model = DiTTransformer2DModel(**sizes, num_embeds_ada_norm=10)
    for block in model.transformer_blocks:
        block.norm1.emb.class_embedder.dropout_prob = 0
    noisy, noise = torch.randn(2, BATCH, 4, 8, 8)
    conditions = {
        "timestep": torch.randint(999, (BATCH,)),
        "class_labels": torch.randint(10, (BATCH,)),
    }
    return Job(model, {"hidden_states": noisy, **conditions}, noise, sample_error)


def small_unet():
    from diffusers import UNet2DModel

    model = UNet2DModel(
        block_out_channels=(8, 16),
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        norm_num_groups=4,
    )
    noisy, noise = torch.randn(2, BATCH, 3, 8, 8)
    return Job(model, (noisy, torch.randint(999, (BATCH,))), noise, sample_error)


SMALL: dict[str, Callable[[], Job]] = {
    "resnet": small_resnet,
    "vit": small_vit,
    "gpt2": small_gpt2,
    "t5": small_t5,
    "llama": small_llama,
    "lora": small_lora,
    "llava": small_llava,
    "experts": small_experts,
    "dit": small_dit,
    "unet": small_unet,
}

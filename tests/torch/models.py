"""The models that the checks and the benchmark use. None needs a download."""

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

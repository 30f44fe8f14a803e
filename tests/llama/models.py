"""Writes GGUF files of zeros that llama.cpp loads, and the config.json of some."""

import math
import struct

F32, F16, U32, I32, FLOAT, STRING, ARRAY = 0, 1, 4, 5, 6, 8, 9
HIDDEN, HEADS, KV_HEADS, VOCABULARY, BLOCKS = 512, 8, 2, 8192, 12
KV = HIDDEN // HEADS * KV_HEADS


def _string(text):
    return struct.pack("<Q", len(text)) + text.encode()


def _value(value):
    if isinstance(value, str):
        return struct.pack("<I", STRING) + _string(value)
    if isinstance(value, list):
        return struct.pack(f"<IIQ{len(value)}i", ARRAY, I32, len(value), *value)
    return (
        struct.pack("<If", FLOAT, value)
        if isinstance(value, float)
        else struct.pack("<II", U32, value)
    )


def write(path, architecture, keys, tensors):
    """Shapes are innermost first."""
    keys = {
        "block_count": BLOCKS,
        "context_length": 8192,
        "embedding_length": HIDDEN,
        "attention.head_count": HEADS,
        "attention.head_count_kv": KV_HEADS,
        "attention.layer_norm_rms_epsilon": 1e-5,
        "vocab_size": VOCABULARY,
        **keys,
    }
    pairs = {"general.architecture": architecture, "tokenizer.ggml.model": "none"}
    pairs.update({f"{architecture}.{key}": value for key, value in keys.items()})
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(pairs))
    header += b"".join(_string(key) + _value(value) for key, value in pairs.items())
    offset = 0
    for name, shape in tensors.items():
        wide = len(shape) == 1 or "gate_inp" in name
        header += _string(f"{name}.weight")
        header += struct.pack(
            f"<I{len(shape)}QIQ", len(shape), *shape, F32 if wide else F16, offset
        )
        offset += math.prod(shape) * (4 if wide else 2)
    with open(path, "wb") as file:
        file.write(header)
        file.truncate(-(-len(header) // 32) * 32 + offset)


def _tensors(feed_forward, tied=False):
    tensors = {"token_embd": [HIDDEN, VOCABULARY], "output_norm": [HIDDEN]}
    if not tied:
        tensors["output"] = [HIDDEN, VOCABULARY]
    for block in range(BLOCKS):
        own = {
            "attn_norm": [HIDDEN],
            "attn_q": [HIDDEN, HIDDEN],
            "attn_k": [HIDDEN, KV],
            "attn_v": [HIDDEN, KV],
            "attn_output": [HIDDEN, HIDDEN],
            "ffn_norm": [HIDDEN],
            **feed_forward(block),
        }
        tensors.update({f"blk.{block}.{name}": shape for name, shape in own.items()})
    return tensors


def _mlp(width, *experts):
    end = "_exps" if experts else ""
    up, down = [HIDDEN, width, *experts], [width, HIDDEN, *experts]
    return {f"ffn_gate{end}": up, f"ffn_up{end}": up, f"ffn_down{end}": down}


def dense(path, width=1536):
    write(path, "llama", {"feed_forward_length": width}, _tensors(lambda _: _mlp(width)))
    return config("llama", intermediate_size=width)


def experts(path):
    keys = {"feed_forward_length": 256, "expert_count": 8, "expert_used_count": 2}
    write(path, "llama", keys, _tensors(lambda _: {"ffn_gate_inp": [HIDDEN, 8], **_mlp(256, 8)}))
    return config("mixtral", intermediate_size=256, num_local_experts=8, num_experts_per_tok=2)


def uneven(path):
    widths = [4096] * 3 + [512] * (BLOCKS - 3)
    write(path, "deci", {"feed_forward_length": widths}, _tensors(lambda b: _mlp(widths[b])))


def windowed(path):
    """Its logits are tied, too."""
    keys = {"feed_forward_length": 1024, "attention.sliding_window": 300}
    norms = {"post_attention_norm": [HIDDEN], "post_ffw_norm": [HIDDEN]}
    write(path, "gemma2", keys, _tensors(lambda _: {**norms, **_mlp(1024)}, tied=True))


def config(model_type, **more):
    return {
        "model_type": model_type,
        "num_hidden_layers": BLOCKS,
        "hidden_size": HIDDEN,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KV_HEADS,
        "vocab_size": VOCABULARY,
        **more,
    }

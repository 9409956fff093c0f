"""A checkpoint in the layout of WebOrganizer's, and what its network computes, written out plainly."""

import json

import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional
from transformers import AutoTokenizer

WIDTH, HEADS, LAYERS, BASE = 32, 2, 2, 500_000


def random_checkpoint(folder, tokenizer_folder, labels, scaling):
    tokenizer = AutoTokenizer.from_pretrained(tokenizer_folder)
    tokenizer.save_pretrained(folder)
    shapes = {
        "classifier": (len(labels), WIDTH),
        "new.pooler.dense": (WIDTH, WIDTH),
        "new.embeddings.LayerNorm": (WIDTH,),
    }
    layer = {
        "attention.qkv_proj": (3 * WIDTH, WIDTH),
        "attention.o_proj": (WIDTH, WIDTH),
        "mlp.up_gate_proj": (4 * WIDTH, WIDTH),
        "mlp.down_proj": (WIDTH, 2 * WIDTH),
        "attn_ln": (WIDTH,),
        "mlp_ln": (WIDTH,),
    }
    shapes |= {f"new.encoder.layer.{n}.{name}": shape for n in range(LAYERS) for name, shape in layer.items()}
    torch.manual_seed(0)
    weights = {f"{name}.weight": torch.randn(shape) / 3 + (len(shape) == 1) for name, shape in shapes.items()}
    weights |= {
        f"{name}.bias": torch.randn(shape[0]) / 9 for name, shape in shapes.items() if "up_gate" not in name
    }
    weights["new.embeddings.word_embeddings.weight"] = torch.randn(len(tokenizer), WIDTH)
    save_file(weights, folder / "model.safetensors")
    config = {
        "model_type": "new",
        "architectures": ["NewForSequenceClassification"],
        "auto_map": {"AutoConfig": "Alibaba-NLP/new-impl--configuration.NewConfig"},
        "id2label": dict(enumerate(labels)),
        "vocab_size": len(tokenizer),
        "hidden_size": WIDTH,
        "intermediate_size": 2 * WIDTH,
        "num_attention_heads": HEADS,
        "num_hidden_layers": LAYERS,
        "max_position_embeddings": 8192,
        "type_vocab_size": 0,
        "pad_token_id": 0,
        "position_embedding_type": "rope",
        "rope_theta": BASE,
        "rope_scaling": scaling,
        "use_memory_efficient_attention": True,
    }
    (folder / "config.json").write_text(json.dumps(config))
    return tokenizer


def gte_logits(folder, ids):
    weights, size = load_file(folder / "model.safetensors"), WIDTH // HEADS
    factor = (json.loads((folder / "config.json").read_text())["rope_scaling"] or {"factor": 1})["factor"]
    frequencies = (BASE * factor) ** -(torch.arange(0, size, 2) / size) / factor ** (2 / size)
    angles = torch.outer(torch.arange(len(ids)), frequencies).repeat(1, 2)

    def linear(name, values):
        return functional.linear(values, weights[f"{name}.weight"], weights.get(f"{name}.bias"))

    def norm(name, values):
        return functional.layer_norm(
            values, [WIDTH], weights[f"{name}.weight"], weights[f"{name}.bias"], 1e-12
        )

    def rotate(values):
        first, second = values.chunk(2, -1)
        return values * angles.cos() + torch.cat([-second, first], -1) * angles.sin()

    states = norm("new.embeddings.LayerNorm", weights["new.embeddings.word_embeddings.weight"][ids])
    for layer in (f"new.encoder.layer.{number}" for number in range(LAYERS)):
        query, key, value = (
            linear(f"{layer}.attention.qkv_proj", states).view(-1, 3, HEADS, size).permute(1, 2, 0, 3)
        )
        mixed = (rotate(query) @ rotate(key).mT / size**0.5).softmax(-1) @ value
        states = norm(
            f"{layer}.attn_ln", states + linear(f"{layer}.attention.o_proj", mixed.transpose(0, 1).flatten(1))
        )
        up, gate = linear(f"{layer}.mlp.up_gate_proj", states).chunk(2, -1)
        states = norm(
            f"{layer}.mlp_ln", states + linear(f"{layer}.mlp.down_proj", functional.gelu(gate) * up)
        )
    return linear("classifier", linear("new.pooler.dense", states[0]).tanh())

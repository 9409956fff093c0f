"""A decoder's weights as transformers knows them, with no code of our own.

The Llama style is a Llama. No class has DCLM's layers as such, but OLMoE with one expert differs only in
normalising by root mean square. That is LayerNorm wherever the input's mean is zero, so the means are taken
out of the weights that write such inputs.
"""

from typing import Any

from torch import Tensor

from crawlmill.data.vocabulary import Vocabulary
from crawlmill.jobs.train.decoder import EPSILON, padded_vocabulary
from crawlmill.jobs.train.scales import Scale

_OUTSIDE = {"embedding": "model.embed_tokens", "norm": "model.norm", "head": "lm_head"}


def exported(name: str, weight: Tensor, scale: Scale) -> dict[str, Tensor]:
    """What stands for one of our parameters."""
    is_dclm, parts = scale.style == "dclm", name.split(".")

    def centred(values: Tensor, axis: int = 0) -> Tensor:
        return values - values.mean(axis, keepdim=True) if is_dclm else values

    if parts[0] != "blocks":
        return {f"{_OUTSIDE[parts[0]]}.weight": centred(weight, 1) if parts[0] == "embedding" else weight}
    mlp = "mlp.experts.0" if is_dclm else "mlp"
    match parts[2]:
        case "qkv":
            query, key, value = weight.chunk(3)
            found = {
                "self_attn.q_proj": centred(query),
                "self_attn.k_proj": centred(key),
                "self_attn.v_proj": value,
            }
        case "gate_up":
            found = dict(zip((f"{mlp}.gate_proj", f"{mlp}.up_proj"), weight.chunk(2), strict=True))
            found |= {"mlp.gate": weight.new_zeros(1, scale.width)} if is_dclm else {}
        case "attention_out" | "mlp_out":
            found = {
                "self_attn.o_proj" if parts[2] == "attention_out" else f"{mlp}.down_proj": centred(weight)
            }
        case "query_norm" | "key_norm":
            found = {f"self_attn.{parts[2][0]}_norm": weight}
        case _:
            found = {
                "input_layernorm" if parts[2] == "attention_norm" else "post_attention_layernorm": weight
            }
    return {f"model.layers.{parts[1]}.{key}.weight": each.clone() for key, each in found.items()}


def exported_config(scale: Scale, vocabulary: Vocabulary) -> dict[str, Any]:
    is_dclm = scale.style == "dclm"
    return {
        "model_type": "olmoe" if is_dclm else "llama",
        "architectures": ["OlmoeForCausalLM" if is_dclm else "LlamaForCausalLM"],
        **({"num_experts": 1, "num_experts_per_tok": 1} if is_dclm else {}),
        "tie_word_embeddings": not is_dclm,
        "vocab_size": padded_vocabulary(vocabulary.size),
        "hidden_size": scale.width,
        "intermediate_size": scale.hidden,
        "num_hidden_layers": scale.layers,
        "num_attention_heads": scale.heads,
        "num_key_value_heads": scale.heads,
        "max_position_embeddings": scale.context,
        "rms_norm_eps": EPSILON,
        "rope_theta": scale.rope_base,
        "bos_token_id": vocabulary.end_of_text_id,
        "eos_token_id": vocabulary.end_of_text_id,
        "pad_token_id": None,
        "dtype": "float32",
    }

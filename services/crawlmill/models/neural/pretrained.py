"""Loads a folder in the layout of transformers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
import torch
import transformers

from crawlmill.core.errors import UsageError

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

_PLAIN_GTE = {
    "position_embedding_type": "rope",
    "layer_norm_type": "layer_norm",
    "logn_attention_scale": False,
    "pack_qkv": True,
}


def load_pretrained(
    kind: Any, folder: Path, remote_code: bool = False, dtype: torch.dtype = torch.float32
) -> Any:
    """`kind` is one of the Auto classes."""
    with _loading(folder):
        model, notes = kind.from_pretrained(
            folder,
            config=_config(folder, remote_code),
            trust_remote_code=remote_code,
            use_safetensors=True,
            dtype=dtype,
            output_loading_info=True,
        )
    # Transformers would fill the gap with random numbers. A bare encoder's pooler is never used.
    gaps = [key for key in notes["missing_keys"] if kind is not transformers.AutoModel or "pooler" not in key]
    if gaps:
        raise UsageError(folder, f"it has no weights for {min(gaps)}", "Name a model trained for this task.")
    return model.eval()


def load_tokenizer(folder: Path) -> Any:
    with _loading(folder):
        # With a blank configuration, so that the model's own is not read and cannot ask for code.
        stored = _stored(folder)
        blank = transformers.PreTrainedConfig(tokenizer_class=stored.get("tokenizer_class"))
        config = blank if stored.get("auto_map") else None
        return transformers.AutoTokenizer.from_pretrained(folder, config=config, trust_remote_code=False)


def _stored(folder: Path) -> dict[str, Any]:
    return dict(orjson.loads((folder / "config.json").read_bytes()))


def _config(folder: Path, remote_code: bool) -> Any:
    stored = _stored(folder)
    if stored.get("model_type") == "new" and _PLAIN_GTE.items() <= (_PLAIN_GTE | stored).items():
        return _as_gte(stored)
    is_known = stored.get("model_type") in transformers.CONFIG_MAPPING
    if stored.get("auto_map") and not (is_known or remote_code):
        remedy = "If you trust it, set remote_code: true in the recipe's section, or pass --remote-code."
        raise UsageError(folder, "it needs to run code of its own", remedy)
    if remote_code and (elsewhere := [v for v in stored.get("auto_map", {}).values() if "--" in str(v)]):
        cause = f"its code is in another repository ({elsewhere[0]}), where it could change unnoticed"
        raise UsageError(folder, cause, "Copy that code into a folder with the model, and mend its auto_map.")
    return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=remote_code)


def _as_gte(stored: dict[str, Any]) -> Any:
    """WebOrganizer's checkpoints name code that fails under transformers 5, which has the same network."""
    scaling = stored.get("rope_scaling") or {"type": "ntk", "factor": 1.0}
    if scaling["type"] != "ntk" or scaling.get("mixed_b"):
        raise ValueError(f"its rope_scaling of {scaling} is not supported")
    # That code multiplies the base by the factor, and then divides every frequency by a root of it.
    factor, head_size = float(scaling["factor"]), stored["hidden_size"] // stored["num_attention_heads"]
    rope = {
        "rope_type": "linear",
        "rope_theta": float(stored.get("rope_theta", 10_000)) * factor,
        "factor": factor ** (2 / head_size),
    }
    wanted = {*transformers.GteConfig.__annotations__, "id2label", "problem_type"}
    return transformers.GteConfig(**{k: v for k, v in stored.items() if k in wanted}, rope_parameters=rope)


@contextmanager
def _loading(folder: Path) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:  # of many libraries, with no common base
        cause = f"transformers cannot load it ({' '.join(str(error).split())[:300]})"
        raise UsageError(
            folder, cause, "It needs config.json, a tokenizer, and safetensors weights."
        ) from error

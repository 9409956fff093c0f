"""Run in the environment that has lm-eval. Prints JSON."""

import json
import sys
import tempfile
import time
from pathlib import Path

import torch


def likelihoods(folder: str, file: str) -> dict:
    from lm_eval.models.huggingface import HFLM

    found = {}
    requests = {
        name: [(("", ""), a, b) for a, b in each] for name, each in json.loads(Path(file).read_text()).items()
    }
    models = [HFLM(folder, dtype="float32", device="cpu", batch_size=size) for size in (1, 8)]
    for name, each in requests.items():
        times = []
        for model in models:
            started = time.process_time()
            totals = [total for total, _ in model._loglikelihood_tokens(each, disable_tqdm=True)]
            times.append(time.process_time() - started)
        found[name] = {"seconds": min(times), "totals": totals}
    return found


def trainer(folder: str, context: str, steps: str) -> dict:
    import transformers

    model, ends = transformers.AutoModelForCausalLM.from_pretrained(folder), []
    rows = torch.randint(50_000, (int(steps), int(context)))

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            ends.append(time.perf_counter())

    with tempfile.TemporaryDirectory() as output:
        options = {"use_cpu": not torch.cuda.is_available(), "save_strategy": "no", "disable_tqdm": True}
        arguments = transformers.TrainingArguments(
            output, per_device_train_batch_size=1, num_train_epochs=1, bf16=True, report_to=[], **options
        )
        data = [{"input_ids": row, "labels": row} for row in rows]
        transformers.Trainer(model, arguments, train_dataset=data, callbacks=[Clock]).train()
    return {"tokens_per_second": rows[1:].numel() / (ends[-1] - ends[0])}


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))

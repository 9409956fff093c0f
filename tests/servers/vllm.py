"""A real vLLM on the CPU, with a small Llama. `make test-vllm` installs it."""

import re
from contextlib import suppress
from urllib.request import urlopen

import pytest

from crawlmill.models.fetch import fetch_folder
from tests.servers.process import TOOLS, Server, free_ports

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FOLDER = TOOLS.with_name(".vllm")


class Vllm(Server):
    def __init__(self, log):
        if not (FOLDER / "installed").exists():
            pytest.skip("vLLM is not set up; `make test-vllm` does that")
        [port] = free_ports(1)
        self.url = f"http://127.0.0.1:{port}"
        options = {
            "model": fetch_folder(f"hf://{MODEL}"),
            "served-model-name": MODEL,
            "host": "127.0.0.1",
            "port": port,
            "dtype": "bfloat16",
            "max-model-len": 8192,
            "max-num-seqs": 16,
        }
        command = [FOLDER / "bin/python", "-m", "vllm.entrypoints.openai.api_server", "--enforce-eager"]
        environment = {
            **dict.fromkeys(
                ("VLLM_NO_USAGE_STATS", "DO_NOT_TRACK", "HF_HUB_OFFLINE", "OMP_NUM_THREADS"), "1"
            ),
            "VLLM_HOST_IP": "127.0.0.1",
            "GLOO_SOCKET_IFNAME": "lo",
            "VLLM_CPU_KVCACHE_SPACE": "2",
            "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        super().__init__([*command, *flags], log, self._is_healthy, environment)

    def counter(self, name):
        with urlopen(f"{self.url}/metrics") as page:
            return sum(map(float, re.findall(rf"^vllm:{name}_total\S* (\S+)$", page.read().decode(), re.M)))

    def kill(self):
        """Gently, or its engine's process would live on."""
        if self.process:
            self.process.terminate()
            self.process.wait()

    def _is_healthy(self):
        with suppress(OSError), urlopen(f"{self.url}/health"):
            return True

import json
import random
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub.constants
import pytest

from crawlmill.core.errors import CrawlmillError, UsageError
from crawlmill.models import fetch as fetching
from crawlmill.models.fetch import GPT_NEOX, digest, fetch
from tests.servers.web import CUT, DROP, STALL, WebServer

pytestmark = pytest.mark.usefixtures("cache")

CONTENT = random.Random(0).randbytes(200_000)


@pytest.fixture
def web(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/model.bin").write_bytes(CONTENT)
    with WebServer(tmp_path / "site") as server:
        yield server


@pytest.fixture
def empty_hub_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))


@pytest.mark.usefixtures("empty_hub_cache")
def test_a_hub_file_is_downloaded_once(monkeypatch):
    path = fetch("hf://EleutherAI/pythia-70m/tokenizer.json")
    assert json.loads(path.read_bytes())["model"]["vocab"]["<|endoftext|>"] == 0
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)
    assert fetch("hf://EleutherAI/pythia-70m/tokenizer.json") == path
    assert fetch(f"hf://EleutherAI/pythia-70m@{path.parent.name}/tokenizer.json") == path


@pytest.mark.usefixtures("empty_hub_cache")
def test_a_model_that_cannot_be_had_says_how_to_supply_it(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    reference = "hf://owner/repo@v1/folder/model.bin"
    with pytest.raises(
        CrawlmillError, match=rf"{reference}: the download failed.*model\.bin.*CRAWLMILL_MODELS"
    ):
        fetch(reference)
    (tmp_path / "model.bin").write_bytes(CONTENT)
    monkeypatch.setenv("CRAWLMILL_MODELS", str(tmp_path))
    assert fetch(reference) == tmp_path / "model.bin"


@pytest.mark.parametrize(
    "reference", ["", "missing.bin", ".", "starter/other", "hf://owner/repo", "hf://a/b/"]
)
def test_a_wrong_reference_is_told_the_right_forms(reference):
    with pytest.raises(UsageError, match="OWNER/REPO"):
        fetch(reference)


def test_workers_that_start_together_download_once(web):
    with ThreadPoolExecutor(4) as workers:
        paths = set(workers.map(fetch, [f"{web.url}/model.bin"] * 8))
    assert [path.read_bytes() for path in paths] == [CONTENT]
    assert len(web.requests) == 1


@pytest.mark.parametrize(
    ("fault", "framing"),
    [(CUT, "length"), (CUT, "chunks"), (STALL, "length"), (DROP, "length"), (404, "length")],
)
def test_a_failed_download_leaves_nothing_and_can_be_repeated(web, cache, monkeypatch, fault, framing):
    web.framing = framing
    web.fail(fault)
    with monkeypatch.context() as patch:
        patch.setattr(fetching, "STALL_SECONDS", 0.5)
        with pytest.raises(CrawlmillError, match=r"model\.bin: the download failed"):
            fetch(f"{web.url}/model.bin")
    assert not list(cache.rglob("*model.bin*"))
    assert fetch(f"{web.url}/model.bin").read_bytes() == CONTENT


@pytest.mark.parametrize("size", [10, 1 << 24])
def test_a_digest_follows_the_content_and_not_the_path(tmp_path, size):
    first, second = tmp_path / "first", tmp_path / "second"
    first.write_bytes(bytes(size))
    second.write_bytes(bytes(size))
    assert digest(str(first)) == digest(str(second)) == digest(str(first))
    first.write_bytes(b"x" + bytes(size - 1))
    assert digest(str(first)) != digest(str(second))


def test_one_tokenizer_never_stands_in_for_another(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setenv("CRAWLMILL_MODELS", str(tmp_path))
    (tmp_path / "tokenizer.json").write_text("{}")
    assert fetch(GPT_NEOX) == tmp_path / "tokenizer.json"
    with pytest.raises(CrawlmillError, match=r"get other/tokenizer\.json"):
        fetch("hf://owner/other/tokenizer.json")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/tokenizer.json").write_text("{}")
    assert fetch("hf://owner/other/tokenizer.json") == tmp_path / "other/tokenizer.json"

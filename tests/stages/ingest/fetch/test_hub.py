import json

import pytest

from crawlmill.core.errors import UsageError
from crawlmill.stages.ingest.readers.read import read_source
from crawlmill.stages.ingest.readers.settings import ReadSettings
from crawlmill.stages.ingest.sources import find_inputs, open_source
from tests.samples import write_jsonl
from tests.servers.web import WebServer


def test_a_dataset_is_listed_and_read_and_only_the_hub_sees_the_token(tmp_path, monkeypatch):
    names = ["README.md", "data/a b.jsonl", "data/c.jsonl", "other/d.jsonl"]
    (tree := tmp_path / "api/datasets/own/pages/tree/main").parent.mkdir(parents=True)
    tree.write_text(json.dumps([{"type": "file", "path": name, "size": 1, "oid": "0"} for name in names]))
    write_jsonl(tmp_path / "blob", [{"text": "hello"}])
    with WebServer(tmp_path) as hub, WebServer(tmp_path) as storage:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_TOKEN", "secret")
        hub.redirects = {"/datasets/own/pages/resolve/main/data/a b.jsonl": f"{storage.url}/blob"}
        counts = [len(find_inputs([f"hf://datasets/own/pages{path}"])) for path in ("", "/data", "/**/d.*")]
        assert counts == [3, 2, 1]
        [piece] = read_source(open_source(find_inputs(["hf://datasets/own/pages"])[0]), ReadSettings())
        assert piece.rows["text"].to_pylist() == ["hello"]
        assert hub.requests[-1][1]["Authorization"] == "Bearer secret"
        assert {headers["Authorization"] for _, headers in storage.requests} == {None}
        with pytest.raises(UsageError, match="cannot be listed"):
            find_inputs(["hf://datasets/own/missing"])
        with pytest.raises(UsageError, match="outside the allowed"):
            find_inputs(["hf://datasets/own/pages"], allowed=["/data"])

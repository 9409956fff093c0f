from pathlib import Path

import pytest

from crawlmill.core.files import write_folder


def test_a_folder_that_cannot_be_replaced_stays(tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/old").touch()
    rename = Path.rename
    monkeypatch.setattr(
        Path, "rename", lambda path, to: 1 / 0 if path.suffix == ".partial" else rename(path, to)
    )
    with pytest.raises(ZeroDivisionError), write_folder(tmp_path / "model") as folder:
        (folder / "new").touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["model", "old"]

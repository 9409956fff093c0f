import os
import secrets
from pathlib import Path

import pytest

from tests.servers.llm import ScriptedLlm
from tests.servers.s3 import BUCKET, s3_server

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", AWS_EC2_METADATA_DISABLED="true")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def real_data():
    """Real pages and DCLM's decisions on them. The pages belong to their authors, so they are kept apart."""
    folder = Path(os.environ.get("CRAWLMILL_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the real test data is not at {folder}; set CRAWLMILL_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture
def s3_prefix(s3):
    return f"s3://{BUCKET}/{secrets.token_hex(4)}"


@pytest.fixture(params=["disk", "s3"])
def place(request, tmp_path):
    """For a store, on each kind of storage."""
    return request.getfixturevalue("s3_prefix") if request.param == "s3" else str(tmp_path / "store")


@pytest.fixture
def llm():
    with ScriptedLlm() as server:
        yield server


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"A skipped test fails under CI=true. {report.longrepr}"
    return report

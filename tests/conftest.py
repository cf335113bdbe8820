import shutil

import pytest
from hypothesis import HealthCheck, Phase, settings
from support import Project, require

from reportgen.engine.backends import _local_cluster

# The examples are small already, and shrinking one through whole runs takes minutes.
settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=30,
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, capsys)


@pytest.fixture(scope="module")
def cluster():
    with _local_cluster(2) as running:
        yield running


@pytest.fixture(params=["memory", "streaming", "dask"])
def engine(request):
    address = {"address": request.getfixturevalue("cluster").scheduler_address} if request.param == "dask" else {}
    return {"name": request.param, "batch_rows": 40, **address}


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])

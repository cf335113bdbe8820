import pytest
from hypothesis import HealthCheck, settings
from support import Project

settings.register_profile(
    "seeded", derandomize=True, max_examples=30, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, capsys)

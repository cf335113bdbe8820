import pytest
from hypothesis import HealthCheck, Phase, settings
from support import Project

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

"""A new task is one class and its line in the config."""

from support import sample

from reportgen.config.schema import Config
from reportgen.metrics.tasks import Binary


class Screening(Binary):
    name = "screening"
    calibration_words = Binary.calibration_words._replace(promise="Seven in ten such cases should be referred.")


def test_a_task_with_a_name_of_its_own_is_run_rendered_and_verified(project, monkeypatch):
    monkeypatch.setattr(Config, "task", property(lambda config: Screening()))
    project.configure(sample())
    assert project.run().status == 0
    again = project.folder / "again"
    assert project.cli("render", project.out / "results.json", "-o", again).status == 0
    assert Screening.calibration_words.promise in (again / "report.html").read_text()
    assert project.cli("verify", project.out).status == 0

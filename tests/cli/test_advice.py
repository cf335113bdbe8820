"""Advice on config keys goes to the terminal, and stays out of the report."""

import pytest
from support import sample


@pytest.mark.parametrize(("decide", "is_advised"), [(None, True), ({"dataset": "north"}, False)])
def test_the_terminal_says_how_to_name_the_dataset_that_counts(project, decide, is_advised):
    models, datasets = {"m": {"score": "s"}, "n": {"score": "t"}}, {"north": "data.csv", "south": "data.csv"}
    project.configure(sample(100), models=models, datasets=datasets, decide=decide)
    outcome = project.run("--format", "markdown", "--set", "report.sections=[summary]")
    assert ("decide.dataset" in outcome.out) == is_advised
    assert "decide.dataset" not in (project.out / "report.md").read_text()

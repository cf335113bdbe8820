"""The steps of a draft, in order."""

from pathlib import Path

from reportgen.config.schema import DataFile
from reportgen.data.chunk import Chunk
from reportgen.drafting import dependence, gaps, rows, stacking
from reportgen.drafting.bands import suggest_bands
from reportgen.drafting.excerpt import Excerpt, Variable
from reportgen.drafting.label import draft_label, keep_label_and_models_apart
from reportgen.drafting.leftovers import explain_leftovers, suggest_search
from reportgen.drafting.models import ModelDrafter
from reportgen.drafting.multilabel import draft_multilabel
from reportgen.drafting.nesting import with_paths
from reportgen.drafting.profiling import excerpt_of
from reportgen.drafting.reading import open_unknown
from reportgen.drafting.resampling import find_resampling
from reportgen.drafting.saving import path_from
from reportgen.drafting.sketch import Sketch
from reportgen.drafting.suggestions import suggest_comparisons, suggest_decide, suggest_for_scores
from reportgen.drafting.tag_lists import find_tag_lists
from reportgen.drafting.task import draft_task
from reportgen.drafting.writing import as_yaml
from reportgen.errors import ReportgenError
from reportgen.names import Names
from reportgen.words.text import one_of, quote


def draft(file: DataFile, label: str | None, folder: Path) -> str:
    """The text of a config that is to be saved in `folder`. `label` is the user's own choice."""
    path = str(file.path)
    opened = open_unknown(file)
    sketch = Sketch(dataset_keys=opened.keys)
    chunk = with_paths(opened.chunk)
    excerpt = excerpt_of(chunk)
    if marks := gaps.find_missing_values(chunk, excerpt):
        chunk = gaps.blanked(chunk, marks)
        excerpt = excerpt_of(chunk)

    rows.draft_splits(sketch, excerpt)
    rows.draft_weight(sketch, excerpt)
    count = rows.draft_count(sketch, excerpt)
    resampling = find_resampling(excerpt)
    label = _as_in_the_data(label, excerpt, path)
    layout = {column.name for column in (*resampling.columns, *stacking.model_columns(excerpt))}
    content = excerpt.without((layout | sketch.used | set(sketch.reasons)) - {label})
    labels = _draft_task_and_models(sketch, chunk, content, count, label, path)
    truth = [excerpt.variables[name] for name in labels]
    stacking.draft_stacking(sketch, excerpt, truth, resampling)
    dependence.draft_folds(sketch, excerpt, truth, resampling)
    dependence.suggest_cluster(sketch, excerpt, resampling)
    gaps.draft_missing(sketch, excerpt, marks)
    suggest_bands(sketch, excerpt)
    explain_leftovers(sketch, excerpt)
    suggest_decide(sketch)
    suggest_search(sketch, excerpt)
    suggest_comparisons(sketch)

    source = file.model_dump(exclude_defaults=True) | {"path": path_from(folder, path)}
    title = Path(path.partition("?")[0]).name.split(".")[0].strip("*-_ ") or "data"
    return as_yaml(sketch, title, source, list(chunk.columns), opened.drawn.description)


def _as_in_the_data(label: str | None, excerpt: Excerpt, path: str) -> str | None:
    if label is None:
        return None
    position = Names(excerpt.names).find(label)
    if position is None:
        raise ReportgenError(f"{path}: --label: there is no column {quote(label)}.{one_of(label, excerpt.names)}")
    return excerpt.names[position]


def _draft_task_and_models(
    sketch: Sketch, chunk: Chunk, excerpt: Excerpt, count: Variable | None, label: str | None, path: str
) -> list[str]:
    """Gives the plain columns that hold the truth."""
    before = set(sketch.used)
    lists = find_tag_lists(chunk, excerpt)
    # The first of a case's several tags is not its class.
    excerpt = excerpt.without({f"{name}.0" for name, found in lists.items() if found.has_several} - {label})
    if not draft_multilabel(sketch, excerpt, lists, label):
        outputs = draft_label(sketch, excerpt.expanded(count.scores) if count else excerpt, label, path)
        positive = draft_task(sketch, outputs)
        ModelDrafter(sketch, outputs, positive).draft()
        if any("score" in model.settings and "scale" not in model.settings for model in sketch.models):
            suggest_for_scores(sketch)
    keep_label_and_models_apart(sketch)
    return [name for name in excerpt.variables if name in sketch.used - before]

"""Which columns of a dataset the config reads, and for what."""

from dataclasses import dataclass, field
from typing import NamedTuple

from reportgen.config.fields import AUTO, CLASS
from reportgen.config.loading import Loaded
from reportgen.config.schema import Config, ModelFile, Range, SliceColumn, is_date_range
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, one_of, quote
from reportgen.i18n.translation import Message
from reportgen.io.chunk import Kind
from reportgen.io.class_map import ClassMap, classes_of_columns, score_columns
from reportgen.io.tags import TagColumns

# Columns that reading adds: each row's day, where a period picks the rows, and its row in the dataset's `labels`.
DAY, LABEL_ROW = "(day)", "(row of labels)"
_NO_LABEL = ""  # stands for the label of a dataset that has none


@dataclass
class SearchedColumns:
    """The columns that `find_slices` reads, and those that it may not."""

    chosen: bool  # by the user, instead of by `auto`
    columns: dict[str, str] = field(default_factory=dict)  # by the config's name of a column, the data's
    left_out: dict[str, Message] = field(default_factory=dict)

    def leave_out(self, title: str, reason: Message) -> None:
        del self.columns[title]
        self.left_out[title] = reason


@dataclass
class JoinedFile:
    settings: ModelFile
    id: list[str]  # empty in a join by position
    columns: dict[str, Kind] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)  # the name that each column goes by once it is joined
    fold: str | None = None  # the column of folds, which the file need not have


class SlicedColumn(NamedTuple):
    spec: SliceColumn
    column: str

    @property
    def key(self) -> tuple[str, str]:
        """What identifies this cut of this column in every slicing."""
        return self.spec.title, self.column


class Layout:
    """The columns that a dataset is read for. All names are the data's own, after its `columns` mapping.

    A dataset in long format has two layouts. The `stacked` one is of its rows as they stand, in which the models share
    columns. The other is of its cases, once they are paired: `columns` then holds those that describe a case.
    """

    def __init__(
        self,
        loaded: Loaded,
        name: str,
        classes: list[str] | None,
        class_map: ClassMap,
        with_vectors: bool = False,
        *,
        stacked: bool = False,
    ) -> None:
        """While the `classes` are `auto`, no scores are read, but `with_vectors` those that stand in one column."""
        config, labels_only = loaded.config, classes == AUTO
        self.classes = classes = None if labels_only else classes
        self.class_map = class_map
        self.settings = settings = config.dataset(name)
        named = classes or filter(None, (settings.positive, *(settings.negative or ())))
        self.declared_classes = list(dict.fromkeys(named))  # those of the task, or those that a binary one names
        self.columns: dict[str, Kind] = {}  # all that is read from the dataset's own files
        self.joined: dict[str, JoinedFile] = {}  # by model
        self.scores: dict[str, list[str]] = {}  # by model: one column, or one for each class
        self.vectors: dict[str, str] = {}  # by model, where its one column holds the scores of all classes
        self.confidences: dict[str, str] = {}  # by model
        self.predictions: dict[str, str] = {}  # by model
        self.abstain: dict[str, list[str]] = {}  # by column of predictions, for the models that have the key
        self.probabilities: set[str] = set()  # the columns of scores that lie between 0 and 1
        # In a multilabel task, in place of `label` and `predictions`: by model, and under None the true tags.
        self.tags: dict[str | None, TagColumns] = {}
        self.config_names: dict[str, str] = {}  # of each column
        self._in_use: list[str] = []  # the config's names for all that is read
        self.stacked = stacked
        self._is_paired = bool(config.models_from) and not stacked
        # By model of long format: the name that each of its columns goes by.
        self.long: dict[str, dict[str, str]] = {model: {} for model in config.long_models(name) if self._is_paired}
        named_in = config.models_from.column if config.models_from else []
        self.model_columns = [self._read(column, "category", is_case_column=False) for column in named_in]

        self.label = self._add_label(config)
        self.has_late_labels = bool(settings.labels and settings.labelled)
        self.where: dict[str, list[str]] = {}
        self.ranges: dict[str, Range] = {}
        for column, condition in settings.where.items():
            if isinstance(condition, Range):
                kind: Kind = "category" if is_date_range(condition) else "number"
                self.ranges[self._read(column, kind, is_case_column=False)] = condition
            else:
                self.where[self._read(column, "category", is_case_column=False)] = condition
        self.number_ranges = [column for column, span in self.ranges.items() if not is_date_range(span)]
        self.period = config.calendar_period if config.follows_period(name) else None
        dates = config.history.column if config.history and self.period else None
        self.date_column = self._read(dates, "category", is_case_column=False) if dates else None
        self.leaves_rows_out = bool(settings.where or self.date_column)

        self.weight = self._read(settings.weight, "number") if settings.weight else None
        # Counts are read as text, because "1.000" may be a thousand.
        self.count = self._read(settings.count, "text") if settings.count else None
        # By the config's name of each column of costs, its name here.
        costs = config.costs.columns if config.costs and settings.labelled else ()
        self.costs = {column: self._read(column, "number") for column in costs}
        self.design = {key: self._read(column, "text") for key, column in settings.design.items()}
        self.cluster = self.design.get("cluster")
        self.inferred_cluster: list[str] = []  # columns of the id, once the first pass has shown that rows share them
        folds = settings.folds.columns if settings.folds else []
        self.folds = [self._read(column, "category") for column in folds]

        for model in settings.models or ():
            if stacked and name in config.models[model].files:
                continue  # joined once the cases are paired
            self._add_model(config, name, model)
            if not labels_only or (with_vectors and config.models[model].vector_column):
                self._add_scores(config, model)
        for model, columns in self.scores.items() if stacked else ():
            if config.models[model].scale != "probability":  # the column may hold other models' probabilities too
                self.probabilities.difference_update(columns)
        if not stacked:
            self._add_abstentions(loaded)
        of_labels = [self.label] if settings.labelled else []
        self.class_columns = () if self.tags else (*of_labels, *self.predictions.values())

        self.id: list[str] = []
        self.case_id: list[str] = []  # the columns of the id that are the same for a case in every repeat
        self.id_names_fold = False
        self.infers_clusters = False  # whether the config leaves it to the ids to show how rows depend on each other
        self.joins_on_id = any(file.id for file in self.joined.values())
        lists_errors = config.worst_errors if settings.labelled else None
        if self.joins_on_id or self.has_late_labels or lists_errors or config.models_from:
            self.read_id()
        shown = [*(settings.id or ()), *folds, *lists_errors.columns] if lists_errors else []
        self.details = {column: self._read(column, "text") for column in shown}
        self.slicings = [
            [SlicedColumn(spec, self._read(spec.column, "number" if spec.bins else "category")) for spec in specs]
            for specs in config.slicings
        ]
        # Each once, although it may stand in several slicings.
        self.sliced_columns = list({sliced.key: sliced for slicing in self.slicings for sliced in slicing}.values())
        self.searched: SearchedColumns | None = None
        self.only_searched: set[str] = set()  # the columns that nothing else reads
        if not labels_only and not stacked:
            self._refuse_unused_renames(loaded, name)

    @property
    def mapped_columns(self) -> tuple[str, ...]:
        """The columns that `class_map` still has to be applied to.

        In long format the labels are mapped before the pairing, where a case's rows must agree, and the predictions
        after it, where each model has a column of its own.
        """
        if self.stacked:
            return tuple(column for column in self.class_columns if column == self.label)
        of_labels = {self.label, *(columns.get(self.label) for columns in self.long.values())}
        return tuple(column for column in self.class_columns if not (self._is_paired and column in of_labels))

    @property
    def number_columns(self) -> list[str]:
        """The columns of numbers in the dataset's own files."""
        columns = [self.weight, self.count, *(sliced.column for sliced in self.sliced_columns if sliced.spec.bins)]
        columns += [*self.costs.values(), *self.number_ranges]
        columns += [column for model, own in self.scores.items() if model not in self.vectors for column in own]
        return [column for column in dict.fromkeys(columns) if column and column in self.columns]

    @property
    def may_have_ambiguous_numbers(self) -> bool:
        """Whether a column could hold a 1.200 that is either 1.2 or 1200."""
        return not self.settings.decimal and not self.probabilities.issuperset(self.number_columns)

    @property
    def named_columns(self) -> dict[tuple[str, ...], Names]:
        """The names that the config declares for the columns of classes, and for each that is filtered or sliced."""
        groups = {} if self.tags else {self.class_columns: Names(self.declared_classes)}
        sliced = [column for spec, column in self.sliced_columns if not spec.bins and not spec.every]
        filtered = [column for column in self.where if column in self.columns]
        for column in dict.fromkeys([*filtered, *sliced, *self.folds]):
            if column not in (*self.class_columns, *self.number_columns):
                groups[(column,)] = Names(list(dict.fromkeys(self.where.get(column, ()))))
        return groups

    def read_searched(self, searched: SearchedColumns) -> None:
        """Asks for the searched columns as text, since nothing says which are numbers, unless already read."""
        self.searched = searched
        self.only_searched = set(searched.columns.values()) - set(self.columns)
        self.columns.update({column: "text" for column in searched.columns.values() if column in self.only_searched})

    def read_id(self) -> None:
        """Asks for the id. Where it only serves to count repeated ids, a dataset may lack it."""
        self.id = [self._read(column, "text") for column in self._id_names()]
        self.case_id = [column for column in self.id if column not in self.folds]
        self.id_names_fold = bool(self.folds) and self.folds[-1] in self.id
        self.infers_clusters = bool(self.id) and self.settings.cluster is None and not self.folds

    @property
    def cluster_name(self) -> str | None:
        """The column or columns that make the clusters, whether declared or inferred."""
        return self.cluster or " + ".join(self.inferred_cluster) or None

    def _id_names(self) -> list[str]:
        """The config's names for the id, with the repeat's column, since a case has a row in each repeat."""
        names, folds = self.settings.id or [], self.settings.folds
        if names and folds and folds.repeat and folds.repeat not in names:
            return [*names, folds.repeat]
        return names

    def _add_label(self, config: Config) -> str:
        """Asks for the label, and returns its column or the first of its columns."""
        if config.multilabel is None:
            return self._read(str(self.settings.label), "category") if self.settings.labelled else _NO_LABEL
        if not self.settings.labelled:
            self.tags[None] = TagColumns([], listed=False)
            return _NO_LABEL
        self._add_tags(None, self.settings.label or CLASS)
        return self.tags[None].columns[0]

    def _add_model(self, config: Config, dataset: str, model: str) -> None:
        spec = config.models[model]
        if file := spec.files.get(dataset):
            ids = [file.columns.get(name, name) for name in self._id_names()]
            self.joined[model] = JoinedFile(file, ids if file.join == "id" else [])
            if folds := self.settings.folds:
                self.joined[model].fold = (self.settings.columns | file.columns).get(folds.fold, folds.fold)
        if spec.prediction and self.tags:
            self._add_tags(model, spec.prediction)
        elif spec.prediction:
            self.predictions[model] = self._read_for(model, spec.prediction, "category")

    def _add_tags(self, model: str | None, written: str) -> None:
        """Asks for tags. `written` is a pattern for their columns, or the one column that lists them."""
        listed = CLASS not in written
        names = [written] if listed else [written.replace(CLASS, tag) for tag in self.classes or ()]
        self.tags[model] = TagColumns([self._read_for(model, name, "category") for name in names], listed)

    def _add_abstentions(self, loaded: Loaded) -> None:
        models = loaded.config.models
        for model, column in self.predictions.items():
            if (abstain := models[model].abstain) is None:
                continue
            sharing = [models[other].abstain for other, theirs in self.predictions.items() if theirs == column]
            if column == self.label or any(theirs != abstain for theirs in sharing):
                raise ReportgenError(
                    f"{loaded.document.place('models', model, 'abstain')}: column {quote(column)} is also read as the"
                    " label, or by a model without the same `abstain`\n  Give each reading a column of its own."
                )
            self.abstain[column] = abstain

    def _add_scores(self, config: Config, model: str) -> None:
        spec = config.models[model]
        if spec.vector_column:
            self.vectors[model] = self._read_for(model, spec.vector_column, "nested")
            self.scores[model] = [self.vectors[model]]
        elif spec.confidence:
            self.confidences[model] = self._read_for(model, spec.confidence, "number")
            self.probabilities.add(self.confidences[model])
            if config.is_scored(model):
                self.scores[model] = [self.confidences[model]]
        elif config.is_scored(model):
            classes = self.classes or classes_of_columns(config, model, self.settings, self.class_map)
            names = score_columns(config, model, classes)
            self.scores[model] = [self._read_for(model, name, "number") for name in names]
        if spec.scale == "probability":
            self.probabilities.update(self.scores.get(model, ()))

    def _read(self, config_name: str, kind: Kind, *, is_case_column: bool = True) -> str:
        """Asks for a column of the dataset's own files, and gives its name in them.

        The paired cases of long format keep only the columns that describe a case.
        """
        column = self.settings.columns.get(config_name, config_name)
        self._in_use.append(config_name)
        self.config_names.setdefault(column, config_name)
        if is_case_column or not self._is_paired:
            _ask_for(self.columns, column, kind)
        return column

    def _read_for(self, model: str | None, config_name: str, kind: Kind) -> str:
        """Asks for a column that may stand in the model's own rows or file, and gives the name that it goes by."""
        if model in self.long:
            column, keys = self._read(config_name, kind, is_case_column=False), self.long[model]
        elif model in self.joined:
            file = self.joined[model]
            column, keys = (self.settings.columns | file.settings.columns).get(config_name, config_name), file.keys
            self._in_use.append(config_name)
            _ask_for(file.columns, column, kind)
        else:
            return self._read(config_name, kind)
        keys[column] = f"{column} (model {model})"  # several models may bring columns of one name
        self.config_names[keys[column]] = config_name
        return keys[column]

    def _refuse_unused_renames(self, loaded: Loaded, name: str) -> None:
        """Refuses an unused entry of `columns`, since a misspelt one leaves the wrong column in use."""
        config, label = loaded.config, self.settings.label or CLASS
        in_use = [*self._in_use, *(self.settings.id or ()), *config.find_slices]
        if not self.settings.labelled:  # it may rename these for when the labels come
            in_use += [label, *(label.replace(CLASS, tag) for tag in self.classes or ())]
            in_use += [column for key in (config.costs, config.worst_errors) if key for column in key.columns]
        for renamed in self.settings.columns:
            if renamed not in in_use:
                place = loaded.document.place("datasets", name, "columns", renamed)
                raise ReportgenError(
                    f"{place}: `columns` maps {quote(renamed)}, which this dataset does not use."
                    f" The config's name goes on the left.{one_of(renamed, dict.fromkeys(in_use))}"
                )


def _ask_for(columns: dict[str, Kind], name: str, kind: Kind) -> None:
    """Adds a column. One wanted as two kinds is read as text, which serves for both, unless it is nested."""
    if columns.setdefault(name, kind) != kind:
        columns[name] = "nested" if "nested" in (kind, columns[name]) else "text"


def no_row_column(model: str) -> str:
    """The name of the column that marks the cases for which a joined file or long format has no row of the model."""
    return f"(no row of model {model})"

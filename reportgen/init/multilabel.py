"""Cases with any number of tags: a 0/1 column for each tag, or cells that list them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reportgen import limits
from reportgen.errors import ReportgenError
from reportgen.i18n.text import is_number, natural_order, tidy
from reportgen.init import hints
from reportgen.init.draft import Draft, Model
from reportgen.init.sample import ENOUGH_ROWS, Sample, is_part_of
from reportgen.io.tags import listed_tags
from reportgen.stats.arrays import Floats, Ints


class TagList(NamedTuple):
    """A column whose cells may list tags."""

    name: str
    tags: list[str]
    has_several: bool  # whether its cells plainly are lists, and not classes with a comma in their names
    width: int  # if each cell is a vector with a 0 or 1 for every tag; otherwise 0
    has_blanks_between: bool = False  # then a run can part the tags only if the config names them


def find_tag_lists(sample: Sample) -> list[TagList]:
    """The columns that may list tags. Labels with scores are no such list, and nor is a list's first item."""
    scored = {group.name for group in sample.groups if not group.is_vector}
    names = [name for name in sample.names if name not in scored and not is_part_of(name, scored)]
    lists = [found for name in names if (found := _tag_list(name, sample))]
    several = {found.name for found in lists if found.has_several}
    return [found for found in lists if not is_part_of(found.name, several)]


def _tag_list(name: str, sample: Sample) -> TagList | None:
    column = sample.columns.get(name)
    if column and (column.is_numeric or column.distinct > max(sample.rows * 0.9, 20)):
        return None
    # The first cells rule out an embedding or a vector of scores, whose many numbers are slow to turn into text.
    first_cells = replace(sample.chunk, columns={name: sample.chunk.columns[name].slice(0, ENOUGH_ROWS)})
    for chunk in (first_cells, sample.chunk):
        try:
            items = listed_tags(chunk, name)
        except ReportgenError:
            return None
        if len(items.found.values) > limits.CLASSES:
            return None
        tags = sorted({tag.strip() for tag in items.found.names() if tag}, key=natural_order)
        if any(is_number(tag) and not tidy(tag).isdecimal() for tag in tags):
            return None
    if not len(items.rows):
        return None
    lengths = np.bincount(items.rows, minlength=sample.rows)[~items.absent]
    is_named = hints.label_sureness(name) or hints.may_be_output(name)
    if is_named and lengths.max() == 1 and (words := _words_as_tags(tags)):
        return TagList(name, words, has_several=True, width=0, has_blanks_between=True)
    is_indicator = {tidy(tag) for tag in tags} <= {"0", "1"} and np.ptp(lengths) == 0
    # Tags combine freely, or also stand alone. Classes such as "Food, drink" have fewer different cells than pieces.
    cells = {value: re.split(r"\s*[,;|]\s*", value) for value in column.values} if column else {}
    stands_alone = any(piece in cells for pieces in cells.values() if len(pieces) > 1 for piece in pieces)
    combines = column is None or column.distinct > len(tags) or stands_alone
    return TagList(name, tags, bool(lengths.max() > 1 and combines), int(lengths.max()) if is_indicator else 0)


def _words_as_tags(cells: list[str]) -> list[str]:
    """The cells' words, if they combine as freely as tags do, unlike those of "very good" and "very bad"."""
    split = [cell.split() for cell in cells]
    words = set().union(*split)
    each_stands_alone = words <= set(cells) and len(cells) > len(words) + 1
    combine = len({len(own) for own in split}) > 1 and (each_stands_alone or len(cells) >= 2 * len(words))
    return sorted(words, key=natural_order) if combine else []


def draft_multilabel(draft: Draft, sample: Sample, lists: list[TagList], label: str | None) -> bool:
    """Drafts the tags and the models, if the task is multilabel. `label` is the user's own choice."""
    listed = {one.name for one in lists}
    has_plain_label = any(hints.label_sureness(name) >= 2 for name in sample.columns if name not in listed)
    for found in sorted(lists, key=lambda found: -hints.label_sureness(found.name)):
        sureness = hints.label_sureness(found.name)
        is_likely = not hints.may_be_output(found.name) and (sureness >= 2 or not has_plain_label)
        may_be_label = found.name == label if label else is_likely
        if found.has_several and may_be_label and _from_list(draft, sample, found, lists, bool(label or sureness)):
            return True
    return not label and _from_flags(draft, sample, lists)


def _from_list(draft: Draft, sample: Sample, found: TagList, lists: list[TagList], is_named: bool) -> bool:
    # The cells may list positions in a model's vectors, as [0, 17] does.
    outputs = [one for one in sample.groups if hints.may_be_output(one.name) and one.name != found.name]
    positions = next((one.keys for one in outputs if one.is_vector and set(found.tags) <= set(one.keys)), [])
    tags = [f"tag_{position}" for position in range(found.width)] or positions or found.tags
    others = [other for other in lists if other is not found]
    models = _models(tags, sample, others, {found.name}, in_order=bool(found.width or positions))
    if not models or (found.width and not is_named):
        return False
    rivals = [one.name for one in others if one.name == models[0].name and not hints.may_be_output(one.name)]
    if rivals and not is_named:
        draft.ask_for_label([found.name, *rivals], "nothing says which lists the true tags")
    else:
        draft.guess_column("label", found.name, "its cells list tags")
    if found.width:
        flags = [group.complete for group in sample.groups if group.name == found.name]
        _draft_tags(draft, tags, flags, "one for each position in the vectors; give them their names")
    elif positions:
        draft.guess("multilabel", tags, "the cells list positions in the vectors of scores")
    elif found.has_blanks_between:
        predicted = [one.tags for one in others if any(model.name == one.name for model in models)]
        words = set(tags).union(*(" ".join(own).split() for own in predicted))
        draft.guess("multilabel", sorted(words, key=natural_order), "blanks part the tags of a cell")
    else:
        draft.guess("multilabel", "auto", "the tags that the cells list")
    draft.models += models
    draft.may_be_empty.update(one.name for one in lists if one.name in sample.columns)
    return True


def _draft_tags(draft: Draft, tags: list[str], flags: Sequence[Floats | Ints], why: str) -> None:
    """One-hot labels look like tags. But taken as such, each of a case's wrong classes counts toward its accuracy."""
    if flags and (np.vstack(flags).sum(axis=0) == 1).all():
        why = "every case has exactly one of these, so they may be one-hot classes. For those, save the class in one"
        draft.ask("multilabel", [tags], f"{why} column and draft again; otherwise confirm that they are tags")
    else:
        draft.guess("multilabel", tags, why)


def _from_flags(draft: Draft, sample: Sample, lists: list[TagList]) -> bool:
    """Looks for 0/1 columns of true tags: named like true_{class}, or else like the tags themselves."""
    flags = [column.name for column in sample if column.is_flag and not column.is_named(hints.PREDICTION)]
    labels = [set(column.values) for column in sample if column.sureness]
    for pattern, columns in sorted(hints.by_pattern(flags).items(), key=lambda item: not any(item[0])):
        if len(columns) < 2 or all(pattern) or (any(pattern) and hints.label_sureness(pattern.stem) < 2):
            continue
        # A flag for which no model has an output describes the cases.
        known = [set(own) for own in _output_columns(sample.without(set(columns.values()))).values()]
        known += [set(group.keys) for group in sample.groups if not group.is_vector]
        known += [set(found.tags) for found in lists if hints.may_be_output(found.name)]
        widest = max((keys.intersection(columns) for keys in known), key=len, default=set())
        own = {tag: sample.columns[name] for tag, name in columns.items() if tag in widest}
        if len(own) < 2 or set(own) in labels:  # those only spell a label out
            continue
        names = {column.name for column in own.values()}
        if models := _models(list(own), sample, lists, names, in_order=False):
            if any(pattern):
                draft.guess("label", str(pattern), "a column of true values for each tag")
            values = [one.yes_or_no for one in own.values()]
            _draft_tags(draft, list(own), values, "each is a 0/1 column for which the models have one of their own")
            draft.used |= names
            draft.models += models
            return True
    return False


def _output_columns(sample: Sample) -> dict[hints.Pattern, dict[str, str]]:
    """By pattern and by what may be a tag, the columns that may hold a model's score or prediction for it."""
    found = hints.by_pattern([column.name for column in sample if column.is_flag or column.is_numeric])
    shares = {column.name for column in sample if column.is_share}
    for pattern, members in found.items():
        if not (any(pattern) and hints.may_be_output(pattern.stem)):
            found[pattern] = {tag: name for tag, name in members.items() if name in shares}
    return found


def _models(tags: list[str], sample: Sample, lists: list[TagList], taken: set[str], *, in_order: bool) -> list[Model]:
    """The models that have an output for every tag. `in_order` says that the tags are the positions of vectors."""
    models = []
    for pattern, members in _output_columns(sample.without(taken)).items():
        if all(tag in members for tag in tags):
            columns = [sample.columns[members[tag]] for tag in tags]
            key = "prediction" if all(column.is_flag for column in columns) else "scores"
            model = Model(pattern.stem, {key: str(pattern)}, [one.name for one in columns], ["named for the tags"])
            models.append(_with_scale(model, np.concatenate([column.given for column in columns]), taken))
    for found in lists:
        is_alike = found.width == len(tags) if found.width else len(set(found.tags) & set(tags)) > len(found.tags) / 2
        if is_alike and not hints.TRUTH.fits(found.name) and (found.has_several or hints.may_be_output(found.name)):
            models.append(Model(found.name, {"prediction": found.name}, [found.name], ["its cells list tags"]))
    claimed = taken.union(found.name for found in lists)
    for group in sample.groups:
        fits = (in_order and len(group.keys) == len(tags)) if group.is_vector else set(group.keys) >= set(tags)
        if fits and group.name not in claimed and group.complete.size:
            model = Model(group.name, {"scores": group.name}, [group.name], ["a cell has a score for each tag"])
            models.append(_with_scale(model, group.complete, taken))
    return models


def _with_scale(model: Model, scores: Floats, labels: set[str]) -> Model:
    if ((scores < 0) | (scores > 1)).any():
        if hints.LOGIT.fits(model.name) or (model.name, *labels) == hints.TRAINER_COLUMNS:
            model.set("scale", "logit", "logits, by their name")
        else:
            model.set("scale", "raw", "they are no probabilities, so they are only ranked; for logits, say `logit`")
    return model

"""Every number that a check covers, also those that could not be measured."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from reportgen.analysis.changes import ReferenceContrast
from reportgen.config.checks import Target
from reportgen.measure.plan import Plan, PlannedCheck
from reportgen.results.records import Address, Evaluation, SliceSize
from reportgen.words.message import Message
from reportgen.words.text import slice_key


class Covered(NamedTuple):
    address: Address
    skipped_because: Message | None = None
    unmeasured_because: Message | None = None


class Member(NamedTuple):
    """A slice of a slicing."""

    size: SliceSize
    unmeasured_because: Message | None = None


class Coverage:
    def __init__(self, results: Evaluation, plan: Plan) -> None:
        self._plan, self._history = plan, results.history
        # By dataset and the slicing's columns.
        self._members: dict[tuple[str, ...], list[Member]] = defaultdict(list)
        self._gone: dict[tuple[str | None, ...], list[Member]] = defaultdict(list)  # first by `versus`
        for size in results.slices:
            self._members[size.dataset, *size.slice].append(Member(size))
        for summary in results.datasets:
            for size in summary.slices_without_results:
                code = "a_slice_weightless" if size in summary.slices_weightless else "a_slice_dropped"
                self._members[size.dataset, *size.slice].append(Member(size, Message(code, slice=size.slice)))
        if results.history:
            for size in results.history.slices_gone:
                member = Member(size, Message("a_slice_gone", slice=size.slice))
                self._gone["previous", size.dataset, *size.slice].append(member)
        if any(check.versus == "reference" and check.per for check in plan.checks):
            for size in ReferenceContrast(results).slices_gone():
                member = Member(size, Message("a_slice_of_the_reference", slice=size.slice))
                self._gone["reference", size.dataset, *size.slice].append(member)

    def of(self, check: PlannedCheck) -> Iterator[Covered]:
        for target in check.targets:
            if target.lack:
                yield Covered(Address(target.dataset, target.model, check.keys[0].metric, target.point), target.lack)
            else:
                yield from self._of_target(check, target)

    def unmeasured(self, dataset: str, slicing: list[str]) -> list[Message]:
        """The reason for each slice that is large enough, but has no results."""
        members = self._members[dataset, *slicing]
        return [member.unmeasured_because for member in members if member.unmeasured_because and not member.size.small]

    def _of_target(self, check: PlannedCheck, target: Target) -> Iterator[Covered]:
        dataset, model, point, _ = target
        members = []
        if check.per:
            members += self._members[dataset, *check.per]
            members += self._gone[check.versus, dataset, *check.per]
        too_small = Message("small_slice", least=self._plan.min_slice)
        for key in check.keys:
            whole = Address(dataset, model, key.metric, point, (), self._plan.class_name(key), key.average)
            for size, unmeasured_because in members:
                address = whole._replace(slice=slice_key(size.slice))
                yield Covered(address, too_small if size.small else None, unmeasured_because)
            if not check.per:
                yield Covered(whole)
            elif all(member.size.small for member in members):
                yield Covered(whole, unmeasured_because=Message("all_slices_skipped"))
        if check.every_class and check.versus == "previous" and self._history:
            for name in self._history.classes_gone:
                address = Address(dataset, model, check.keys[0].metric, point, class_=name)
                yield Covered(address, unmeasured_because=Message("a_class_gone", name=name))


def checked_against(versus: str, results: Evaluation, plan: Plan) -> set[Address]:
    coverage = Coverage(results, plan)
    addresses: set[Address] = set()
    for check in plan.checks:
        if check.versus == versus:
            addresses.update(found.address for found in coverage.of(check))
    return addresses

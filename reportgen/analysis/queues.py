"""Where each queue ended, and a warning where ties left it short."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from reportgen.measure.plan import Plan
from reportgen.measure.points import Chosen, RuleOn
from reportgen.measure.queues import Filling
from reportgen.results.records import Finding, QueueRecord
from reportgen.words.message import Message

_NOTABLY_SHORT = 0.1  # of a queue's size


def queue_records(chosen: Chosen, fillings: Mapping[RuleOn, Filling]) -> Iterator[QueueRecord]:
    for key, filling in fillings.items():
        point = chosen[key]
        yield QueueRecord(
            dataset=str(key.dataset),
            model=key.model,
            class_=key.tag.name if key.tag else None,
            operating_point=key.rule,
            threshold=point.threshold,
            flagged=filling.flagged,
            undefined=point.unmet,
        )


def short_queues(plan: Plan, fillings: Mapping[RuleOn, Filling]) -> Iterator[Finding]:
    short: dict[RuleOn, dict[str | None, float]] = defaultdict(dict)  # how full it is, by tag. None without tags
    for key, filling in fillings.items():
        queue = plan.queues(key.model)[key.rule]
        if filling.left_empty >= _NOTABLY_SHORT * queue.size:
            tag = key.tag.name if key.tag else None
            short[key._replace(tag=None)][tag] = filling.flagged / queue.size
    for key, fullness in short.items():
        if plan.of_a_tag:
            message = Message("short_queues_of_tags", model=key.model, point=key.rule, tags=list(fullness))
        elif fullness[None]:
            message = Message("short_queue", model=key.model, point=key.rule, share=fullness[None])
        else:
            message = Message("empty_queue", model=key.model, point=key.rule)
        yield Finding(code="short_queue", dataset=key.dataset, model=key.model, message=message)

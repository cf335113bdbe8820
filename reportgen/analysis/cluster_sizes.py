"""How many clusters a dataset has, and the caution that few of them call for."""

from collections.abc import Iterator

from reportgen.measure.measurements import Measurements
from reportgen.results.records import ClusterSummary, Finding
from reportgen.words.message import Message

FEW_CLUSTERS = 20


def cluster_findings(summary: ClusterSummary, measured: Measurements) -> Iterator[Finding]:
    dataset = measured.dataset
    if summary.count == 1:
        yield Finding(code="few_clusters", dataset=dataset, message=Message("one_cluster", column=summary.column))
        return
    sizes = zip(measured.classes, summary.holding, summary.effective_holding, strict=True)
    thin = [(name, count, effective) for name, count, effective in sizes if count and round(effective) < FEW_CLUSTERS]
    if not thin:
        return
    if measured.plan.task.positive is None:
        code = "few_clusters_of_tags" if measured.tags else "few_clusters_of_classes"
        message = Message(code, least=FEW_CLUSTERS, names=[name for name, _, _ in thin])
    else:
        name, count, effective = min(thin, key=lambda size: round(size[2], 9))
        if round(effective) < min(count, FEW_CLUSTERS) - 1:
            message = Message("uneven_clusters", name=name, count=count, effective=effective)
        else:
            message = Message("few_clusters", name=name, count=count)
    yield Finding(code="few_clusters", dataset=dataset, message=message)

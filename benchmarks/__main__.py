import os
import platform
import sys
from importlib.metadata import version

from benchmarks import (
    alarms,
    backfill,
    blame,
    calibration,
    changes,
    clusters,
    coverage,
    every_metric,
    fairness,
    folds,
    gates,
    guards,
    jobs,
    ranking,
    search,
    steps,
    targets,
    validation,
    vectors,
)

BENCHMARKS = {
    "targets": targets.targets,
    "kernel": steps.kernel,
    "loading": steps.loading,
    "intervals": steps.intervals,
    "evidently": jobs.evidently,
    "engines": jobs.engines,
    "breadth": jobs.breadth,
    "classes": jobs.many_classes,
    "long": jobs.long_format,
    "backfill": backfill.backfill,
    "vectors": vectors.vectors,
    "coverage": coverage.coverage,
    "every-metric": every_metric.coverage,
    "clusters": clusters.coverage,
    "folds": folds.coverage,
    "fairness": fairness.coverage,
    "validation": validation.coverage,
    "queues": validation.queues,
    "calibration": calibration.coverage,
    "calibration-speed": calibration.speed,
    "bands": calibration.bands,
    "ranking": ranking.best_of_eight,
    "search": search.rates,
    "search-speed": search.speed,
    "blame": blame.weak_slices,
    "alarms": alarms.false_alarms,
    "healthy": alarms.healthy,
    "fault-power": alarms.power,
    "guards": guards.false_alarms,
    "gates": gates.block_rates,
    "claims": gates.false_claims,
    "changes": changes.false_alarms,
    "change-power": changes.power,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"no benchmark {', '.join(unknown)}; there are: {', '.join(BENCHMARKS)}")
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "pyarrow", "matplotlib", "scikit-learn"))
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {libraries}")
    for name in names or BENCHMARKS:
        print(f"\n## {name}\n")
        for number, row in enumerate(BENCHMARKS[name]()):
            print("|", " | ".join(row), "|" + ("\n|" + " --- |" * len(row)) * (number == 0), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

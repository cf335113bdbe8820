"""When a run was made, with which versions, and from which inputs."""

import os
import platform
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.metadata import version

from reportgen.data.storage.files import SkipReason
from reportgen.data.storage.store import Origin
from reportgen.errors import ReportgenError
from reportgen.measure.opening import Inputs
from reportgen.results.records import Input, Provenance, SheetRead, SkippedFile
from reportgen.version import __version__

_LIBRARIES = ("numpy", "pyarrow", "scipy", "matplotlib", "jinja2", "markdown-it-py")


def now() -> str:
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        moment = datetime.fromtimestamp(int(epoch), UTC) if epoch else datetime.now(UTC)
    except (ValueError, OverflowError, OSError):
        raise ReportgenError("SOURCE_DATE_EPOCH must be a whole number of seconds since 1970") from None
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def versions() -> dict[str, str]:
    return {
        "reportgen": __version__,
        "python": platform.python_version(),
        **{name: version(name) for name in _LIBRARIES},
    }


def provenance(inputs: Inputs) -> Provenance:
    """The provenance of this run, without the inputs, whose hashes take until the end of the run."""
    engine, skipped = inputs.passes.engine.name, list(_skipped_records(inputs))
    return Provenance(created=now(), engine=engine, versions=versions(), inputs=[], skipped=skipped)


def input_records(inputs: Inputs) -> Iterator[Input]:
    """One record for each file of a dataset, even if a model's scores come from it too."""
    for dataset, origins in inputs.origins.items():
        records: dict[str, Input] = {}
        for origin in origins:
            key = origin.file.location if origin.file else origin.name  # two URLs may be masked to one name
            record = records.setdefault(key, _input_record(dataset, origin))
            if origin.sheet and all(sheet.name != origin.sheet for sheet in record.sheets):
                record.sheets.append(SheetRead(name=origin.sheet, empty_rows=origin.empty_rows))
        yield from records.values()


def _input_record(dataset: str, origin: Origin) -> Input:
    file, fingerprint = origin.file, origin.fingerprint()
    return Input(
        dataset=dataset,
        name=origin.name,
        bytes=file.size if file else None,
        sha256=fingerprint if file else None,
        checksum=None if file else fingerprint,
    )


def _skipped_records(inputs: Inputs) -> Iterator[SkippedFile]:
    for dataset, origins in inputs.origins.items():
        skipped: dict[str, SkipReason] = {}
        for origin in origins:
            skipped.update(origin.skipped)
        for name, reason in skipped.items():
            yield SkippedFile(dataset=dataset, name=name, reason=reason)

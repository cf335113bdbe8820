"""The exit statuses, and the message and the status that each error gives."""

import traceback

from reportgen.errors import ReportgenError, error_text, redact, scrub

NOT_A_PASS, BAD_INPUT, OUR_BUG, INTERRUPTED = 1, 2, 3, 130


def explained(error: Exception) -> tuple[str, int]:
    if isinstance(error, (ReportgenError, MemoryError)):
        return error_text(error), BAD_INPUT
    details = redact(scrub("".join(traceback.format_exception(error)), url=""))
    return f"{details}This is a bug in reportgen, not a fault in your input. Please report it.", OUR_BUG

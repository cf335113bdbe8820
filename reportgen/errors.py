"""The one error that users see, and the redaction that keeps credentials out of it."""

import os
import re
from collections.abc import Iterable
from urllib.parse import unquote

# A password may hold / and @, so all is hidden up to the last @. A login has a : or @ before the first /.
_URL_LOGIN = re.compile(r"(\b[a-z][a-z0-9+.-]{0,30}://)(?=[^\s/]*[:@])[^\s]*@", re.IGNORECASE)
_URL_QUERY = re.compile(r"(\b[a-z][a-z0-9+.-]{0,30}://[^\s?]*)\?[^\s=]*=[^\s'\"]*", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^:/]*:(.*)@", re.DOTALL)
_SECRET_PARAMETER = re.compile(r"[?&;]\w*(?:pass|pwd|sig|token|key|cred)[\w-]*=([^&;]+)")
_SECRET_VARIABLE = re.compile(
    r"SECRET|PASSWORD|PASSWD|_PWD$|_PASS$|TOKEN(?![A-Z])|CREDENTIAL|(API|ACCESS|ACCOUNT|PRIVATE)_?KEY", re.IGNORECASE
)


def redact(text: str) -> str:
    """Hide the login and the query string of every URL in `text`."""
    return _URL_QUERY.sub(r"\1?***", _URL_LOGIN.sub(r"\1***@", text))


class ReportgenError(Exception):
    """A fault in the arguments, the config or the data. The message says where, what, and what to do."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class NoRows(ReportgenError):
    """Data that is not there: no file, or no rows. A backfill goes on to its next period."""


def is_secret_name(variable: str) -> bool:
    """Whether the name of an environment variable says that it holds a secret."""
    return bool(_SECRET_VARIABLE.search(variable))


def error_text(error: BaseException) -> str:
    """Why a run ended, in words that may be stored. Only our own messages are known to hold no secret."""
    if isinstance(error, ReportgenError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory\n  Try `--set engine=streaming`, or a smaller `engine.batch_rows`."
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    return f"a bug in reportgen: {type(error).__name__}"


def missing_extra(extra: str, purpose: str) -> ReportgenError:
    """The error for a feature whose optional dependencies are not installed."""
    return ReportgenError(
        f"{purpose} needs the '{extra}' extra\n  In the reportgen checkout, run: pip install '.[{extra}]'"
    )


def scrub(message: str, url: str, others: Iterable[str] = ()) -> str:
    """Take the secrets of `url` and of the environment, and `others`, out of another library's message."""
    secrets = [url, *_URL_PASSWORD.findall(url), *_SECRET_PARAMETER.findall(url)]
    secrets += [value for name, value in os.environ.items() if is_secret_name(name) and len(value) > 3]
    # Both as written and with their %-escapes undone. The longest first, since a short one may be part of it.
    for secret in sorted(filter(None, {*secrets, *map(unquote, secrets), *others}), key=len, reverse=True):
        mask = redact(url) if secret == url and "://" in url else "***"
        message = message.replace(secret, mask)
    return message

"""The one error that users see, and the redaction that keeps credentials out of it."""

import os
import re
from urllib.parse import unquote

_URL_LOGIN = re.compile(r"(\b[a-z][a-z0-9+.-]{0,30}://)[^\s]*@", re.IGNORECASE)
_URL_QUERY = re.compile(r"(\b[a-z][a-z0-9+.-]{0,30}://[^\s?]*)\?[^\s=]*=[^\s'\"]*", re.IGNORECASE)
_SECRET_NAME = re.compile("SECRET|PASSWORD|TOKEN|ACCESS_KEY|ACCOUNT_KEY")


def redact(text: str) -> str:
    """Hide the login and the query string of every URL in `text`."""
    return _URL_QUERY.sub(r"\1?***", _URL_LOGIN.sub(r"\1***@", text))


class ReportgenError(Exception):
    """A fault in the arguments, the config or the data. The message says where, what, and what to do."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


def missing_extra(extra: str, purpose: str) -> ReportgenError:
    return ReportgenError(
        f"{purpose} needs the '{extra}' extra\n  In the reportgen checkout, run: pip install '.[{extra}]'"
    )


def scrub(message: str, url: str) -> str:
    """Take the secrets of `url` and of the environment out of another library's message, wherever they stand."""
    login = re.search(r"://[^:/]*:(.*)@", url, re.DOTALL)
    secrets = [
        url,
        login[1] if login else "",
        *re.findall(r"[?&;]\w*(?:pass|pwd|sig|token|key|cred)[\w-]*=([^&;]+)", url),
    ]
    secrets += [value for name, value in os.environ.items() if _SECRET_NAME.search(name) and len(value) > 3]
    spellings = {spelling for secret in secrets for spelling in (secret, unquote(secret)) if spelling}
    for spelling in sorted(spellings, key=len, reverse=True):
        message = message.replace(spelling, redact(url) if spelling == url and "://" in url else "***")
    return message

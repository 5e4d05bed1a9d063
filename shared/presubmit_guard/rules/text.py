"""Users' text: bounded in bytes, as Firestore counts, and never used raw as an id."""

import hashlib
import unicodedata
from collections.abc import Callable, Sequence

import msgspec

from presubmit_guard.errors import BadInput
from presubmit_guard.rules import limits

_ELLIPSIS = "…"


def bounded(field: str, text: str, max_bytes: int = limits.NAME_BYTES) -> str:
    if not text:
        raise BadInput(field, "must not be empty")
    if (size := len(text.encode())) > max_bytes:
        raise BadInput(field, f"is {size} bytes long, and the limit is {max_bytes}")
    return text


def normal(name: str) -> str:
    """The form in which job names are compared, so that names which look the same are the same."""
    return unicodedata.normalize("NFC", name).strip() or name


def cut(text: str, max_bytes: int) -> str:
    """Shorten on a character boundary."""
    data = text.encode()
    if len(data) <= max_bytes:
        return text
    return data[: max_bytes - len(_ELLIPSIS.encode())].decode(errors="ignore") + _ELLIPSIS


def whole_or_none(text: str | None, max_bytes: int) -> str | None:
    """For a detail that is of no use when cut, such as a URL. A long one is dropped, so that the
    report is not refused."""
    return text if text and len(text.encode()) <= max_bytes else None


def digest(*parts: object) -> str:
    """An id for these parts. They are encoded as a list, so ("a_1", 2) is not ("a", "1_2")."""
    return hashlib.blake2b(msgspec.json.encode(parts), digest_size=16).hexdigest()


def fingerprint(*parts: object) -> int:
    """A shorter digest, to tell apart the few executions of one job."""
    return int(digest(*parts)[:15], 16)


def name_some(
    names: Sequence[str], most: int = 5, quote: Callable[[str], str] = '"{}"'.format
) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(quote, names[:most])) + more


def web_link(url: str | None) -> str | None:
    """The URL if it is safe to link: `javascript:` and the like are not."""
    return url if url and url.lower().startswith(("http://", "https://")) else None


def duration(ms: int) -> str:
    if 0 <= ms < 10_000:
        return f"{round(ms / 1000, 1):g} s"
    minutes, seconds = divmod(max(round(ms / 1000), 0), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def is_made_of(parts: Sequence[str], text: str) -> bool:
    """Whether the text is these parts in order, with anything between them."""
    first, *rest = parts
    if not rest:
        return text == first
    if not (text.startswith(first) and text[len(first) :].endswith(rest[-1])):
        return False
    at, end = len(first), len(text) - len(rest[-1])
    for part in rest[:-1]:
        if (at := text.find(part, at, end)) < 0:
            return False
        at += len(part)
    return True

"""CI systems' timestamps as ours."""

from datetime import UTC, datetime, timedelta
from typing import overload

_EPOCH = datetime.fromtimestamp(0, UTC)


@overload
def epoch_ms(time: datetime) -> int: ...
@overload
def epoch_ms(time: None) -> None: ...
def epoch_ms(time: datetime | None) -> int | None:
    if time is None:
        return None
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(milliseconds=1)

"""The store on Firestore."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from google.api_core import exceptions
from google.api_core.retry import Retry, if_exception_type
from google.auth.exceptions import GoogleAuthError
from google.cloud import firestore

from presubmit_guard.errors import LostRace, Unavailable
from presubmit_guard.storage.store import FORMAT, STAMP, Document, Query, Snapshot, Write

T = TypeVar("T")

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)

# The client's own retry ignores its timeout on a broken stream, so whole calls are retried
# here instead. A call ends within the sum of the two timeouts.
_CALL: dict[str, Any] = {"timeout": 6.0, "retry": Retry(predicate=lambda _: False)}
_RETRY = Retry(
    if_exception_type(exceptions.ServiceUnavailable, exceptions.InternalServerError),
    initial=0.1,
    timeout=1.5,
)
_LOST_RACE = (exceptions.FailedPrecondition, exceptions.Conflict, exceptions.NotFound)


class FirestoreStore:
    def __init__(self, project: str, database: str) -> None:
        self._client = firestore.Client(project=project, database=database)

    def get(
        self,
        collection: str,
        ids: Sequence[str],
        *,
        select: tuple[str, ...] | None = None,
        read_time: int | None = None,
    ) -> Snapshot:
        references = [self._client.document(collection, id) for id in ids]
        fields, at = select and ("format", *select), _time(read_time)
        found = _call(lambda: list(self._client.get_all(references, fields, read_time=at, **_CALL)))
        documents = {each.id: _document(each) for each in found if each.exists}
        return Snapshot(documents, _microseconds(found[0].read_time))

    def query(self, query: Query, *, read_time: int | None = None) -> list[Document]:
        order = query.order_by
        encode = _time if order == STAMP else lambda value: value
        direction = "DESCENDING" if query.descending else "ASCENDING"
        built = self._filtered(query.collection, query.where).order_by(order, direction=direction)
        for operator, bound in (">", query.above), ("<=", query.up_to):
            if bound is not None:
                built = built.where(filter=firestore.FieldFilter(order, operator, encode(bound)))
        if query.start_after:
            value, id = query.start_after
            built = built.order_by("__name__", direction=direction).start_after([encode(value), id])
        if query.limit:
            built = built.limit(query.limit)
        if query.select:
            built = built.select(("format", *query.select))
        found = _call(lambda: list(built.stream(read_time=_time(read_time), **_CALL)))
        return [_document(each) for each in found]

    def sum(
        self, collection: str, where: Mapping[str, str], field: str, *, read_time: int | None = None
    ) -> int:
        total = self._filtered(collection, where).sum(field)
        return int(_call(lambda: total.get(read_time=_time(read_time), **_CALL))[0][0].value)

    def commit(self, writes: Sequence[Write]) -> int:
        batch = self._client.batch()
        for write in writes:
            reference = self._client.document(write.collection, write.id)
            fields = {**write.fields, "format": FORMAT, STAMP: firestore.SERVER_TIMESTAMP}
            if write.version is None:
                batch.create(reference, fields)
            else:
                unchanged = self._client.write_option(last_update_time=_time(write.version))
                batch.update(reference, fields, unchanged)

        def commit() -> int:
            try:
                return _microseconds(batch.commit(**_CALL)[0].update_time)
            except _LOST_RACE as error:
                raise LostRace(f"Firestore kept refusing a write: {error.message}") from error

        return _call(commit)

    def _filtered(self, collection: str, where: Mapping[str, object]) -> Any:
        query: Any = self._client.collection(collection)
        for field, value in where.items():
            operator = "in" if isinstance(value, tuple) else "=="
            query = query.where(filter=firestore.FieldFilter(field, operator, value))
        return query


def _call(call: Callable[[], T]) -> T:
    try:
        return _RETRY(call)()
    except (exceptions.GoogleAPIError, GoogleAuthError) as error:
        raise Unavailable("Firestore is unavailable; try again") from error


def _document(snapshot: Any) -> Document:
    fields = snapshot.to_dict()
    if STAMP in fields:
        fields[STAMP] = _microseconds(fields[STAMP])
    return Document(snapshot.id, fields, _microseconds(snapshot.update_time))


def _microseconds(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def _time(microseconds: int | None) -> datetime | None:
    return None if microseconds is None else _EPOCH + microseconds * _MICROSECOND

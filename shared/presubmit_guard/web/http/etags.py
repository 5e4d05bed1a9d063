"""Sending less of a read: nothing if the client has it already, or else gzip.

A tag is a digest of the answer that was just worked out, after the caller's role was checked. So a
304 saves bytes and never a look at the data, and cannot hide a changed verdict.
"""

import gzip
import hashlib

from werkzeug import Request, Response

_GZIP_ABOVE_BYTES = 1024
_GZIP_LEVEL = 1  # Lists of jobs repeat themselves so much that more effort gains little.


def finish_read(request: Request, response: Response) -> None:
    body = response.get_data()
    tag = hashlib.sha256(body).hexdigest()[:32]
    response.set_etag(tag, weak=True)  # Weak, since it stands for the gzipped bytes too.
    response.headers["Cache-Control"] = "private, no-cache"  # A browser must ask each time.
    response.headers["Vary"] = "Accept-Encoding"
    if request.if_none_match.contains_weak(tag):
        response.status_code = 304
    elif len(body) > _GZIP_ABOVE_BYTES and request.accept_encodings["gzip"]:
        response.set_data(gzip.compress(body, _GZIP_LEVEL, mtime=0))
        response.content_encoding = "gzip"

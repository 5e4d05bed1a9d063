"""A light HTTP client for load: it shares two cores with what it measures."""

import http.client
import json
import threading


class LoadClient:
    """Keeps one connection for each thread."""

    def __init__(self, address):
        self._address = address
        self._local = threading.local()

    def send(self, path, body=None, timeout_s=60):
        """The status and the body, or status 0 if no answer came."""
        data = body and json.dumps(body).encode()
        return self.request("POST" if data else "GET", path, data, timeout_s=timeout_s)[:2]

    def request(self, method, path, data=None, headers=None, timeout_s=60):
        """As `send`, for a body that is already encoded. Also gives the answer's headers."""
        reused = getattr(self._local, "connection", None)
        connection = reused or http.client.HTTPConnection(self._address, timeout=timeout_s)
        try:
            if connection.sock:
                connection.sock.settimeout(timeout_s)
            connection.request(method, path, data, headers or {})
            response = connection.getresponse()
            self._local.connection = connection
            return response.status, response.read(), response.headers
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            self._local.connection = None
            if reused and not isinstance(error, TimeoutError):  # It was closed while idle.
                return self.request(method, path, data, headers, timeout_s)
            return 0, b"", {}

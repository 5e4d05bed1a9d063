"""The App's keys, the signature of its webhooks, and its tokens."""

import hmac
from functools import cache

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt

APP_ID = 42
APP_SLUG = "presubmit-guard"
INSTALLATION_ID = 1
SECRET = "a-secret-shared-with-the-app"


@cache
def key_pair():
    key, pem = rsa.generate_private_key(65537, 2048), serialization.Encoding.PEM
    as_github_gives_it = serialization.PrivateFormat.TraditionalOpenSSL
    private = key.private_bytes(pem, as_github_gives_it, serialization.NoEncryption())
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    return private.decode(), public


def signed(kind, body, secret=SECRET):
    signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
    return {"X-GitHub-Event": kind, "X-Hub-Signature-256": f"sha256={signature}"}


class Tokens:
    def __init__(self, clock, verify_jwt):
        self._clock = clock
        self._verify_jwt = verify_jwt
        self._expiries = {}

    def issue(self):
        """An installation's token, and the second at which it expires."""
        token = f"ghs_{len(self._expiries)}"
        self._expiries[token] = int(self._clock.now()) + 3600
        return token, self._expiries[token]

    def is_installation(self, token):
        return self._clock.now() < self._expiries.get(token, 0)

    def is_app(self, token):
        if not self._verify_jwt:
            return True
        try:
            # The library verifies the signature. The times are held to this GitHub's own clock.
            claims = jwt.decode(token, key_pair()[1], clock_skew_in_seconds=10**9)
        except ValueError:
            return False
        now = self._clock.now()
        return (
            str(claims["iss"]) == str(APP_ID) and claims["iat"] <= now < claims["exp"] <= now + 600
        )

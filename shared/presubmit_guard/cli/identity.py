"""An identity token from Google's Application Default Credentials, whichever kind they are."""

from typing import Any

import google.auth
from google.auth import compute_engine, impersonated_credentials
from google.auth.exceptions import GoogleAuthError
from google.auth.transport.requests import Request
from google.oauth2 import credentials as user_credentials
from google.oauth2 import id_token, service_account

from presubmit_guard.errors import Unauthenticated

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


def identity_token(audience: str) -> str:
    try:
        return str(_token(audience, Request()))
    except GoogleAuthError as error:
        raise Unauthenticated(
            "identity",
            f"no Google identity token ({error}). Run `gcloud auth application-default login`, "
            "or set GOOGLE_APPLICATION_CREDENTIALS or PRESUBMIT_GUARD_TOKEN",
        ) from error


def _token(audience: str, request: Request) -> Any:
    found: Any = google.auth.default(request=request)[0]
    if isinstance(found, user_credentials.Credentials):
        found.refresh(request)  # A person's token has no audience of ours; Cloud Run accepts it.
        return found.id_token
    if isinstance(found, service_account.Credentials | compute_engine.Credentials):
        return id_token.fetch_id_token(request, audience)
    # Workload identity federation and impersonation: the service account issues the token.
    if not isinstance(found, impersonated_credentials.Credentials):
        if not getattr(found, "service_account_email", None):
            raise GoogleAuthError("these credentials name no service account to act as")
        found = impersonated_credentials.Credentials(
            found.with_scopes(_SCOPES), found.service_account_email, _SCOPES
        )
    identity = impersonated_credentials.IDTokenCredentials(found, audience, include_email=True)
    identity.refresh(request)
    return identity.token

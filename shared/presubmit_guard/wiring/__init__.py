"""Builds the service's parts over a set of backends, and hands each only what it needs.

A CI system's code is imported only where that system is turned on.
"""

from presubmit_guard.web.http.app import App
from presubmit_guard.web.subscription import Subscription
from presubmit_guard.wiring.http import http_app
from presubmit_guard.wiring.parts import Backends, Parts
from presubmit_guard.wiring.update import subscription

__all__ = ["Backends", "Wiring"]


class Wiring(Parts):
    def app(self) -> App:
        return http_app(self)

    def subscription(self) -> Subscription:
        return subscription(self)

"""The benchmark's table of interfaces stays whole."""

from presubmit_guard.web import subscription
from tests.bench.interfaces import ROWS
from tests.bench.interfaces.scene import SETTINGS, command_names
from tests.support.world import World

_LONG_RUNNING = {"serve", "demo"}
_WAITS_FOR_PEOPLE = {"setup"}  # It runs once, and the rest of its time is gcloud's.
_TIMED = {row.target for row in ROWS}


def test_every_route_has_a_row_and_no_row_is_left_over():
    routes = {route.path for world in (World(), World(**SETTINGS)) for route in world.app.routes}
    assert {each for each in _TIMED if each.startswith("/")} == routes | {subscription.PATH}


def test_every_command_has_a_row_and_no_row_is_left_over():
    commands = set(command_names()) - _LONG_RUNNING - _WAITS_FOR_PEOPLE
    assert {each for each in _TIMED if each[0].isalpha()} == commands


def test_no_two_rows_share_a_name():
    assert len({row.name for row in ROWS}) == len(ROWS)

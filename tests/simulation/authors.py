"""Who is behind a write or a message.

Requests on one instance share their calls to a backend, so the process that makes a call may be
acting for others. These wrappers note for whom, and change nothing.
"""

from functools import partialmethod
from typing import NamedTuple

from greenlet import getcurrent
from msgspec.structs import replace

from presubmit_guard.gate.commands import Commands
from presubmit_guard.gate.writer import Writer
from presubmit_guard.integrations.github.webhook import GitHubWebhook

_parse, _show_all, _reconciled = GitHubWebhook.parse, Commands._show_all, Commands._reconciled


class Change(NamedTuple):
    author: object
    old: object
    new: object


def note_authors(patch):
    for method in Writer.edit, Writer.edit_together:
        patch.setattr(Writer, method.__name__, partialmethod(_noting_edit, method))
    patch.setattr(GitHubWebhook, "parse", _noting_parse)
    patch.setattr(Commands, "_show_all", _show_all_with_the_read_time)
    patch.setattr(Commands, "_reconciled", _noting_the_read_time)


def _show_all_with_the_read_time(commands, asked):
    guards, read_time = _show_all(commands, asked), getcurrent().guard_read_time
    return [each if isinstance(each, Exception) else (each, read_time) for each in guards]


def _noting_the_read_time(*args):
    guard, getcurrent().guard_read_time = _reconciled(*args)
    return guard


def _noting_edit(writer, edit, commit, edits, *args, **kwargs):
    author = getcurrent()

    def noting(change):
        def apply(old):
            new = change(old)
            getcurrent().changes.append(Change(author, old, new))
            return new

        return apply

    edits = [(blank, noting(change)) for blank, change in edits]
    return edit(writer, commit, edits, *args, **kwargs)


def changes_behind(actor, record):
    """The changes that led to a record that this process has just written, in order."""
    found = []
    for change in reversed(actor.changes):
        if change.new is found[0].old if found else _is_stored_as(change.new, record):
            found.insert(0, change)
    return found


def _is_stored_as(new, record):
    return replace(new, revision=record.revision) == record


def _noting_parse(webhook, delivery):
    parsed = _parse(webhook, delivery)
    getcurrent().notice = getattr(parsed, "data", None)
    return parsed

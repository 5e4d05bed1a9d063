"""A pull request's life, and that of its entry in the merge queue."""

from tests.support.github.actions import Trigger
from tests.support.github.site import OWNER, repository, step

# GitHub works this out in the background, so a webhook is too early for it.
_UNKNOWN = {"mergeable": None, "mergeable_state": "unknown"}


class PullRequest:
    """Wherever a step is `quiet` it starts no workflow, as when `GITHUB_TOKEN` takes it."""

    def __init__(self, hub, number, owner, branch, base, draft, conflicts=False):
        self.site, self._hub = hub.site, hub
        self.number, self.owner, self.branch, self.base = number, owner, branch, base
        self.is_draft, self.is_open, self.is_merged = draft, True, False
        self.title, self.labels = "A change", ()
        self.conflicts = conflicts  # With its base. While it does, no `pull_request` run starts.
        self.sha = self.site.records.branches[self.head_key]
        self.group = None  # Its live merge group.
        self.stack = None  # The pull requests of its stack, from the bottom up.
        self.author = self.site.actor
        self._created_at, self._closed_at = self.site.clock.stamp, None

    @property
    def head_key(self):
        return branch_key(self.owner, self.branch)

    @property
    def target(self):
        """The branch whose rules apply to it, and which `branches` filters see."""
        return self.stack[0].base if self.stack else self.base

    def run(self, file="ci", event="pull_request"):
        """The newest run of that workflow and event on the head."""
        return self._hub.actions.latest(file, event, self.sha)

    def start_run(self, file="ci", event="pull_request"):
        """Start a run on the head now, whatever the trigger's filters say."""
        if event.startswith("pull_request"):
            return self._hub.actions.start(file, self.trigger(event, "synchronize"))
        return self._hub.start_run(file, event, self.branch)

    def push(self, changes=("README.md",), **how):
        """Takes what `FakeGitHub.push` does, and gives the new head."""
        return self._hub.push(self.branch, changes, owner=self.owner, **how)

    @step
    def label(self, name="a-label"):
        self.labels += (name,)
        self._changed("labeled", "labeled", label={"name": name})

    @step
    def unlabel(self, name="a-label"):
        self.labels = tuple(label for label in self.labels if label != name)
        self._changed("unlabeled", "unlabeled", label={"name": name})

    @step
    def edit_title(self, title="A better title"):
        changes, self.title = {"title": {"from": self.title}}, title
        self._changed("edited", "renamed", changes=changes)

    @step
    def review(self, needs_approval=False):
        """Submit a review. A bot's starts runs that await approval, as a fork's can."""
        trigger = self.trigger("pull_request_review", "submitted", review={"state": "commented"})
        trigger = trigger._replace(needs_approval=needs_approval)
        self._hub.actions.fire(trigger, "submitted", self.target, list)

    @step
    def retarget(self, base, event="base_ref_changed"):
        self.dequeue()
        old = {"ref": {"from": self.base}, "sha": {"from": self._base_sha}}
        self.base = base
        self._changed("edited", event, changes={"base": old})

    @step
    def convert_to_draft(self):
        self.dequeue()
        self.is_draft = True
        self._changed("converted_to_draft", "convert_to_draft")

    @step
    def mark_ready(self, quiet=False):
        self.is_draft = False
        self._changed("ready_for_review", "ready_for_review", quiet)

    @step
    def close(self):
        assert self.is_open
        self.dequeue()
        self.is_open, self._closed_at = False, self.site.clock.stamp
        self._changed("closed", "closed")

    @step
    def reopen(self, quiet=False):
        assert not self.is_open
        assert not self.is_merged
        self.is_open, self._closed_at = True, None
        self.sha = self.site.records.branches[self.head_key]
        self._changed("reopened", "reopened", quiet)

    @step
    def enqueue(self):
        assert self.is_open
        assert not self.is_draft
        assert not self.group
        self._changed("enqueued", "added_to_merge_queue")
        self.group = MergeGroup(self._hub, self)
        return self.group

    @step
    def dequeue(self):
        """The groups behind it held its changes, so they are built again, with new commits."""
        if not self.group:
            return
        queue = self._hub.queues[self.base]
        behind = queue[queue.index(self.group) + 1 :]
        self.group.destroy("dequeued")
        self._changed("dequeued", "removed_from_merge_queue")
        for group in behind:
            group.destroy("invalidated")
        for group in behind:
            group.pull.group = MergeGroup(self._hub, group.pull)

    @step
    def merge(self, fast_forward=False):
        """Gives the base's new head. From the queue, that is the merge group's own commit."""
        if group := self.group:
            assert self._hub.queues[self.base][0] is group, "others are ahead in the queue"
            group.destroy("merged")
            sha = group.sha
        else:
            sha = self.sha if fast_forward else self.site.git.merge(self._base_sha, self.sha)
        self.is_merged = True
        self._log("merged")
        self.close()
        return self._hub.push(self.base, to=sha)

    def mergeability(self):
        if not self.is_open:
            return _UNKNOWN
        state = "dirty" if self.conflicts else "draft" if self.is_draft else "blocked"
        return {"mergeable": not self.conflicts, "mergeable_state": state}

    def opened(self, quiet):
        self._changed("opened", quiet=quiet)

    def stacked(self):
        self._changed("stacked")

    def head_moved(self, quiet):
        self.dequeue()
        before, self.sha = self.sha, self.site.records.branches[self.head_key]
        self._changed("synchronize", quiet=quiet, before=before, after=self.sha)

    def trigger(self, event, action, **details):
        if event == "pull_request_target":
            files = self.site.files_on(self.site.default_branch)
        else:
            files = self.site.git.merged_files(self._base_sha, self.sha)
        record = self._record() | {"merged": self.is_merged}
        payload = {"action": action, "number": self.number, "pull_request": record} | details
        return Trigger(event, self.sha, self.branch, files, self.owner, self.number, payload)

    def changed_paths(self):
        return self.site.git.changes(self._base_sha, self.sha)

    @property
    def _base_sha(self):
        return self.site.records.branches[self.base]

    def _log(self, event):
        entry = {"id": self.site.new_id(), "event": event, "created_at": self.site.clock.stamp}
        events = self.site.records.pull_events
        events[self.number] = (*events.get(self.number, ()), entry)

    def _changed(self, action, event=None, quiet=False, **details):
        if event:
            self._log(event)
        record = self.site.records.pulls[self.number] = self._record()
        changed = len(self.site.git.diff(self._base_sha, self.sha))
        whole = record | {"changed_files": changed} | _UNKNOWN
        self.site.announce(
            "pull_request", action, number=self.number, pull_request=whole, **details
        )
        if not quiet:
            kinds = () if self.conflicts else ("pull_request",)
            for kind in (*kinds, "pull_request_target"):
                trigger = self.trigger(kind, action, **details)
                self._hub.actions.fire(trigger, action, self.target, self.changed_paths)
            if action in ("opened", "synchronize", "reopened"):
                self._hub.actions.scan(self)

    def _record(self):
        return {
            "number": self.number,
            "state": "open" if self.is_open else "closed",
            "title": self.title,
            "draft": self.is_draft,
            "labels": [{"name": name} for name in self.labels],
            "user": {"login": self.author},
            "head": _end(self.owner, self.branch, self.sha),
            "base": _end(OWNER, self.base, self._base_sha),
            "stack": self.stack and self._place_in_stack(),
            "created_at": self._created_at,
            "updated_at": self.site.clock.stamp,
            "closed_at": self._closed_at,
            "merged_at": self._closed_at if self.is_merged else None,
        }

    def _place_in_stack(self):
        return {
            "id": self.stack[0].number,
            "number": self.stack[0].number,
            "size": len(self.stack),
            "position": self.stack.index(self) + 1,
            "base": {"ref": self.target, "sha": self.site.records.branches[self.target]},
        }


class MergeGroup:
    """A commit of its own, which merges the pull request into the entries ahead of it."""

    def __init__(self, hub, pull):
        self.site, self._hub, self.pull, self.base = hub.site, hub, pull, pull.base
        queue, git = hub.queues.setdefault(self.base, []), self.site.git
        self._parent = queue[-1].sha if queue else self.site.records.branches[self.base]
        self.sha = git.merge(self._parent, pull.sha)
        self.branch = f"gh-readonly-queue/{self.base}/pr-{pull.number}-{self._parent}"
        queue.append(self)
        self._announce("checks_requested")
        hub.push(self.branch, to=self.sha)  # GitHub sends a `push` for the queue's branch too.
        payload = {"action": "checks_requested", "merge_group": self._record()}
        files = git.files(self.sha)
        self.trigger = Trigger("merge_group", self.sha, self.branch, files, payload=payload)
        hub.actions.fire(self.trigger, "checks_requested", self.base, list)

    def run(self, file="ci", event="merge_group"):
        return self._hub.actions.latest(file, event, self.sha)

    def destroy(self, reason):
        """Its runs carry on: GitHub does not cancel them."""
        self._hub.queues[self.base].remove(self)
        del self.site.records.branches[self.branch]
        self.pull.group = None
        self._announce("destroyed", reason=reason)

    def _announce(self, action, **details):
        self.site.announce("merge_group", action, merge_group=self._record(), **details)

    def _record(self):
        return {
            "head_sha": self.sha,
            "head_ref": f"refs/heads/{self.branch}",
            "base_sha": self._parent,
            "base_ref": f"refs/heads/{self.base}",
        }


def branch_key(owner, branch):
    return branch if owner == OWNER else f"{owner}:{branch}"


def _end(owner, branch, sha):
    return {"label": f"{owner}:{branch}", "ref": branch, "sha": sha, "repo": repository(owner)}

"""GitHub Actions: which runs an event starts, their concurrency groups, and workflows' records."""

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from tests.support import REPO
from tests.support.github.files import workflow as workflow_text
from tests.support.github.files import workflow_path
from tests.support.github.runs import Run
from tests.support.github.site import OWNER, repository, step
from tests.support.github.workflows import read_workflow, workflows_in

CODEQL = "dynamic/github-code-scanning/codeql"
_UNKNOWN_WORKFLOW = workflow_text("unknown", ["job"], "workflow_call")
_RULESET_EVENTS = ("pull_request", "pull_request_target", "merge_group")
_SKIPPABLE_EVENTS = ("push", "pull_request")
_SKIP = re.compile(r"\[(skip ci|ci skip|no ci|skip actions|actions skip)\]|\nskip-checks: ?true$")


class Trigger(NamedTuple):
    event: str
    sha: str
    branch: str
    files: dict  # Where GitHub looks for the workflows.
    owner: str = OWNER
    number: int | None = None  # Of the pull request.
    payload: Mapping = MappingProxyType({})  # The event's.
    needs_approval: bool = False  # Whatever repository it comes from.

    def context(self, workflow, actor, run_id=0):
        """What a workflow's expressions see of the event. A re-run sees the same."""
        ref_name = f"{self.number}/merge" if self.number else self.branch
        ref = f"refs/{'pull' if self.number else 'heads'}/{ref_name}"
        base = self.payload.get("pull_request", {}).get("base", {}).get("ref", "")
        if self.event == "pull_request_target":
            ref_name, ref = base, f"refs/heads/{base}"
        has_refs = self.event in ("pull_request", "pull_request_target")
        github = {
            "actor": actor,
            "triggering_actor": actor,
            "base_ref": base if has_refs else "",
            "head_ref": self.branch if has_refs else "",
            "event": {"repository": repository(), "sender": {"login": actor}, **self.payload},
            "event_name": self.event,
            "ref": ref,
            "ref_name": ref_name,
            "ref_type": "branch",
            "repository": REPO,
            "repository_owner": OWNER,
            "run_id": run_id,
            "run_number": run_id,
            "sha": self.sha,
            "workflow": workflow.name,
        }
        inputs = workflow.defaults(self.event) | self.payload.get("inputs", {})
        return {"github": github, "inputs": inputs}


class Actions:
    def __init__(self, site, logs):
        self.site, self.logs = site, logs
        self.runs = {}  # By id, oldest first.
        self.forks_need_approval = False
        self.recorded_names = {}  # By path, where a workflow's record has kept some other name.
        self.disabled = set()  # Paths.
        self.remote = {}  # The text of other repositories' workflows, by what `uses` says.
        self.unstarted = "cancelled"  # Or `skipped`: a cancelled run's jobs that were not yet due.
        self.codeql_languages = ()  # Those of CodeQL's default setup, if it is on.
        self._required = {}  # By path: a ruleset's workflows, which live in another repository.
        self._first_seen = {}  # By path: each workflow's id, and its name at the time.

    def require(self, file, text):
        self._required[workflow_path(file)] = read_workflow(workflow_path(file), text)

    def disable(self, file):
        self.disabled.add(workflow_path(file))

    def fire(self, trigger, action, branch, changed):
        """Start the workflows that the event triggers. See `Workflow.is_triggered`."""
        message = self.site.git.commits[trigger.sha].message
        if trigger.event in _SKIPPABLE_EVENTS and _SKIP.search(message):
            return
        required = self._required.values() if trigger.event in _RULESET_EVENTS else ()
        for workflow in (*workflows_in(trigger.files), *required):
            if workflow.path in self.disabled:
                continue
            if workflow.is_triggered(trigger.event, action, branch, changed):
                self._start(workflow, trigger)

    def start_dynamic(self, path, name, jobs, pull):
        """Start a workflow of GitHub's own, which has no file."""
        text = workflow_text(name, jobs, "dynamic", run_name=f"PR #{pull.number}")
        trigger = Trigger("dynamic", pull.sha, f"refs/pull/{pull.number}/head", {})
        return self._start(read_workflow(path, text), trigger)

    def scan(self, pull):
        if self.codeql_languages and pull.owner == OWNER:
            matrix = {"language": list(self.codeql_languages)}
            job = {"name": "Analyze", "strategy": {"fail-fast": False, "matrix": matrix}}
            self.start_dynamic(CODEQL, "CodeQL", {"analyze": job}, pull)

    def called(self, files, uses):
        """The workflow that a job calls. One that nobody has supplied has the one job `job`."""
        own = files.get(uses[2:].removeprefix("./")) if uses[:2] in ("./", "$/") else None
        text = own or self.remote.get(uses, _UNKNOWN_WORKFLOW)
        return read_workflow(uses, text)

    def start(self, file, trigger):
        path = workflow_path(file)
        workflow = self._required.get(path) or read_workflow(path, trigger.files[path])
        assert trigger.event in workflow.on, f"{path} does not run on {trigger.event}"
        return self._start(workflow, trigger)

    def latest(self, file, event, sha):
        wanted = file if "/" in file else workflow_path(file), event, sha
        runs = reversed(self.runs.values())
        found = (r for r in runs if (r.workflow.path, r.trigger.event, r.trigger.sha) == wanted)
        run = next(found, None)
        assert run, f"no run of {wanted} has started"
        return run

    def delete(self, run):
        del self.runs[run.id], self.site.records.runs[run.id]

    def others_in_group(self, run):
        same = (each for each in self.runs.values() if run.group and each.group == run.group)
        return [each for each in same if each is not run and not each.has_ended]

    def leave_group(self, run):
        others = self.others_in_group(run)
        if others and all(each.status == "pending" for each in others):
            others[0].admit()

    def displace_jobs(self, run, group):
        """One of the run's jobs has entered a group that cancels what is in progress."""
        for other in list(self.runs.values()):
            if other is not run and not other.has_ended:
                other.cancel_jobs_in(group)

    def pulls_listed_for(self, trigger):
        """A run lists every open pull request from its branch, whichever started it. No fork's."""
        return [
            {"number": pull["number"], "head": _brief(pull["head"]), "base": _brief(pull["base"])}
            for pull in self.site.records.pulls.values()
            if pull["state"] == "open" and trigger.owner == OWNER
            if pull["head"]["label"] == f"{OWNER}:{trigger.branch}"
        ]

    def workflow_record(self, workflow):
        """There is one for all branches, so its name need not be that in a commit's own file."""
        path = workflow.path
        if path not in self._first_seen:
            self._first_seen[path] = self.site.new_id(), workflow
        id, named_by = self._first_seen[path]
        if text := self.site.files_on(self.site.default_branch).get(path):
            named_by = read_workflow(path, text)
        name = self.recorded_names.get(path, named_by.name)
        state = "disabled_manually" if path in self.disabled else "active"
        return {"id": id, "name": name, "path": path, "state": state}

    def workflow_records(self):
        """Those of the default branch and those that have run, but not a ruleset's."""
        known = {path: workflow for path, (_, workflow) in self._first_seen.items()}
        known |= {w.path: w for w in workflows_in(self.site.files_on(self.site.default_branch))}
        return [self.workflow_record(w) for path, w in known.items() if path not in self._required]

    @step
    def _start(self, workflow, trigger):
        run = Run(self, workflow, trigger)
        self.runs[run.id] = run
        from_fork = trigger.owner != OWNER and trigger.event != "pull_request_target"
        if workflow.is_valid:
            run.request(trigger.needs_approval or (from_fork and self.forks_need_approval))
        else:
            run.refuse()
        return run


def _brief(end):
    return {"ref": end["ref"], "sha": end["sha"], "repo": {"name": end["repo"]["name"]}}

"""A seed of GitHub: one pull request's life in up to three bursts, each followed by rest.

At the end people stop keeping it waiting, and flakes stop. If every job would then pass, one press
of Re-run must make the check green.
"""

import random
import re
from collections import defaultdict
from itertools import cycle

from presubmit_guard.errors import Unavailable
from tests.simulation.deployment import MINUTE_MS, MONTH_MS, RETENTION_DAYS, Refused
from tests.simulation.excuses import Excuses, Override
from tests.simulation.github_doubts import AWAITS_PEOPLE, UNDER_WAY
from tests.simulation.github_oracle import GitHubOracle, in_words
from tests.simulation.github_people import UNGUARDED_CHECK, People
from tests.simulation.github_reruns import Reruns
from tests.simulation.github_runners import Runners
from tests.simulation.github_verdict import FAILED, UNSTARTED
from tests.simulation.promises import check
from tests.simulation.quarantines import CHANGED_FILE
from tests.simulation.repository import KNOWN_FLAKE, VARIANTS, repository
from tests.simulation.shapes import MAIN, RELEASE, SITE_FILE, WEAK
from tests.simulation.truth import FAILS, Truth
from tests.simulation.with_github import WithGitHub
from tests.support.github import CHECK, workflow_path
from tests.support.world import Died

_SHOWN = {
    "passed": ["success"],
    "failed": ["failure", "action_required"],
    "pending": ["in_progress"],
}
_LET_A_MERGE_THROUGH = "success", "neutral", "skipped"
_PRESS = "check_run.requested_action"
_MAY_CHANGE_A_VERDICT = "check_run", "pull_request.ready", "pull_request.converted_to_draft"


class GitHubSeed(WithGitHub):
    def __init__(self, seed):
        super().__init__(seed, step_s=0, retention_days=RETENTION_DAYS if seed % 10 == 0 else None)
        self._seed, hub, scheduler = seed, self.hub, self.scheduler
        self._plot = rng = self.dice("plot")
        self.quarantines.rng = self.dice("admin")
        self.quarantines.patterns = cycle(
            self.dice("patterns").sample([None, None, KNOWN_FLAKE], 3)
        )
        self._files = files = repository(rng.randrange(VARIANTS))
        hub.configure(files.plan_files[MAIN], **files.workflows)
        hub.configure(files.plan_files[RELEASE], branch=RELEASE)
        hub.configure(f"branches: [{WEAK}]\nstages: []\n", branch=WEAK)
        hub.actions.codeql_languages = ["python"] * files.has_codeql
        hub.actions.unstarted = rng.choice(["cancelled", "skipped"])
        for text in (*dict.fromkeys(files.plan_files.values()), *files.workflows.values()):
            scheduler.note("FILE", text)
        scheduler.now += 5000
        self._has_quarantines = rng.random() < 0.3
        self._changes, changed_workflow = {CHANGED_FILE: "Changed"}, None
        if self._has_quarantines and rng.random() < 0.1:
            changed_workflow = workflow_path("ci")
            self._changes[changed_workflow] = files.workflows["ci"] + "\n# Changed"
        if rng.random() < 0.5:
            self._changes[SITE_FILE] = "Changed"
        self.truth = truth = Truth(self, files, SITE_FILE in self._changes, self._has_quarantines)
        scheduler.note("FILE", *map(str, truth.flaws))
        self._excuses = Excuses(truth, self.quarantines, changed_workflow)
        self.oracle = GitHubOracle(hub, scheduler, files, truth, self._excuses)
        self._reruns = Reruns(self.oracle)
        self._runners = Runners(self, truth, files)
        self._people = People(self, truth, self._runners, files)
        self._listed_at = defaultdict(dict)  # When each actor last listed a commit's runs.
        self._polled = {}  # Each commit's last poll that was seen through, or else its first.
        self._attempt_seen = {}  # By actor and run: the latest that GitHub showed it.
        self._last_rest = {}  # Each commit's verdict then, and the time.
        self._is_at_rest = False
        self.changed()

    def dice(self, owner):
        """Each party has its own, so a seed's story outlasts most changes to the product."""
        return random.Random(f"{self._seed} {owner}")

    def run(self):
        rng, scheduler = self._plot, self.scheduler
        for burst in range(rng.choice([1, 1, 1, 1, 2, 2, 3])):
            self.faults.active, self._is_at_rest = True, burst > 0
            actions = rng.choice([1, 1, 1, 2] if burst else [0, 1, 1, 1, 2, 3])
            scheduler.spawn("people", "github", lambda n=actions: self._act(n))
            if self._has_quarantines:
                broken = [each.name for each in self.truth.flaws if each.name in self._files.jobs]
                after_ms = rng.randrange(rng.choice([8000, 40_000, 200_000]))
                self.quarantines.play([*broken * 6, *self._files.jobs], after_ms)
            scheduler.run_for(rng.randrange(MINUTE_MS))
            self.sweep()
            scheduler.run_for(rng.choice([20_000, MINUTE_MS]))
            self._rest_and_check()
            if self._runners.held:
                self._after(self._runners.release)
        ending = self._finish()
        if self.settings.retention_days:
            self._lie_for_a_month()
        return ending

    def _finish(self):
        oracle, people, sha = self.oracle, self._people, self._people.sha
        self.truth.flake_rate = 0
        self._runners.release()
        if AWAITS_PEOPLE in self._kinds_of_doubt(sha):
            self._after(people.stop_keeping_it_waiting)
        can_pass = all(case.would_pass() for case in oracle.cases(sha))
        can_pass &= not self._kinds_of_doubt(sha) & {UNSTARTED, AWAITS_PEOPLE}
        if can_pass and sha in oracle.proposals.live:
            if self.ledgers[sha].guard.verdict != "passed":
                self._after(lambda: check(people.press(), "live", f"{sha[:6]} offers no re-run"))
            verdict, why = self.ledgers[sha].guard.verdict, oracle.faults(sha) | oracle.doubts(sha)
            check(verdict == "passed", "live", f"one press has not mended it: {in_words(why)}")
            return "green"
        return "red" if oracle.faults(sha) else "either" if oracle.doubts(sha) else "green"

    def _after(self, action):
        self.scheduler.run_for(2000)
        self.scheduler.note("CI", "at rest:", action.__name__)
        action()
        self.changed()
        self._rest_and_check()

    def _rest_and_check(self):
        self.come_to_rest()
        for sha in self.oracle.moments:
            self._check_at_rest(sha)

    def _kinds_of_doubt(self, sha):
        return {each.kind for each in self.oracle.doubts(sha)}

    def _lie_for_a_month(self):
        self.scheduler.run_for(MONTH_MS)
        for self.faults.active in True, False:
            self.sweep_for(2)
        for sha, moments in self.oracle.moments.items():
            is_kept = self.ledgers[sha].guard and self.ledgers[sha].guard.is_planned
            check(
                moments[-1].targets or not is_kept, "removal", f"{sha[:6]} is obsolete, and stays"
            )

    def _act(self, actions):
        if not self._people.pull:
            self._people.open(self._changes)
        for _ in range(actions):
            if not self._is_at_rest:
                self.scheduler.pause(
                    1000 + self._plot.randrange(self._plot.choice([3000, 8000, 20_000]))
                )
            self._people.act()
            self._is_at_rest = False

    def changed(self):
        self.oracle.observe()
        super().changed()
        self._runners.take_runs()

    def quarantined(self):
        self.oracle.observe()

    def override(self, sha, name):
        overrides, sent = self._excuses.overrides[sha], self.scheduler.now
        if name in overrides:
            return
        overrides[name], is_at_rest = Override(sent, False), self._is_at_rest

        def send():
            try:
                self.post("override-job", sha=sha, job_name=name, reason="why")
                is_certain = is_at_rest and self.last_change == sent
                overrides[name] = Override(sent, is_certain)
            except Refused:
                del overrides[name]
            except (Unavailable, Died):
                pass
            self.oracle.observe()

        self.scheduler.spawn(f"override {name}", "api", send)

    # What the backends and GitHub tell.

    def touched(self, actor, collection):
        if presses := [each for each in actor.intent or () if each.name == _PRESS]:
            # Each delivery of a press is a request.
            self._reruns.requests.update(sha for each in presses for sha in each.shas)
            actor.intent = [each for each in actor.intent if each not in presses]

    def removed(self, sha):
        is_a_head = any(pull.is_open and pull.sha == sha for pull in self.hub.pulls)
        check(not is_a_head, "removal", "an open pull request's head went")

    def handled(self, actor):
        super().handled(actor)
        for sha, time in self._listed_at.pop(actor, {}).items():
            self._polled[sha] = max(time, self._polled[sha])

    def guard_written(self, actor, before, guard, version):
        super().guard_written(actor, before, guard, version)
        stays_obsolete = before and before.is_obsolete and guard.is_obsolete
        if stays_obsolete and before.plan == guard.plan and before.verdict != "passed":
            check(guard.verdict == before.verdict, "obsolete", "its verdict was not kept")

    def github_answered(self, actor, method, path, content, is_accepted):
        hub, since = self.hub, actor.began - self.link.stale_ms
        if "/rerun" in path:
            _, kind, id, _ = path.split("/")
            run_id = hub.site.records.jobs[int(id)]["run_id"] if kind == "jobs" else int(id)
            run = hub.actions.runs[run_id]
            # GitHub's call takes no precondition, so an instance that stalls may repeat another's.
            if self._attempt_seen[actor, run_id] == run.attempt - is_accepted:
                self._reruns.check_request(run, since)
                if is_accepted:
                    self._reruns.spend(run, since)
            if is_accepted:
                self.changed()
        elif not is_accepted:
            return
        elif run := re.fullmatch(r"actions/runs/(\d+)", path):
            answered_from = hub.api.snapshot or hub.site.records
            self._attempt_seen[actor, int(run[1])] = len(answered_from.runs[int(run[1])])
        elif path == "actions/runs" and (sha := content["params"].get("head_sha")):
            self._listed_at[actor][sha] = self.scheduler.now
            self._polled.setdefault(sha, self.scheduler.now)
        elif (written := content.get("json") or {}).get("conclusion"):
            if method == "PATCH":
                [old] = [each for each in hub.checks if path.endswith(f"/{each['id']}")]
                written = old | written
            sha, is_real = written["head_sha"], written["name"] == CHECK
            if written["conclusion"] == "failure":
                self.oracle.check_failure(sha)
            elif written["conclusion"] in (_LET_A_MERGE_THROUGH if is_real else ["success"]):
                self._check_success(actor, sha, is_real)

    # The checks.

    def _check_success(self, actor, sha, is_real_name):
        """The work began with this message, or as the commit became obsolete and kept its verdict.
        But it may rest on an earlier poll, if that was stale or the news since had not arrived."""
        link, began = self.link, self.oracle.last_proposed(sha, actor.began)
        polled = self._polled.get(sha, began)
        unheard = [
            each.time
            for each in link.news
            if sha in each.shas and each.time >= min(polled, began) and each.heard >= began
        ]
        since = min(began, polled if link.stale_ms else began, *unheard) - link.stale_ms
        hidden = link.hidden_since(since, began)
        # With neither its webhook nor a fresh answer, nobody could know of another base.
        has_another = len(self.oracle.proposals.bases[sha]) > 1
        if hidden is None or not (has_another and link.has_unheard_proposal(sha, since, began)):
            self.oracle.check_success(sha, since, is_real_name, hidden)

    def check_the_wait(self):
        may_go_on = True
        for sha in self.oracle.proposals.live:
            if (guard := self.ledgers[sha].guard) and guard.verdict == "pending":
                waits = self._may_wait(sha)
                has_deadline = UNSTARTED in self._kinds_of_doubt(sha)
                check(waits or has_deadline, 2, f"{sha[:6]} is pending long after its runs ended")
                may_go_on &= waits
        return may_go_on

    def _may_wait(self, sha):
        kinds = self._kinds_of_doubt(sha)
        is_open = any(r.live.conclusion in (None, "action_required") for r in self.truth.runs[sha])
        return bool(kinds & {AWAITS_PEOPLE, UNDER_WAY} or (is_open and kinds))

    def _check_at_rest(self, sha):
        guard = self.ledgers[sha].guard
        if sha in self.oracle.proposals.live:
            check(guard and guard.is_planned, 2, f"{sha[:6]} was never planned")
            check(not guard.is_obsolete, "obsolete", f"{sha[:6]} is taken for obsolete")
            self._check_verdict(sha, guard.verdict)
            self._check_what_is_shown(sha, guard.verdict)
        elif guard and guard.is_planned:
            self._check_obsolete(sha, guard)
        if guard and guard.is_planned:
            self.ledgers[sha].check_at_rest(may_ask_again=len(self.oracle.proposals.bases[sha]) > 1)
            self._last_rest[sha] = guard.verdict, self.scheduler.now

    def _check_verdict(self, sha, verdict):
        oracle, name = self.oracle, sha[:6]
        faults, doubts, cases = oracle.faults(sha), oracle.doubts(sha), oracle.cases(sha)
        wanted = "red" if faults else "either" if doubts else "green"
        self.scheduler.note("ORACLE", name, "at rest:", wanted, in_words(faults | doubts))
        if verdict == "passed":
            check(not faults, "green", f"{name} has passed: {in_words(faults)}")
        else:
            check(faults or doubts, "red", f"{name} is {verdict}, though all is well")
        kinds, runs = {each.kind for each in faults | doubts}, self.truth.runs[sha]
        if verdict == "pending":
            check(self._may_wait(sha), 2, f"{name} is pending for ever")
            is_over = all(run.live.has_ended for run in runs) and not cases[0].plan.is_named
            check(not (is_over and FAILED in kinds), 2, f"{name} has failed, and is pending")
            is_doomed = not cases[0].proposal.pull and cases[0].has_failed_for_good()
            check(not is_doomed, "queue", f"{name} has failed, and holds up the queue")
        if verdict == "failed":
            for turn in (turn for run in runs for turn in run.listed.values()):
                turn.was_shown_red |= turn.how == FAILS
        if not kinds & {UNSTARTED, AWAITS_PEOPLE}:
            self._reruns.check_retries_were_sent(cases[0], verdict == "passed")

    def _check_what_is_shown(self, sha, verdict):
        is_guarded = self.oracle.is_guarded(self.oracle.moments[sha][-1].targets)
        shown = self.hub.state_of(sha, CHECK if is_guarded else UNGUARDED_CHECK)
        check(shown in _SHOWN[verdict], "check", f"{sha[:6]} has {verdict}, and shows {shown}")
        if verdict != "passed":
            check(self.hub.state_of(sha) != "success", "check", f"{sha[:6]} has kept its green")

    def _check_obsolete(self, sha, guard):
        oracle, name = self.oracle, sha[:6]
        check(guard.is_obsolete, "obsolete", f"{name} is not proposed, and taken for live")
        if guard.verdict == "passed" and not self.link.stale_ms:
            was_green = not all(each.faults for each in oracle.moments[sha])
            check(was_green, "green", f"{name} has passed, and was never green")
        verdict, time = self._last_rest.get(sha, (None, 0))
        was_proposed = any(each.targets for each in oracle.since(sha, time))
        acts = [each.began for each in self.truth.runs[sha]]
        acts += (each.sent for each in self._excuses.overrides[sha].values())
        acts += (each.sent for each in self.quarantines.spells)
        acts += (
            each.time for each in self.link.news if each.name.startswith(_MAY_CHANGE_A_VERDICT)
        )
        acts += (each.time for each in oracle.moments[sha] if each.targets)
        # Of two pull requests, either may be the last that the App hears of.
        had_one = sha not in oracle.proposals.had_two
        if verdict and had_one and (not was_proposed or max(acts) < time):
            check(guard.verdict == verdict, "obsolete", f"{name} has not kept its verdict")

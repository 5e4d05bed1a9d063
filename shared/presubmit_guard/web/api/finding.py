"""Finding the commit that a request means, by its sha or by a number."""

from presubmit_guard.errors import BadInput, Conflict, NoGuard
from presubmit_guard.fields import InRepo, Number, Sha
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.storage.guards import Guards, GuardSummary
from presubmit_guard.web.http.route import Call

_EARLIER_HEADS = 50


class OfGuard(InRepo, frozen=True, kw_only=True):
    sha: Sha | None = None
    pr: Number | None = None

    def find(self, call: Call, guards: Guards) -> Commit:
        return find_commit(guards, self.repository(call.default_repo), self.sha, "pr", self.pr)


def find_commit(
    guards: Guards, repo: str, sha: str | None, field: str, number: int | None
) -> Commit:
    """The commit that `sha` names, or else the current one whose guard has this `field`."""
    if sha is not None:
        return Commit.parse(repo, sha)
    if not number:
        raise BadInput("sha", f"is required unless `{field}` is given")
    [found] = newest(guards, repo, 1, field, number)
    if found.obsolete:  # A force push may have gone back to an earlier head.
        earlier = newest(guards, repo, _EARLIER_HEADS, field, number)
        found = next((each for each in earlier if not each.obsolete), found)
    commit = Commit(repo, found.head_sha)
    if field == "pr" and (stored := guards.read(commit, with_records=False)[0]):
        own = [each for each in stored.value.proposals if each.pr == number]
        if any(not (each.live or each.closed) for each in own):
            raise NoGuard(field, f"the head of {repo}#{number} has no guard yet")
        if stored.value.has_rival and not own:
            cause = f"an earlier commit was planned again after {commit.sha[:10]}"
            raise Conflict(field, f"{cause}, so either may be its head: give the sha")
    return commit


def newest(guards: Guards, repo: str, limit: int, field: str, number: int) -> list[GuardSummary]:
    if found := guards.newest(repo, limit, None, **{field: number}):
        return found
    raise NoGuard(field, f"{repo} has no guard for {number}")

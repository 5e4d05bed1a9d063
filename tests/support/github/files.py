"""The text of the files that tests commit."""

import yaml

PLAN_FILE = ".github/presubmit-guard.yml"
WORKFLOWS = ".github/workflows/"


def workflow_path(file):
    return f"{WORKFLOWS}{file}.yml"


def plan(*jobs, **options):
    """A plan file with one stage."""
    return yaml.safe_dump(options | {"stages": [{"name": "test", "jobs": list(jobs)}]})


def one_line_plan(**options):
    """A plan file that names no job."""
    return yaml.safe_dump({"workflows": "all"} | options)


def generated_matrix(by):
    """The keys of a job whose matrix comes from the job `by`. See `Run.generate`."""
    matrix = f"${{{{ fromJSON(needs.{by}.outputs.matrix) }}}}"
    return {"needs": by, "strategy": {"matrix": matrix}}


def alls_green(*needs, **options):
    """The keys of a summary job, which always runs and fails unless those jobs have passed.

    The options are the action's: `allowed_skips` and `allowed_failures`.
    """
    given = {name.replace("_", "-"): value for name, value in options.items()}
    inputs = {"jobs": "${{ toJSON(needs) }}"} | given
    step = {"uses": "re-actors/alls-green@release/v1", "with": inputs}
    return {"if": "always()", "needs": list(needs), "steps": [step]}


def call(file):
    """The keys of a job that calls the workflow with that stem, in the same repository."""
    return {"uses": f"./{workflow_path(file)}"}


def workflow(name, jobs, on="pull_request", run_name=None, group=None, cancel_in_progress=True):
    """A workflow file. `jobs` lists ids, or maps them to keys such as `name` and `needs`."""
    jobs = jobs if isinstance(jobs, dict) else {key: {} for key in jobs}
    content = {
        "name": name,
        "run-name": run_name,
        "on": on,
        "concurrency": group and {"group": group, "cancel-in-progress": cancel_in_progress},
        "jobs": {key: job if "uses" in job else _on_a_runner(job) for key, job in jobs.items()},
    }
    text = yaml.safe_dump({key: value for key, value in content.items() if value}, sort_keys=False)
    return text.replace("'on':", "on:", 1)  # As people write it, which YAML 1.1 reads as `true`.


def _on_a_runner(job):
    defaults = {"runs-on": "ubuntu-latest", "steps": [{"run": "make"}]}
    return job | {key: value for key, value in defaults.items() if key not in job}

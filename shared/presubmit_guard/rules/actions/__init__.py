"""Judging GitHub Actions, in three steps. Read these files first, in this order:

1. `outline.py` reads from a workflow file what each job needs and when it runs.
2. `one_run.py` gives each job of one run its outcome.
3. `workflow.py` puts a file's runs together, by the rules of docs/github-rules.md.

`file_on_commit.py` takes one file through steps 2 and 3, and `standings.py` hands the result to
`rules/verdict/`. Each other file answers one question for those.
"""

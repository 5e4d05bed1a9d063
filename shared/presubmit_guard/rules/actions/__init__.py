"""Judging GitHub Actions: outline a workflow file, judge each run, put a file's runs together."""

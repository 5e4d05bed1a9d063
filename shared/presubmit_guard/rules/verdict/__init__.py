"""From how each job stands to the verdict: retries, excuses, clocks, stages and the fold."""

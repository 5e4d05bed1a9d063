"""What `presubmit-guard doctor` tries in a deployment, and what it finds."""

"""The values that the rules take and give."""

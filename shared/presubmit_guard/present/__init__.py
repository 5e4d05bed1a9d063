"""One view of a guard, and its words, for the check, the pages, the API and the command."""

"""Plan files and workflow files, read into values."""

"""GitHub: webhooks and Actions in, one check run out. Imported only where it is configured."""

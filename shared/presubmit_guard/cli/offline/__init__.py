"""What the command works out from a checkout, with no service."""

"""CI systems, behind the one interface in `system.py`."""

"""What every request passes through: routing, roles, the strangers' budget and errors."""

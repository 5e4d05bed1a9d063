"""The HTTP function's routes: what each takes, who may call it, and what it answers."""

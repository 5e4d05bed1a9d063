"""Post-merge tasks and each branch's tree: their rules, their collections and their cache."""

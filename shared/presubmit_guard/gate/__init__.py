"""The merge gate: ingest, reconcile, outbox and sweep."""

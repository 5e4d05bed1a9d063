"""Firestore, Pub/Sub and Redis behind three narrow interfaces, and a module for each collection."""

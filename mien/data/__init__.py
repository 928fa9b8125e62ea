"""Sequences, the stored schema, windows and simulated examples."""

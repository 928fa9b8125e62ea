"""Fitted models taken one frame at a time."""

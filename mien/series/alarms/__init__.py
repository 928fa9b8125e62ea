"""Spikes, shifts, drifts, changes of spread and stuck sensors, as episodes."""

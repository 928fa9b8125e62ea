"""Closed forms: ridge autoregression, long memory, smoothing, label chains and the discriminant."""

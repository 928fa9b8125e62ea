"""The network with all that surrounds it: its job, its trainer, its past, its scores and its free runs."""

"""The network with all that surrounds it: its defaults, its trainer, its past, its scores and its free runs."""

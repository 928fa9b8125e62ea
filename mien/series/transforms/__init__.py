"""The transforms that the rules for series choose among. Each is causal and invertible."""

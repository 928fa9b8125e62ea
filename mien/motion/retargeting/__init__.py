"""A take on another skeleton of the same body plan."""

"""A fit: initialise in closed form, train by NVIL, finalise."""

"""The NVIL objective, training, bounds, labelling, gap filling and free runs."""

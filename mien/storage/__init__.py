"""The model file, and all that only older files need."""

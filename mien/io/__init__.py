"""One file per format, and the model file."""

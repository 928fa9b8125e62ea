"""Compact codes of images, speech, series and plain vectors, and the classifiers that read them."""

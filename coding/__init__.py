"""Compact codes: OMP dictionaries, threshold coding and pooling, seen as Nystrom sampling."""

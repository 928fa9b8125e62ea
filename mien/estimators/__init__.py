"""The objects that users fit."""

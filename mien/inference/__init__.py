"""The gradient estimators, and passes of the guide over whole sequences."""

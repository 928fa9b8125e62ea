"""Training and using a model/guide pair."""

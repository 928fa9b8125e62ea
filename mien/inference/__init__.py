"""Questions put to a trained model, and the objective that trains it."""

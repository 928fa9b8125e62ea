"""Labels for frames and whole sequences: fitting the classifier, finding regimes, and voting."""

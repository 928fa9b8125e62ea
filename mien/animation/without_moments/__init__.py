"""Motion from a network's own free run: model files up to version 4, and fits with a chosen autoregression."""

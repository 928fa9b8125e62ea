"""Hidden on/off causes: the search for them, the sampler of their chains, and what is read from them."""

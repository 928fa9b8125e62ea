"""Motion from the sampler: steering, restyling, mending gaps and live runs."""

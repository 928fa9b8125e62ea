"""Linear tools that several jobs use: ridge autoregressions, smoothing through gaps, and Markov chains."""

"""Questions about values: scores, surprise, forecasts, gaps and free runs."""

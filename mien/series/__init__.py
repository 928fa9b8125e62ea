"""Series in time: their levels and seasons, forecasts, totals, gaps and alarms."""

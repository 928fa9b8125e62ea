"""The names of the reading options, by what they settle. It imports nothing, so that help stays quick."""

ROLES = ("id", "label", "time", "covariates", "ignore")
LAYOUT = ("header", "first_row", "separator", "decimal")
OF_VALUES = ("missing", "series_per_row", "measurements", "footnotes")
OF_TIMES = ("time_format", "absent", "repeats", "join", "step")
REMEMBERED = (*LAYOUT, *OF_VALUES, *OF_TIMES)

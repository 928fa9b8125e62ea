"""A network's fit from start to end. It is the one place where the jobs meet."""

"""Products of rows and atoms in eight-bit integers. Every kernel gives the same integers."""

def without_still_ends(x):
    return x

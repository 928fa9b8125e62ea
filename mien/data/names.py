"""Comparing and sorting the names of labels, columns and files."""

import re
import unicodedata


def name_key(name: object) -> str:
    """The same for names that differ only in letter case, in spaces around them or in how accents are stored.

    Files spell the integer 3 as "3", so those are the same too.
    """
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def natural_order(name: object) -> str:
    """A sort key under which clip2 comes before clip10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name_key(name))

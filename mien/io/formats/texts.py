"""A folder of dated texts as one sequence of word counts."""

import re
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from mien.data.sequences import Layout, Sequences
from mien.errors import InputError
from mien.io.files import read_text
from mien.io.options import Options

N_WORDS = 2000
DATE = re.compile(r"(?<!\d)([12]\d{3})(?:[-_.]?(0[1-9]|1[0-2])(?:[-_.]?([0-3]\d))?)?(?!\d)")


def combine(files: dict[str, Path], options: Options, like: Layout | None) -> Sequences:
    """A frame per file, in the order of the dates in their names. English stop words are left out."""
    dates = {}
    for name, path in files.items():
        if not (date := DATE.search(name)):
            raise InputError(f"{path} has no date in its name; name texts like 1984.txt or 1984-01-25-address.txt")
        dates[name] = "-".join(filter(None, date.groups()))
    names = sorted(files, key=lambda name: dates[name])
    counter = CountVectorizer(
        token_pattern=r"\b[^\W\d_]{3,}\b", stop_words="english", min_df=min(2, len(names)), max_features=N_WORDS
    )
    counter.set_params(vocabulary=like.columns if like and like.kind == "counts" else None)
    texts = [read_text(files[name]) for name in names]
    try:
        counts = counter.fit_transform(texts).toarray()
    except ValueError as error:
        raise InputError(f"the texts in {files[names[0]].parent} share no words") from error
    layout = Layout("counts", tuple(counter.get_feature_names_out()))
    return Sequences([counts], ["texts"], [None], layout=layout, times=[np.array([dates[name] for name in names])])

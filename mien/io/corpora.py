"""The standard splits of TIMIT and WSJ0, found in a copy that the user owns."""

import re
from pathlib import Path

from mien.errors import InputError
from mien.io.alignments import Segment
from mien.io.files import files_in, numbered_lines

SPLITS = ("train", "dev", "test")
TIMIT_SPEAKERS = {
    "test": (
        "mdab0 mwbt0 felc0 mtas1 mwew0 fpas0 mjmp0 mlnt0 fpkt0 mlll0 mtls0 fjlm0 mbpm0 mklt0 fnlp0 mcmj0 "
        "mjdh0 fmgd0 mgrt0 mnjm0 fdhc0 mjln0 mpam0 fmld0"
    ),
    "dev": (
        "faks0 fdac1 fjem0 mgwt0 mjar0 mmdb1 mmdm2 mpdf0 fcmh0 fkms0 mbdg0 mbwm0 mcsh0 fadg0 fdms0 fedw0 "
        "mgjf0 mglb0 mrtk0 mtaa0 mtdt0 mthc0 mwjg0 fnmr0 frew0 fsem0 mbns0 mmjr0 mdls0 mdlf0 mdvc0 mers0 "
        "fmah0 fdrw0 mrcs0 mrjm4 fcal1 mmwh0 fjsj0 majc0 mjsw0 mreb0 fgjd0 fjmg0 mroa0 mteb0 mjfc0 mrjr0 "
        "fmml0 mrws1"
    ),
}
_MERGED = {
    "aa": "ao", "ah": "ax ax-h", "er": "axr", "hh": "hv", "ih": "ix", "l": "el", "m": "em", "n": "en nx",
    "ng": "eng", "sh": "zh", "uw": "ux", "sil": "bcl dcl gcl pcl tcl kcl epi pau h#",
}  # fmt: skip
FOLDING = {phone: kept for kept, phones in _MERGED.items() for phone in phones.split()}
WSJ_INDICES = {"train": "tr_s_wv1.ndx", "dev": "si_dt_05.ndx", "test": "si_et_05.ndx"}
WSJ_HELD_OUT = 200
TIMIT_PATH = re.compile(r"/(train|test)/dr[1-8]/([fm][a-z]{3}\d)/(s[aix])\d+\.wav$")


def is_timit(root: Path) -> bool:
    return timit_files(files_in(root, [".wav"]), "train") is not None


def timit_files(files: list[Path], split: str) -> list[Path] | None:
    """None unless these are TIMIT's. Its SA sentences, which every speaker reads, are left out."""
    matched = [(file, match) for file in files if (match := TIMIT_PATH.search(file.absolute().as_posix().lower()))]
    if not matched:
        return None
    if len({match[1] for _, match in matched}) == 1 and split != "dev":
        split = matched[0][1][1]
    speakers = TIMIT_SPEAKERS.get(split, "").split()
    return [
        file
        for file, match in matched
        if match[3] != "sa" and (match[2] in speakers if speakers else match[1] == "train")
    ]


def folded(segments: list[Segment]) -> list[Segment]:
    """TIMIT's 61 phones as the usual 39. The glottal stop is left unlabelled."""
    return [Segment(start, end, FOLDING.get(label, label)) for start, end, label in segments if label != "q"]


def wsj_files(root: Path, files: list[Path], split: str) -> list[Path] | None:
    """None unless `root` holds WSJ0's discs: SI-84 for training, and the Nov92 5k set for testing.

    The development set is that of si_dt_05.ndx, or without that index 200 sentences held out of SI-84.
    """
    indices = {path.name.lower(): path for path in files_in(root, [".ndx"])}
    if not indices.keys() & WSJ_INDICES.values():
        return None
    holds_out = WSJ_INDICES["dev"] not in indices and split != "test"
    if (index := WSJ_INDICES["train" if holds_out else split]) not in indices:
        raise InputError(f"{root} has no index file {index} for the {split} split")
    in_order = sorted(files, key=lambda file: file.suffix.lower() != ".wv1")
    by_name = {"/".join([*file.parts[-3:-1], file.stem]).lower(): file for file in in_order}
    chosen = []
    for place, line in numbered_lines(indices[index]):
        name = "/".join(line.lower().removesuffix(".wv1").split("/")[-3:])
        if not line.startswith(";") and not name.startswith("si_tr_s/401/"):
            if name not in by_name:
                raise InputError(f"{place} lists {line[:80]}, which is not under {root}")
            chosen.append(by_name[name])
    if not holds_out:
        return chosen
    # An even spread reaches every speaker. A small part of the corpus holds out a fifth.
    count = min(WSJ_HELD_OUT, len(chosen) // 5)
    held_out = {chosen[(2 * k + 1) * len(chosen) // (2 * count)] for k in range(count)}
    return [file for file in chosen if (file in held_out) == (split == "dev")]

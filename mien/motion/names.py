"""What joints' names say, in the usual conventions: Mixamo, Unity, Unreal, Rigify, Biped, VRM and their like."""

import re

from mien.motion.hips import ancestors
from mien.motion.skeleton import Skeleton

ELBOW = re.compile(r"elbow|fore ?arm|low(er)? ?arm|arm low|radius")
KNEE = re.compile(r"knee|shin|calf|low(er)? ?leg|leg low|tibia")
LEG = re.compile(r"\bleg\b")
THIGH = re.compile(r"up(per)? ?leg|thigh")
# Joints within a long bone, and an animator's handles.
BETWEEN = re.compile(r"twist|roll|tweak|bend|\b00\d$")
HANDLE = re.compile(r"\b(ik|fk|pole|target|mch|org|ctrl|control|helper)\b")
AT_REST = re.compile(r"\b(ears?|wings?|hair|horn|antenna|whisker|cape|skirt|sleeve|weapon|sword|shield|prop)\b")


def words(name: str) -> str:
    """A name as words in lower case: "UpperLegL_55" is "upper leg l 55"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\D)(?=\d)", " ", name.rpartition(":")[2])
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def side_of(name: str) -> int | None:
    """0 for left, 1 for right."""
    name_words = words(name)
    for side, word in enumerate(("left", "right")):
        if re.search(rf"{word}|\b{word[0]}\b|^{word[0]}(femur|tibia|hum|radius|thigh|sh[ilo]|fore)", name_words):
            return side
    return None


def is_between(name: str) -> bool:
    return bool(BETWEEN.search(words(name)))


def stays_at_rest(name: str) -> bool:
    return bool(AT_REST.search(words(name)))


def middles(skeleton: Skeleton, names: list[str]) -> list[tuple[int, int]]:
    """The (left, right) knees and then elbows, if the `names` show one pair of knees and at most one of elbows."""
    plain = list(map(words, names))
    pairs = []
    for pattern in (KNEE, ELBOW):
        hinges = [
            joint
            for joint, name in enumerate(plain)
            if (pattern.search(name) or (pattern is KNEE and _is_mixamo_knee(name, plain[skeleton[joint].parent])))
            and not (BETWEEN.search(name) or HANDLE.search(name))
        ]
        hinges = [joint for joint in hinges if not {*hinges} & {*ancestors(skeleton, joint)}]
        by_side = {side_of(names[joint]): joint for joint in hinges}
        if len(hinges) == 2 and by_side.keys() == {0, 1}:
            pairs.append((by_side[0], by_side[1]))
        elif hinges or pattern is KNEE:
            return []
    return pairs


def _is_mixamo_knee(name: str, parent: str) -> bool:
    return bool(LEG.search(name) and THIGH.search(parent) and not THIGH.search(name))

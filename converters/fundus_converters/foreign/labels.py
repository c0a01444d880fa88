"""From the names of a model's outputs to the labels of data sets. They are read as class folders are."""

from collections.abc import Collection, Sequence

import numpy as np

from fundus_converters.errors import ConversionError
from fundus_converters.foreign.contract import Head
from fundus_runtime.data import label_key
from fundus_runtime.data.label_names import listing, whole_number
from fundus_runtime.data.meaning import Meaning, joined
from fundus_runtime.data.roles import Role
from fundus_runtime.data.verdicts import ABNORMAL, Classes
from fundus_runtime.data.words import NormalLabel, WordReader
from fundus_runtime.levels import split_level

UNGRADABLE = "ungradable"  # the score of a class that means "unfit", which asks for a retake
_NO_MASK = {"background", "bg", "fondo", "ignore", ""}
_RIM = {"rim", "neuroretinal_rim"}


def read_names(names: Sequence[str], labelled: Collection[str], normal: str | None) -> list[Meaning]:
    """Each output's meaning. `labelled` are the data's labels, and `normal` is the user's --normal."""
    scales = {level[0] for label in labelled if (level := split_level(label))}
    graded = len(scales) == 1 and len(names) > 2 and all(whole_number(name) is not None for name in names)
    role = Role("grade", min(scales)) if graded else Role("diagnosis")
    reader = WordReader(role, names, {}, NormalLabel(normal), folders=True)

    def meaning(name: str) -> Meaning:
        key, words = label_key(name), reader.read(name)
        if key in ("ignore", ""):
            return Meaning()
        if key in scales:
            raise ConversionError(
                f"{name!r} is a scale, and an output must be a class or a yes-or-no answer. A model that "
                "gives the grade as one number cannot be converted."
            )
        if split_level(key):
            return Meaning({key: True})
        if not any(word.doubt for word in words):
            return joined(map(reader.meaning, words))
        if key in labelled:
            return Meaning({key: True})
        raise ConversionError(
            f"The output {name!r} is no label of the data, which has {listing(sorted(labelled)) or 'none'}. "
            "Call it by one of those, or `normal`, `unfit` or `ignore`."
        )

    return [meaning(name) for name in names]


def is_normal(meaning: Meaning) -> bool:
    """Whether it says only that nothing is there, as "healthy", "no DR" and grade 0 do."""
    says = meaning.normal or meaning.findings or meaning.grades
    return (
        bool(says)
        and not any(meaning.findings.values())
        and not any(top for _, top in meaning.grades.values())
    )


def classes_head(meanings: Sequence[Meaning]) -> Head:
    """Of a softmax. A label's probability is the sum of its classes', so five grades give four levels."""
    classes = Classes(meanings, (), exhaustive=True)
    present = [{name for name, yes in classes.verdict(one).labels.items() if yes} for one in meanings]
    unfit = [meaning.gradable is False for meaning in meanings]
    present = [{UNGRADABLE} if bad else labels for labels, bad in zip(present, unfit, strict=True)]
    names = sorted(set().union(*present))
    positive = np.array([[name in labels for name in names] for labels in present], bool)
    negative = ~positive & ~np.outer(unfit, [name != UNGRADABLE for name in names]).astype(bool)
    if certain := [name for name, column in zip(names, negative.T, strict=True) if not column.any()]:
        raise ConversionError(f"Every class of the model has {certain[0]}, so it would refer every eye.")
    return _head(names, positive, negative, exclusive=True)


def binary_head(meanings: Sequence[Meaning], labelled: Collection[str]) -> Head:
    """Of one output. Two names say what 0 and 1 mean, and one name says what 1 means."""
    if len(meanings) == 1 and is_normal(meanings[0]):
        meanings = [Meaning({next(iter(labelled)) if len(labelled) == 1 else ABNORMAL: True}), meanings[0]]
    elif len(meanings) == 1:
        meanings = [Meaning(normal=True), meanings[0]]
    head = classes_head(meanings)
    return Head(head.names, head.positive[1:], head.negative[1:], exclusive=False)


def independent_head(names: Sequence[str], meanings: Sequence[Meaning]) -> Head:
    """Of sigmoids, each of which answers its own label. One for "normal" adds nothing, and is left out."""
    outputs: dict[str, int] = {}
    for index, (name, meaning) in enumerate(zip(names, meanings, strict=True)):
        found = (
            [UNGRADABLE]
            if meaning.gradable is False
            else [one for one, yes in meaning.findings.items() if yes]
        )
        if any(top for _, top in meaning.grades.values()):
            raise ConversionError(
                f"{name!r} is one grade, but the model's outputs are independent sigmoids. Name each by the "
                "level that it answers, such as `dr_grade>=2`."
            )
        if found and outputs.setdefault(found[-1], index) != index:
            raise ConversionError(f"Two outputs mean {found[-1]}. Call one of them `ignore`.")
    positive = np.arange(len(names))[:, None] == list(outputs.values())
    return _head(list(outputs), positive, np.zeros_like(positive), exclusive=False)


def masks_head(names: Sequence[str], channels: int, exclusive: bool) -> Head:
    """Where the classes exclude each other, the disc is its rim and its cup together."""
    keys = ["disc" if exclusive and label_key(name) in _RIM else label_key(name) for name in names]
    masks = list(dict.fromkeys(key for key in keys if key not in _NO_MASK))
    if not exclusive and len(masks) < sum(key not in _NO_MASK for key in keys):
        raise ConversionError("Two outputs name the same mask. Call one of them `ignore`.")
    positive = np.array(
        [[key == mask or (exclusive and (key, mask) == ("cup", "disc")) for mask in masks] for key in keys],
        bool,
    )
    negative = ~positive if exclusive or channels < len(names) else np.zeros_like(positive)
    return _head(masks, positive[-channels:], negative[-channels:], exclusive)


def _head(names: Sequence[str], positive: np.ndarray, negative: np.ndarray, exclusive: bool) -> Head:
    if not names:
        raise ConversionError("None of the --labels names a finding or a mask.")
    return Head(tuple(names), positive.astype(np.float32), negative.astype(np.float32), exclusive)

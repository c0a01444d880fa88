"""What the names of files and folders say: the patient, the eye, the part, or nothing."""

import re
from functools import lru_cache
from unicodedata import normalize

from fundus_runtime.data.case import Eye, Part
from fundus_runtime.data.label_names import eye_of, label_key, part_named, phrases, spelling, squeezed, tokens

IMAGE_WORDS = phrases(
    "image, images, img, imgs, photo, photos, photograph, photographs, pictures, fotos, imágenes, JPEGImages"
)
MASK_WORDS = phrases(
    "mask, masks, máscara, máscaras, gt, groundtruth, groundtruths, truth, seg, segmentation, segmentations, "
    "annotation, annotations, labels, SegmentationClass"
)
_FILLER = IMAGE_WORDS | MASK_WORDS | phrases("set, data, dataset, all, original, raw, ground, fundus")
_SIDED = re.compile(r"(.+?)[-_ ](left|right|od|os|oi|l|r|le|re)(?:[-_ ]?eye)?(?:[-_ ]?\d)?", re.IGNORECASE)
_MASK_FILE = re.compile(
    r"(.+?)(?:[-_ .](?:\d-)?(disc|disk|cup|exudates|ha?emorrhages|lesions?))?"
    r"(?:[-_ .](mask|gt|seg|segmentation)(?:[-_ ]?\d{1,2})?)?",
    re.IGNORECASE,
)


def patient_and_eye(stem: str) -> tuple[str | None, Eye | None]:
    """What a file's name says: ("P17", "right") for "P17_OD", and (None, None) for "IMG_0042".

    Args:
        stem: The name without its folders and extension.
    """
    sided = _SIDED.fullmatch(stem.strip())
    if not sided:
        return None, eye_of(stem) if len(stem) > 1 else None
    return None if squeezed(sided[1]) in _FILLER | {"eye", "ojo"} else sided[1], eye_of(sided[2])


def name_key(name: str) -> str:
    """The same for any letter case, and under any locale."""
    return normalize("NFC", as_text(name)).casefold().strip()


def as_text(name: str) -> str:
    """A UTF-8 name as it was written, even where the locale could not decode it."""
    return name if name.isascii() else name.encode(errors="surrogateescape").decode(errors="surrogateescape")


def id_key(text: str) -> str:
    """Spreadsheets turn 007 into 7 or 7.0."""
    match = re.fullmatch(r"#?0*(\d+)(?:[.,]0+)?", normalize("NFKC", key := name_key(text)))
    return match[1] if match else key


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    return tuple(map(squeezed, spelling(name).split("_")))


@lru_cache(maxsize=4096)
def gist(folder_name: str) -> str:
    """The name without filler and numbering: "" for "a. Training Set", "disc" for "disc_masks"."""
    name = re.sub(r"^\w[.)] ", "", folder_name)
    return "_".join(w for w in spelling(name).split("_") if squeezed(w) not in _FILLER and not part_named(w))


@lru_cache(maxsize=4096)
def mentioned_part(names: tuple[str, ...]) -> Part | None:
    """The last of the parts that these names mention, as "trainLabels" does."""
    mentioned = [part for name in names for word in tokens(name) if (part := part_named(word))]
    return mentioned[-1] if mentioned else None


@lru_cache(maxsize=4096)
def folder_part(name: str) -> Part | None:
    """The part that a folder is named for, as "a. Training Set" and "val2017" are, but not "blood test"."""
    bare = re.sub(r"\d+", " ", name)
    return None if gist(re.sub(r"^[. )]+", "", bare)) else mentioned_part((bare,))


@lru_cache(maxsize=4096)
def table_part(stem: str) -> Part | None:
    """The part that a file of labels is named for, as "trainLabels" and "instances_val" are."""
    return folder_part(" ".join(tokens(stem)).removeprefix("instances"))


def mask_file_name(stem: str) -> tuple[str, str | None]:
    """The photograph's stem and the mask's name: ("12", "cup") for "12_cup_mask"."""
    match = _MASK_FILE.fullmatch(stem)
    return (match[1], match[2] and label_key(match[2])) if match else (stem, None)

"""What a column can be for, and the names of columns that say so for certain."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from fundus_runtime.data import vocabulary
from fundus_runtime.data.case import Eye
from fundus_runtime.data.clinic_words import known_word
from fundus_runtime.data.label_names import by_phrase, eye_of, label_key, phrases, squeezed, tokens
from fundus_runtime.data.meaning import parse_meaning
from fundus_runtime.errors import DataError

OF_THE_EYE = ("diagnosis", "finding", "grade", "normal", "refer")
OF_QUALITY = ("gradable", "unfit")
_KINDS = ("image", "patient", "eye", "camera", "split", "mask", "ignore", *OF_THE_EYE, *OF_QUALITY)

_NAMES = by_phrase({
    "image": "image, images, img, photo, photograph, picture, fundus, fundus image, fundus photo, file, "
    "fname, path, id code, imagen, archivo, fichero, foto, fotografía, retinografía, ruta, imagem, arquivo, "
    "fichier, bild, datei",
    "patient": "patient, pid, subject, participant, person, mrn, hospital number, paciente, sujeto, nhc, "
    "historia clínica, expediente",
    "camera": "camera, camera model, device, cámara, equipo, site, source, clinic, hospital, centre, center, "
    "centro, clínica",
    "eye": "eye, side, laterality, eye side, exam eye, ojo, lado, lateralidad, olho",
    "split": "split, set, subset, partition, part, usage, conjunto, partición",
    "diagnosis": "label, labels, class, classes, category, tags, flags, diagnosis, diagnoses, dx, finding, "
    "findings, disease, condition, pathology, target, ground truth, diagnóstico, diagnósticos, etiqueta, "
    "clase, hallazgo, hallazgos, patología, enfermedad, classe, diagnose, diagnostic",
    "gradable": "gradable, gradeable, gradability, good quality, quality ok, readable, assessable, "
    "evaluable, valorable, graduable, quality, image quality, photo quality, eyeq, calidad, "
    "calidad de imagen",
    "unfit": "ungradable, ungradeable, unfit, poor quality, bad quality, low quality, blurry, no evaluable, "
    "no valorable",
    "refer": "refer, referral, referable, needs referral, abnormal, derivar, derivación, referible, anormal",
    "ignore": "diabetes, diabetic, dm, diabetes type, hypertension, htn, hta, hipertensión, smoker, smoking, "
    "fumador, insulin, insulina, pregnant, consent, consentimiento, male, female, dilated, dilatado, "
    "checked, reviewed, verified, fold, visit, visita, is train, is test, is valid, train, test, val, id, "
    "name, no, n, num, number, número, index, row, rank, sn, sl no, s no",
})  # fmt: skip
# These turn "image" into "image file name", or "DME" into "adjudicated DME status", and no more.
_OF_A_NAME = phrases("name, id, file, filename, path, no, number, code, nombre, número, código, de, del, la")
_OF_A_LABEL = phrases(
    "adjudicated, final, consensus, reference, true, gt, doctor, doctors, s, clinical, clínico, expert, has, "
    "is, present, presence, status, label, class, diagnosis, name, of, de, yn, y, n, diagnóstico"
)
GRADE_WORDS = phrases("grade, grading, level, stage, severity, grado, estadio, nivel")
# Never the eye's label, whatever else the header says: the patient's past, or a model's answer.
_NEVER = phrases(
    "history, hx, family, antecedente, antecedentes, familiar, predicted, prediction, pred, probability, "
    "prob, confidence, ai, predicción"
)
_BOOKKEEPING = phrases(
    "age, edad, sex, gender, sexo, género, ethnicity, race, date, dob, fecha, time, hora, iop, pio, va, av, "
    "acuity, agudeza, hba1c, bmi, weight, peso, duration, years, años, width, height, cdr, ratio"
)
# Certain as a class, but as a header they may be about anything, or about the patient.
_VAGUE = phrases("other, others, otro, otra, otros, otras, control, controls, hypertensive")
# Brackets that only repeat what is assumed, as in "DME (Y/N)".
_LEGEND = re.compile(
    r"[(\[]\s*(0\s*(-|–|to|a)\s*4|icdr|0/1|1/0|y/n|(yes|s[ií])/no|(0\s*=\s*no\W+)?1\s*=\s*(yes|s[ií])"
    r"(\W+0\s*=\s*no)?)\s*[)\]]",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Role:
    """`name` is a finding column's meaning, a grade's scale, or a mask's name."""

    kind: str
    name: str = ""
    eye: Eye | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, (self.eye, self.kind, self.name)))


def parse_role(text: str) -> Role:
    """Reads "image", "left diagnosis" or "grade dr_grade". Raises DataError for anything else."""
    words = text.casefold().split()
    eye = eye_of(words.pop(0)) if words[:1] in (["left"], ["right"]) else None
    kind, name = "".join(words[:1]), " ".join(words[1:])
    if (
        kind not in _KINDS
        or (name and kind not in ("finding", "grade", "mask"))
        or (kind, name) == ("grade", "")
    ):
        raise DataError(
            f"{text!r} is not what a column can be. Write one of {', '.join(_KINDS)}; "
            'such as "left diagnosis", "finding glaucoma" or "grade dr_grade".'
        )
    return Role(kind, name if kind == "finding" else label_key(name), eye)


def side_of(header: str) -> tuple[Eye | None, str]:
    """("right", "photo") for "Photo (right eye)"."""
    words = tokens(header)
    sides = {eye for word in words if (eye := eye_of(word))}
    if len(sides) != 1:
        return None, header
    return sides.pop(), " ".join(word for word in words if not eye_of(word) and word not in ("eye", "ojo"))


def has_both_eyes(headers: Iterable[str]) -> bool:
    return {side_of(header)[0] for header in headers} >= {"left", "right"}


@lru_cache(maxsize=4096)
def named_role(header: str, sided: bool = True) -> Role | None:
    """What the header alone says. If `sided`, it may speak of one eye."""
    header = _LEGEND.sub("", header)
    eye, rest = side_of(header) if sided else (None, header)
    role = _role(rest) if rest else None
    return role and replace(role, eye=eye)


def _role(header: str) -> Role | None:
    words = tokens(header)
    if kind := _NAMES.get(squeezed(header)):
        return Role(kind)
    if {"mask", "masks", "mascara"}.intersection(words):
        return Role("mask", label_key(" ".join(w for w in words if w not in _OF_A_NAME and w[:3] != "mas")))
    if role := _label_role(header):
        return role
    if _NEVER.intersection(words):
        return Role("ignore")
    of_labels = any(_NAMES.get(word) == "diagnosis" or known_word(word) for word in words)
    if (_BOOKKEEPING.intersection(words) or squeezed(header) in _BOOKKEEPING) and not of_labels:
        return Role("ignore")
    thing = "".join(word for word in words if word not in _OF_A_NAME) or (
        "file" if "file" in header.lower() else ""
    )
    for name in (thing, thing.removesuffix("id"), thing.removesuffix("name"), thing.removesuffix("path")):
        if _NAMES.get(name) in ("image", "patient", "camera"):
            return Role(_NAMES[name])
    plain = " ".join(word for word in words if word not in _OF_A_LABEL)
    if not plain and any(_NAMES.get(word) == "diagnosis" for word in words):
        return Role("diagnosis")
    if _NAMES.get(squeezed(plain)) in (*OF_THE_EYE, *OF_QUALITY):
        return Role(_NAMES[squeezed(plain)])
    return _label_role(plain)


def _label_role(header: str) -> Role | None:
    words = tokens(header)
    subject = " ".join(word for word in words if word not in GRADE_WORDS and word not in ("of", "de"))
    meaning = "diabetic_retinopathy" if subject in ("retinopathy", "retinopatia") else known_word(subject)
    if label_key(header) == "dr_grade":
        return Role("grade", "dr_grade")
    if GRADE_WORDS.intersection(words):
        if meaning == "diabetic_retinopathy":
            return Role("grade", "dr_grade")
        return Role("grade", label_key(header)) if meaning in vocabulary.FINDINGS else None
    if squeezed(subject) in _VAGUE:
        return None
    if meaning and parse_meaning(meaning).normal:
        return Role("normal")
    if meaning and meaning.split()[0] in vocabulary.FINDINGS:
        return Role("finding", meaning)
    return None

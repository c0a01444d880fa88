"""Labelled photographs, read from folders, tables and the layouts of published sets."""

from fundus_runtime.data.case import Case, Interpretation, MaskPart, Problem, Survey
from fundus_runtime.data.description import Description
from fundus_runtime.data.label_names import label_key
from fundus_runtime.data.masks import load_mask
from fundus_runtime.data.paths import patient_and_eye
from fundus_runtime.data.patients import read_patients
from fundus_runtime.data.reading import read_cases, survey_cases

__all__ = [
    "Case",
    "Description",
    "Interpretation",
    "MaskPart",
    "Problem",
    "Survey",
    "label_key",
    "load_mask",
    "patient_and_eye",
    "read_cases",
    "read_patients",
    "survey_cases",
]

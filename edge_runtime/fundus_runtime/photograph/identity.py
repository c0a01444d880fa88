"""Whose eye a photograph shows, and which eye."""

import re
from dataclasses import dataclass
from typing import Literal

Eye = Literal["left", "right"]

# English, Latin (oculus dexter and sinister), Spanish, Portuguese and French, without spaces or stops.
_WORDS: dict[Eye, str] = {
    "right": "right r re righteye od oculusdexter derecho ojoderecho direito droit",
    "left": "left l le lefteye os oculussinister oi izquierdo ojoizquierdo oe esquerdo og gauche",
}
_EYES = {word: eye for eye, words in _WORDS.items() for word in words.split()}


@dataclass(frozen=True)
class Identity:
    """What a file's own tags say. Only DICOM has such tags."""

    eye: Eye | None = None
    patient_id: str | None = None


def parse_eye(eye: object) -> Eye | None:
    """An eye as clinics write it, as "left" or "right".

    Args:
        eye: "right", "R", "RE" or "OD"; "left", "L", "LE", "OS" or "OI"; or the Spanish, Portuguese or French
            word. Letter case, spaces and full stops do not matter. None stays None.

    Raises:
        ValueError: It names no single eye, as "OU" and "both" do not.

    Example:
        >>> parse_eye("O.D.")
        'right'
    """
    if eye is None:
        return None
    if isinstance(eye, str) and (known := _EYES.get(re.sub(r"[\s._-]", "", eye.lower()))):
        return known
    raise ValueError(f'eye must be "left" (or "OS", "L"), "right" (or "OD", "R") or None, not {eye!r}.')

"""A result drawn on its photograph. Every line runs round what it marks, so that the lesion stays visible."""

from functools import lru_cache
from itertools import cycle
from pathlib import PurePath
from typing import Any

import cv2
import numpy as np

from fundus_runtime.decision import NOTICE
from fundus_runtime.photograph import Source, open_photograph
from fundus_runtime.regions import Region
from fundus_runtime.reporting import printable
from fundus_runtime.result import Result
from fundus_runtime.tables import decision_words

Colour = tuple[int, int, int]

# A retina is red, orange and yellow, so none of these is.
_ANATOMY: dict[str, Colour] = {"disc": (255, 255, 255), "cup": (0, 70, 200)}
_LESIONS: tuple[Colour, ...] = ((60, 255, 90), (0, 235, 255), (255, 130, 255), (190, 190, 255))
_EVIDENCE: Colour = (150, 110, 255)
_EVIDENCE_LEVEL = 0.7  # of the way from an activation map's median to its peak
_BANNERS: dict[str, Colour] = {"refer": (255, 120, 110), "no_referral": (120, 225, 140)}
_RETAKE: Colour = (255, 210, 90)
_PAPER: Colour = (24, 24, 28)
_INK: Colour = (235, 235, 235)
_NARROWEST_CAPTION = 480
_TRACED = 336  # a map is enlarged to about this many cells across before its outline is traced
_ENOUGH_DETAIL = 0.88  # a JPEG decodes by halves, so a slight enlargement can save most of the work
_SUBPIXEL = 4  # bits, for OpenCV's drawing


def draw_overlay(result: Result, photo: Source, max_side: int = 1024, *, caption: bool = True) -> np.ndarray:
    """The upright photograph as RGB, with outlines round the lesions and the first finding's evidence.

    Args:
        result: What `Screener.screen` gave for this photograph.
        photo: The photograph, in any form that `screen` takes.
        max_side: The longer side of the picture, at most.
        caption: Add the file's name, the decision, its reasons, the grade, the ratio and a legend below.

    Example:
        >>> pixels = draw_overlay(screener.screen("eye.jpg"), "eye.jpg")
    """
    photograph = open_photograph(photo)
    if photograph.size != result.size:
        raise ValueError("This result is not of this photograph: their sizes differ.")
    # A sliver of a picture keeps at least one pixel across.
    scale = max(min(1.0, max_side / max(result.size)), 1 / min(result.size))
    size = round(result.size[0] * scale), round(result.size[1] * scale)
    decoded = photograph.decode(scale * _ENOUGH_DETAIL)
    shrinking = cv2.INTER_AREA if decoded.shape[1] >= 2 * size[0] else cv2.INTER_LINEAR
    picture = cv2.resize(decoded, size, interpolation=shrinking)
    if result.inverted:
        picture = cv2.rotate(picture, cv2.ROTATE_180)
    if finding := _evidenced(result):
        _outline(picture, _evidence(result.activations[finding]), scale, _EVIDENCE, margin=0.03)
    for name, colour in _outline_colours(result).items():
        if region := result.regions[name]:
            _outline(picture, region, scale, colour, margin=0 if name in _ANATOMY else 0.008)
    return _captioned(picture, result) if caption else picture


def overlay_legend(result: Result) -> dict[str, Colour]:
    """What each colour of the overlay stands for."""
    legend = {name.replace("_", " "): colour for name, colour in _outline_colours(result).items()}
    if finding := _evidenced(result):
        legend[f"evidence for {finding.replace('_', ' ')}"] = _EVIDENCE
    return legend


def encode_jpeg(picture: np.ndarray) -> bytes:
    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, 90))[1].tobytes()


def _evidenced(result: Result) -> str | None:
    """The first sign that has an activation map. A converted model may give none."""
    return next((name for name in result.signs if name in result.activations), None)


def _evidence(activation: Region) -> Region:
    median, peak = np.median(activation.logits), activation.logits.max()
    return Region(activation.logits - median - _EVIDENCE_LEVEL * (peak - median), activation.to_photograph)


def _outline(picture: np.ndarray, region: Region, scale: float, colour: Colour, margin: float) -> None:
    """Draw a line that keeps `margin`, a share of the map's width, away from the region."""
    zoom = max(1, _TRACED // len(region.logits)) | 1
    inside: np.ndarray = (cv2.resize(region.logits, None, fx=zoom, fy=zoom) > 0).view(np.uint8)
    if reach := round(margin * len(inside)):
        inside = cv2.dilate(inside, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2))
    outlines = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_TC89_L1)[0]
    linear, shift = region.to_photograph[:, :2], region.to_photograph[:, 2]
    placed = [
        (((points[:, 0] + 0.5) / zoom - 0.5) @ linear.T + shift + 0.5) * scale - 0.5 for points in outlines
    ]
    lines = [np.rint(points * 2**_SUBPIXEL).astype(np.int32) for points in placed]
    cv2.polylines(
        picture, lines, True, colour, max(1, round(max(picture.shape) / 700)), cv2.LINE_AA, _SUBPIXEL
    )


def _outline_colours(result: Result) -> dict[str, Colour]:
    """Of the regions that were found. A mask has the same colour in all of a model's overlays."""
    lesions = (name for name in result.regions if name not in _ANATOMY)
    colours = _ANATOMY | dict(zip(lesions, cycle(_LESIONS)))
    return {name: colour for name, colour in colours.items() if result.regions.get(name)}


def caption_lines(result: Result) -> list[str]:
    """The caption's sentences, the decision first."""
    measures = [f"DR grade {result.dr_grade}"] if result.dr_grade is not None else []
    measures += (
        [f"cup-to-disc ratio {result.cup_disc_ratio:.2f}"] if result.cup_disc_ratio is not None else []
    )
    measures += [f"{result.eye_seen} eye"] if result.eye_seen else []
    name = printable(PurePath(result.source).name) if result.source else ""
    decision = decision_words(result.decision, result.urgency).upper()
    return list(filter(None, (decision, *result.reasons, ", ".join(measures), name, NOTICE)))


def _captioned(picture: np.ndarray, result: Result) -> np.ndarray:
    width = max(picture.shape[1], _NARROWEST_CAPTION)
    spare = width - picture.shape[1]
    picture = cv2.copyMakeBorder(
        picture, 0, 8, spare // 2, spare - spare // 2, cv2.BORDER_CONSTANT, value=_PAPER
    )
    decision, *sentences = caption_lines(result)
    strips = [
        _strip(
            tuple((f"{words}  ", colour) for words, colour in overlay_legend(result).items()), width, True
        ),
        _strip(((decision, _BANNERS.get(result.decision, _RETAKE)),), width),
        *(_strip(tuple((word, _INK) for word in sentence.split()), width) for sentence in sentences),
    ]
    return np.vstack([picture, *strips, picture[-8:]])


@lru_cache(maxsize=64)  # most lines of a caption are the same from one photograph to the next
def _strip(words: tuple[tuple[str, Colour], ...], width: int, swatches: bool = False) -> np.ndarray:
    """Words, wrapped to this width. With `swatches`, each follows a square of its colour."""
    from PIL import Image, ImageDraw

    em = max(14, width // 50)
    font, step, indent = _font(em), round(1.45 * em), round(1.4 * em) if swatches else 0
    places, x, y = [], em, 0
    for word, _ in words:
        reach = indent + round(font.getlength(f"{word} "))
        if x > em and x + reach > width:
            x, y = em, y + step
        places.append((x, y))
        x += reach
    strip = Image.new("RGB", (width, y + step if words else 0), _PAPER)
    pen = ImageDraw.Draw(strip)
    for (word, colour), (x, y) in zip(words, places, strict=True):
        if swatches:
            pen.rectangle((x, y + 2, x + em, y + em + 2), colour)
        pen.text((x + indent, y), word, _INK if swatches else colour, font)
    return np.asarray(strip).reshape(-1, width, 3)


@lru_cache(maxsize=4)
def _font(size: int) -> Any:
    from PIL import ImageFont

    return ImageFont.load_default(size)

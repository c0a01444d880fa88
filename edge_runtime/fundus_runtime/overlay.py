"""A result drawn on its photograph, and the picture files that `screen` saves."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.decision import NOTICE
from fundus_runtime.errors import DataError
from fundus_runtime.photograph import Source, find_photographs, open_photograph
from fundus_runtime.result import Result
from fundus_runtime.tables import decision_words, printable

Colour = tuple[int, int, int]

OVERLAY_SUFFIX, MASK_SUFFIX = ".overlay.jpg", ".mask.png"

# A retina is red, orange and yellow, so none of these is.
_ANATOMY: dict[str, Colour] = {"disc": (255, 255, 255), "cup": (0, 70, 200)}
_LESIONS: tuple[Colour, ...] = ((60, 255, 90), (0, 235, 255), (255, 130, 255), (190, 190, 255))
_HEAT: Colour = (110, 60, 255)
_HEAT_OPACITY = 0.5
_BANNERS: dict[str, Colour] = {"refer": (255, 120, 110), "no_referral": (120, 225, 140)}
_RETAKE: Colour = (255, 210, 90)
_PAPER: Colour = (24, 24, 28)
_INK: Colour = (235, 235, 235)
_NARROWEST_CAPTION = 480
_LONGEST_STEM = 120  # bytes; file systems allow 255 in a name


def draw_overlay(result: Result, photo: Source, max_side: int = 1024, *, caption: bool = True) -> np.ndarray:
    """The upright photograph as RGB, with outlines and the strongest positive finding's activation map.

    The caption, below the photograph, holds the decision, its reasons and the legend.
    """
    photograph = open_photograph(photo)
    if photograph.size != result.size:
        raise ValueError("This result is not of this photograph: their sizes differ.")
    # A sliver of a picture keeps at least one pixel across.
    scale = max(min(1.0, max_side / max(result.size)), 1 / min(result.size))
    size = round(result.size[0] * scale), round(result.size[1] * scale)
    picture = cv2.resize(photograph.decode(scale), size, interpolation=cv2.INTER_AREA)
    if result.inverted:
        picture = cv2.rotate(picture, cv2.ROTATE_180)
    if finding := _strongest(result):
        heat = _HEAT_OPACITY * result.activation_map(finding, scale).astype(np.float32) ** 2
        picture = cv2.blendLinear(np.full_like(picture, _HEAT), picture, heat, 1 - heat)
    thickness = max(1, round(max(size) / 512))
    for name, colour in _outline_colours(result).items():
        outlines, _ = cv2.findContours(
            result.mask(name, scale).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
        )
        cv2.drawContours(picture, outlines, -1, colour, thickness, cv2.LINE_AA)
    return _captioned(picture, result) if caption else picture


def overlay_legend(result: Result) -> dict[str, Colour]:
    """What each colour of the overlay stands for."""
    legend = {name.replace("_", " "): colour for name, colour in _outline_colours(result).items()}
    if finding := _strongest(result):
        legend[f"evidence for {finding.replace('_', ' ')}"] = _HEAT
    return legend


def encode_jpeg(picture: np.ndarray) -> bytes:
    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, 90))[1].tobytes()


class PictureFolders:
    """Saves `NAME.overlay.jpg` and `NAME.MASK.mask.png`. A NAME that is taken becomes NAME-2, and so on."""

    def __init__(self, overlays: Path | None, masks: Path | None) -> None:
        self._overlays, self._masks = overlays, masks
        self._tried: Counter[str] = Counter()
        for folder in filter(None, (overlays, masks)):
            folder.mkdir(parents=True, exist_ok=True)

    def save(self, result: Result) -> list[str]:
        """The files written for a result that came from a file."""
        if result.source is None or result.decision == "error":
            return []
        pictures = list(self._pictures(result, result.source))
        stem = os.fsencode(Path(result.source).stem)[:_LONGEST_STEM].decode(errors="ignore")
        while True:
            self._tried[stem] += 1
            name = stem if self._tried[stem] == 1 else f"{stem}-{self._tried[stem]}"
            files = {folder / (name + suffix): content for folder, suffix, content in pictures}
            if not any(map(os.path.lexists, files)):
                break
        for path, content in files.items():
            with path.open("xb") as file:
                file.write(content)
        return list(map(str, files))

    def _pictures(self, result: Result, source: str) -> Iterator[tuple[Path, str, bytes]]:
        if self._overlays:
            yield self._overlays, OVERLAY_SUFFIX, encode_jpeg(draw_overlay(result, source))
        # Where no retina was read, an empty mask would claim that there is no lesion.
        if self._masks and result.findings:
            for name in result.regions:
                mask = np.rot90(result.mask(name), 2 * result.inverted).astype(np.uint8) * np.uint8(255)
                word = "".join(letter if letter.isalnum() else "_" for letter in name[:24])
                yield self._masks, f".{word}{MASK_SUFFIX}", cv2.imencode(".png", mask)[1].tobytes()


def _strongest(result: Result) -> str | None:
    positive = {name: answer.probability for name, answer in result.findings.items() if answer.positive}
    return max(positive, key=positive.__getitem__, default=None)


def _outline_colours(result: Result) -> dict[str, Colour]:
    """Of the regions that were found. A mask has the same colour in all of a model's overlays."""
    lesions = (name for name in result.regions if name not in _ANATOMY)
    colours = _ANATOMY | dict(zip(lesions, cycle(_LESIONS)))
    return {name: colour for name, colour in colours.items() if result.regions.get(name)}


def _captioned(picture: np.ndarray, result: Result) -> np.ndarray:
    from PIL import Image, ImageDraw, ImageFont

    width = max(picture.shape[1], _NARROWEST_CAPTION)
    em = max(14, width // 50)
    font, step = ImageFont.load_default(em), round(1.45 * em)
    lines = [
        (decision_words(result.decision, result.urgency).upper(), _BANNERS.get(result.decision, _RETAKE))
    ]
    for sentence in (*result.reasons, NOTICE):
        lines.append(("", _INK))
        for word in sentence.split():
            if font.getlength(lines[-1][0] + word) > width - 2 * em:
                lines.append(("", _INK))
            lines[-1] = (f"{lines[-1][0]}{word} ", _INK)
    legend = overlay_legend(result)
    page = Image.new("RGB", (width, len(picture) + step * (len(lines) + len(legend) + 2)), _PAPER)
    page.paste(Image.fromarray(picture), ((width - picture.shape[1]) // 2, 0))
    pen, x, y = ImageDraw.Draw(page), em, len(picture) + em // 2
    for words, colour in legend.items():
        reach = 3 * em + round(font.getlength(words))
        if x > em and x + reach > width:
            x, y = em, y + step
        pen.rectangle((x, y + 2, x + em, y + em + 2), colour)
        pen.text((x + 1.4 * em, y), words, _INK, font)
        x += reach
    y += step + em // 2 if legend else 0
    for text, colour in lines:
        pen.text((em, y), text, colour, font)
        y += step
    return np.array(page)[: y + em // 2]


def photographs_to_screen(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Overlays and masks that an earlier run saved into these folders are not patients' photographs."""
    given = [os.fspath(path) for path in paths]
    named, saved = set(given), (OVERLAY_SUFFIX, MASK_SUFFIX)
    if found := [path for path in find_photographs(given) if path in named or not path.endswith(saved)]:
        return found
    raise DataError(printable(f"There are no photographs in {', '.join(given) or 'an empty list'}."))

"""A case's mask as an array."""

from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image, ImageOps

from fundus_runtime.data.case import Case, MaskPart
from fundus_runtime.errors import DataError
from fundus_runtime.photograph import MAX_PIXELS, open_photograph

_FEW_SHADES = 16  # more than this, and the rest are soft edges or compression noise
_JPEG_NOISE = 24  # a JPEG that stays below this, and is no map of class numbers, is empty
# JPEG blurs values, so in its masks each channel counts as the nearest of 0, 128 and 255.
_JPEG_LEVELS = np.repeat(np.array([0, 128, 255], np.uint8), (64, 128, 64))
_COLOURED = 1 << 24  # marks the code of a colour that is no grey
_OUTLINE_SIDE = 4096  # outlines are drawn at the photograph's size, up to this


def load_mask(case: Case, name: str, size: tuple[int, int]) -> np.ndarray:
    """One of a case's masks, as booleans over the whole upright photograph.

    Args:
        case: A case that has this mask.
        name: A key of `case.masks`, such as "disc".
        size: The width and height that are wanted.

    Example:
        >>> disc = load_mask(case, "disc", open_photograph(case.path).size)
    """
    if name not in case.masks:
        raise DataError(f"{case.path} has no {name} mask. Check `name in case.masks` first.")
    mask = np.zeros(size[::-1], bool)
    if not case.masks[name]:
        return mask
    frame = open_photograph(case.path).size
    for part in case.masks[name]:
        if part.file:
            marked = marked_pixels(part)
            if marked.shape == frame and frame[0] != frame[1]:
                raise DataError(f"{part.file} is turned sideways to {case.path}. Save it upright.")
            mask |= _resized(marked, size)
    if outlines := [part.polygon for part in case.masks[name] if part.polygon]:
        mask |= _resized(_drawn(outlines, frame), size)
    return mask


def _open(part: MaskPart) -> tuple[Image.Image, bool]:
    """The upright picture, and whether it is a JPEG."""
    try:
        with Image.open(str(part.file)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
            return ImageOps.exif_transpose(image) or image, image.format == "JPEG"
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise DataError(f"The mask {part.file} cannot be read ({error}). Save it again as a PNG.") from error


def mask_values(part: MaskPart, colours: bool) -> tuple[np.ndarray, Callable[[int], int | str]]:
    """A code for each pixel, and what turns a code into a palette index, a grey or a "#rrggbb" colour.

    With `colours`, a palette gives its colours instead of its indices.
    """
    image, lossy = _open(part)
    codes = _codes(image, lossy, colours or len(image.getbands()) > 1)
    return codes, lambda code: f"#{code - _COLOURED:06x}" if code >= _COLOURED else code


def _codes(image: Image.Image, lossy: bool, colours: bool) -> np.ndarray:
    if colours and "A" in image.getbands():
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    pixels = np.asarray(image.convert("RGB") if colours else image)
    if lossy and pixels.max() > 2:
        pixels = _JPEG_LEVELS[pixels]
    if not colours:
        return pixels.astype(np.int32) if pixels.dtype.kind != "u" else pixels
    red, green, blue = (pixels[..., channel].astype(np.int32) for channel in range(3))
    return np.where((red == green) & (green == blue), red, _COLOURED | red << 16 | green << 8 | blue)


def _with_values(part: MaskPart) -> np.ndarray:
    image, lossy = _open(part)
    colours = len(image.getbands()) > 1 or any(isinstance(value, str) for value in part.values)
    wanted = []
    for value in part.values:
        channels = list(bytes.fromhex(value[1:])) if isinstance(value, str) else [value] * 3
        red, green, blue = _JPEG_LEVELS[channels].tolist() if lossy and 2 < max(channels) < 256 else channels
        wanted.append(red if red == green == blue else _COLOURED | red << 16 | green << 8 | blue)
    return np.isin(_codes(image, lossy, colours), wanted)


def marked_pixels(part: MaskPart) -> np.ndarray:
    """Whatever differs from the background: the colour in all four corners, or else black."""
    if part.values:
        return _with_values(part)
    image, lossy = _open(part)
    pixels = _channels(image)
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]]
    agreed = np.ptp(corners.astype(float), axis=0).max() <= (_JPEG_NOISE if lossy else 0)
    if agreed and corners[0].any() and (pixels != corners[0]).any():
        pixels = np.maximum(pixels, corners[0]) - np.minimum(pixels, corners[0])
    strength = np.maximum.reduce([pixels[..., channel] for channel in range(pixels.shape[2])])
    top = strength.max()
    if lossy and top > 2:
        return strength > max(top / 2, _JPEG_NOISE)
    few = len(np.unique(strength[strength > 0])) <= _FEW_SHADES
    return strength > (0 if few else top / 2)


def _channels(image: Image.Image) -> np.ndarray:
    if image.mode == "P" and image.getcolors(_FEW_SHADES):
        return np.asarray(image)[..., None]
    if image.mode in ("1", "P", "CMYK", "YCbCr"):
        image = image.convert("RGB")
    pixels = np.atleast_3d(np.asarray(image))
    if "A" not in image.getbands():
        return pixels
    alpha = pixels[..., -1:]
    return pixels[..., :-1] if alpha.min() == 255 else alpha


def _drawn(outlines: list[tuple[tuple[float, float], ...]], frame: tuple[int, int]) -> np.ndarray:
    scale = min(1.0, _OUTLINE_SIDE / max(frame))
    canvas = np.zeros((max(1, round(frame[1] * scale)), max(1, round(frame[0] * scale))), np.uint8)
    for outline in outlines:  # one at a time: OpenCV leaves holes where the outlines of one call overlap
        cv2.fillPoly(canvas, [np.round(np.array(outline) * scale).astype(np.int32)], (1,))
    return canvas.astype(bool)


def _resized(marked: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Pixels that are at least half covered. A lesion too small for that keeps one pixel."""
    height, width = marked.shape
    if (width, height) == size:
        return marked
    ink = marked.astype(np.uint8) * np.uint8(255)
    if size[0] >= width and size[1] >= height:
        return cv2.resize(ink, size, interpolation=cv2.INTER_LINEAR) >= 128
    small = cv2.resize(ink, size, interpolation=cv2.INTER_AREA) >= 128
    rows, columns = np.nonzero(marked)
    lesions = cv2.connectedComponents(ink)[1][rows, columns]
    rows, columns = (2 * rows + 1) * size[1] // (2 * height), (2 * columns + 1) * size[0] // (2 * width)
    lost = np.flatnonzero(~np.isin(lesions, lesions[small[rows, columns]]))
    lost = lost[np.argsort(lesions[lost], kind="stable")]
    _, starts, counts = np.unique(lesions[lost], return_index=True, return_counts=True)
    middles = lost[starts + counts // 2]
    small[rows[middles], columns[middles]] = True
    return small

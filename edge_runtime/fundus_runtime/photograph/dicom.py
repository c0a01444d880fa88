"""DICOM ophthalmic photography. Of the patient, only the id and the eye are read."""

from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, convert_color_space, get_decoder

from fundus_runtime.photograph.colour import to_srgb
from fundus_runtime.photograph.damage import COLUMN_STRIDE, refuse_zeroed_rows
from fundus_runtime.photograph.identity import Eye, Identity
from fundus_runtime.photograph.jpeg import JpegReader
from fundus_runtime.photograph.raster import eight_bits, opaque_rgb, reduced, white_level
from fundus_runtime.photograph.reader import Encoded, damaged, unsupported

# Adobe's JPEG segment, saying that the three channels are plain RGB.
_PLAIN_RGB = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
_EYES: dict[str, Eye] = {"R": "right", "L": "left"}


class DicomReader:
    orientation = 1

    def __init__(self, encoded: Encoded) -> None:
        self._encoded = encoded
        with encoded.open() as file:
            header = pydicom.dcmread(file, stop_before_pixels=True)
        if "Rows" not in header or "Columns" not in header:
            raise unsupported("DICOM data without a picture, or is cut short")
        if int(header.get("NumberOfFrames") or 1) > 1:
            raise unsupported("several DICOM frames")
        self.size = int(header.Columns), int(header.Rows)
        self.identity = Identity(_eye(header), _text(header, "PatientID") or None)

    def decode(self, scale: float) -> np.ndarray:
        with self._encoded.open() as file:
            dataset = pydicom.dcmread(file)
        if "PixelData" not in dataset:
            raise damaged("its pixels are missing or cut short")
        is_jpeg = dataset.file_meta.TransferSyntaxUID in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
        return self._from_jpeg(dataset, scale) if is_jpeg else self._from_samples(dataset, scale)

    def _from_jpeg(self, dataset: pydicom.Dataset, scale: float) -> np.ndarray:
        """pydicom's JPEG decoders accept damaged data, and cannot decode at a smaller scale."""
        data = next(generate_frames(dataset.PixelData, number_of_frames=1))
        if dataset.PhotometricInterpretation == "RGB" and b"JFIF\0" not in data[:32]:
            data = data[:2] + _PLAIN_RGB + data[2:]
        jpeg = JpegReader(data, dataset.get("ICCProfile"))
        if jpeg.size != self.size:
            raise damaged("its header and its JPEG data give different sizes")
        return jpeg.decode(scale)

    def _from_samples(self, dataset: pydicom.Dataset, scale: float) -> np.ndarray:
        syntax = dataset.file_meta.TransferSyntaxUID
        decoder = get_decoder(syntax)
        if not decoder.is_available:
            raise unsupported(
                f"DICOM compressed as {syntax.name}, and no pydicom plugin for that is installed"
            )
        options: dict[str, Any] = {"view_only": not syntax.is_compressed, "correct_unused_bits": False}
        samples, layout = decoder.as_array(dataset, raw=True, **options)
        space, bits = layout["photometric_interpretation"], int(dataset.BitsStored)
        if space not in ("RGB", "YBR_FULL", "YBR_FULL_422", "PALETTE COLOR", "MONOCHROME1", "MONOCHROME2"):
            raise unsupported(f"DICOM colours of the kind {space}")
        if space == "PALETTE COLOR":
            samples = apply_color_lut(samples, dataset)
            bits = 8 * samples.itemsize
        samples = samples.astype(samples.dtype.newbyteorder("="), copy=False)
        white = white_level(samples) if bits == 16 else 2**bits - 1
        if not syntax.is_compressed:
            refuse_zeroed_rows(eight_bits(np.ascontiguousarray(samples[:, ::COLUMN_STRIDE]), white))

        def rows(top: int, bottom: int) -> np.ndarray:
            band = opaque_rgb(eight_bits(samples[top:bottom], white))
            if space in ("YBR_FULL", "YBR_FULL_422"):
                return convert_color_space(band, "YBR_FULL", "RGB")
            return 255 - band if space == "MONOCHROME1" else band

        return to_srgb(reduced(rows, self.size, scale), dataset.get("ICCProfile"))


def _text(header: pydicom.Dataset, keyword: str) -> str:
    """A tag's value without its padding. A backslash that was typed into it splits it, so rejoin it."""
    value = header.get(keyword) or ""
    return ("\\".join(value) if isinstance(value, MultiValue) else str(value)).strip(" \0")


def _eye(header: pydicom.Dataset) -> Eye | None:
    """The eye that the image's tag or the series' tag names. None if they differ, or say both eyes."""
    codes = {_text(header, keyword).upper() for keyword in ("ImageLaterality", "Laterality")} - {"", "U"}
    return _EYES.get(codes.pop()) if len(codes) == 1 else None

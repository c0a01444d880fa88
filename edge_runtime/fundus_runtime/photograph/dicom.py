"""DICOM ophthalmic photography. Of the patient, only the id and the eye are read."""

import io
from collections.abc import Iterator
from contextlib import nullcontext
from typing import BinaryIO, cast

import cv2
import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut

from fundus_runtime.photograph.colour import ADOBE_RGB, DISPLAY_P3, to_srgb
from fundus_runtime.photograph.damage import SECTOR, zeroed
from fundus_runtime.photograph.dicom_codecs import Frame, Layout, decode_frame
from fundus_runtime.photograph.identity import Eye, Identity
from fundus_runtime.photograph.memory import whole_decode
from fundus_runtime.photograph.raster import reduced
from fundus_runtime.photograph.reader import Encoded, Reader, damaged, read_at, unsupported
from fundus_runtime.photograph.uncompressed import Plane, interleaved, refuse_zeroed_rows

_EYES: dict[str, Eye] = {"R": "right", "L": "left"}
_NAMED_COLOURS = {"ADOBERGB": ADOBE_RGB, "DISPLAYP3": DISPLAY_P3}
_YCBCR = ("YBR_FULL", "YBR_FULL_422")
# JPEG 2000's decoder undoes its own two transforms, YBR_ICT and YBR_RCT.
_SPACES = ("RGB", *_YCBCR, "YBR_ICT", "YBR_RCT", "PALETTE COLOR", "MONOCHROME1", "MONOCHROME2")


class DicomReader(Reader):
    def __init__(self, encoded: Encoded) -> None:
        self._encoded = encoded
        with encoded.open() as file:
            header = self._header = pydicom.dcmread(file, stop_before_pixels=True)
        if "Rows" not in header or "Columns" not in header:
            raise unsupported("DICOM data without a picture, or is cut short")
        if int(header.get("NumberOfFrames") or 1) > 1:
            raise unsupported("several DICOM frames")
        self.size = int(header.Columns), int(header.Rows)
        self.identity = Identity(_eye(header), _text(header, "PatientID") or None)

    def decode(self, scale: float) -> np.ndarray:
        header = self._header
        space, bits = _text(header, "PhotometricInterpretation"), int(header.BitsStored)
        if space not in _SPACES or header.SamplesPerPixel not in (1, 3):
            raise unsupported(f"DICOM colours of the kind {space}")
        if header.BitsAllocated not in (8, 16):
            raise unsupported(f"{header.BitsAllocated}-bit DICOM samples")
        layout = Layout(self.size, header.SamplesPerPixel, header.BitsAllocated // 8, space)
        syntax = header.file_meta.TransferSyntaxUID
        is_whole = syntax.is_compressed and syntax != uid.JPEGBaseline8Bit
        with whole_decode(self.size) if is_whole else nullcontext(), self._encoded.open() as file:
            frame = self._frame(file, layout, scale)
            bands, white = frame.bands, frame.white or (None if bits == 16 else 2**bits - 1)
            if header.get("PixelRepresentation"):
                bands = (band.view(f"i{band.itemsize}").clip(0).view(f"u{band.itemsize}") for band in bands)
            if space == "PALETTE COLOR":
                bands = (apply_color_lut(np.atleast_3d(band)[..., 0], header)[..., :3] for band in bands)
                white = None
            pixels = reduced(bands, frame.size, scale * self.size[0] / frame.size[0], white)
            is_rgb, colours = frame.is_rgb, frame.colours
            del frame, bands  # The next turn needs their memory.
        if space in _YCBCR and not is_rgb:
            pixels = cv2.cvtColor(pixels.take([0, 2, 1], axis=2), cv2.COLOR_YCrCb2RGB)
        elif space == "MONOCHROME1":
            np.invert(pixels, out=pixels)
        named = _NAMED_COLOURS.get(_text(header, "ColorSpace"))
        return to_srgb(pixels, header.get("ICCProfile") or named or colours)

    def _frame(self, file: BinaryIO, layout: Layout, scale: float) -> Frame:
        # Deferring the pixels leaves them in the file, and gives their place.
        dataset = pydicom.dcmread(file, defer_size=0, specific_tags=["PixelData"])
        element = dataset.get_item("PixelData", keep_deferred=True)
        if not isinstance(element, RawDataElement):
            raise damaged("its pixels are missing or cut short")
        syntax = self._header.file_meta.TransferSyntaxUID
        if syntax == uid.DeflatedExplicitVRLittleEndian:
            file = cast(BinaryIO, dataset.buffer)
            # This stream has no checksum, but zeros where none belong change its length.
            if (
                SECTOR in self._encoded.read()
                and file.seek(0, io.SEEK_END) != element.value_tell + element.length
            ):
                raise zeroed()
        if syntax.is_compressed:
            file.seek(element.value_tell)
            return decode_frame(file, syntax, layout, scale)
        return Frame(self._plain_bands(file, element, layout), self.size)

    def _plain_bands(self, file: BinaryIO, element: RawDataElement, layout: Layout) -> Iterator[np.ndarray]:
        plane_bytes = self.size[0] * self.size[1] * layout.sample_bytes
        # Some writers keep the name of the halved chroma when they decompress a JPEG.
        is_halved = layout.space == "YBR_FULL_422" and element.length < 3 * plane_bytes
        channels = 2 if is_halved else layout.channels
        if element.length < channels * plane_bytes:
            raise damaged("its pixels are missing or cut short")
        start = element.value_tell
        if element.VR == "OW" and not element.is_little_endian and layout.sample_bytes == 1:
            words = np.frombuffer(read_at(file, start, element.length), np.uint16)
            file, start = io.BytesIO(words.byteswap().tobytes()), 0
        count = channels if self._header.get("PlanarConfiguration") == 1 else 1
        dtype = f"{'<' if element.is_little_endian else '>'}u{layout.sample_bytes}"
        if is_halved:  # Two pixels are stored as Y Y Cb Cr.
            planes = [Plane.at(start, (self.size[0] // 2, self.size[1]), 4, dtype)]
        else:
            planes = [
                Plane.at(start + index * plane_bytes, self.size, channels // count, dtype)
                for index in range(count)
            ]
        for plane in planes:
            refuse_zeroed_rows(plane, file)
        for band in interleaved(planes, file):
            yield band.take([0, 2, 3, 1, 2, 3], axis=2).reshape(len(band), -1, 3) if is_halved else band


def _text(header: pydicom.Dataset, keyword: str) -> str:
    """A tag's value without its padding. A backslash that was typed into it splits it, so rejoin it."""
    value = header.get(keyword) or ""
    return ("\\".join(value) if isinstance(value, MultiValue) else str(value)).strip(" \0")


def _eye(header: pydicom.Dataset) -> Eye | None:
    """The eye that the image's tag or the series' tag names. None if they differ, or say both eyes."""
    codes = {_text(header, keyword).upper() for keyword in ("ImageLaterality", "Laterality")} - {"", "U"}
    return _EYES.get(codes.pop()) if len(codes) == 1 else None

"""HEIC, as iPhones and other phones write it."""

import numpy as np
import pi_heif

from fundus_runtime.photograph.colour import to_srgb, video_colours
from fundus_runtime.photograph.damage import refuse_zeroed_media
from fundus_runtime.photograph.exif import read_exif
from fundus_runtime.photograph.libheif import Picture
from fundus_runtime.photograph.memory import whole_decode
from fundus_runtime.photograph.raster import reduced
from fundus_runtime.photograph.reader import Reader, damaged


class HeifReader(Reader):
    """libheif applies the file's own rotation and mirroring, which its EXIF tag only repeats."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._picture: Picture | None = None
        file = pi_heif.open_heif(data)
        info, self.size = file.info, file.size
        self._metadata = [info.get("exif"), info.get("xmp"), *(item["data"] for item in info["metadata"])]
        # A turn at decoding stands for two cores. libheif spreads tiles over the cores by itself.
        self._threads = 0 if "tiling" in info else 2
        codes = info.get("nclx_profile", {})
        named = video_colours(codes.get("color_primaries", 1), codes.get("transfer_characteristics", 1))
        self._colours = named or info.get("icc_profile") or read_exif(info.get("exif") or b"").colours

    def decode(self, scale: float) -> np.ndarray:
        with whole_decode(self.size):
            # Keeping the planes spares a small field, as a phone's mostly is, a second decode.
            if self._picture is None:
                refuse_zeroed_media(self._data, self._metadata)
                self._picture = Picture(self._data, self._threads)
            if self._picture.size != self.size:
                raise damaged("its header and its picture give different sizes")
            pixels = reduced(self._picture.bands(), self.size, scale)
        return to_srgb(pixels, self._colours)

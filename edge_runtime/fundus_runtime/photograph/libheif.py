"""Decode a HEIC picture to its own YCbCr planes, through the libheif that pi_heif has loaded.

pi_heif gives only full-size RGB, which takes three times the memory. These are calls of libheif's stable C
interface, as its headers heif_context.h, heif_decoding.h, heif_image.h and heif_color.h declare them.
"""

import ctypes
import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint8, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import _pi_heif
import cv2
import numpy as np

from fundus_runtime.photograph.raster import eight_bits, opaque
from fundus_runtime.photograph.reader import BAND_ROWS, unsupported

_AS_STORED = 99  # heif_colorspace_undefined and heif_chroma_undefined
_Y, _CB, _CR, _RED, _GREEN, _BLUE, _ALPHA = range(7)
# The shares of red and blue in luma, for each matrix of ITU-T H.273. Matrix 2 is "unspecified".
_GBR, _BT601 = 0, 6
_LUMA_SHARES = {
    1: (0.2126, 0.0722),
    4: (0.30, 0.11),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
    **dict.fromkeys((2, 5, _BT601), (0.299, 0.114)),
}


class _Error(ctypes.Structure):
    _fields_ = (("code", c_int), ("subcode", c_int), ("message", c_char_p))


class _Nclx(ctypes.Structure):
    _fields_ = (
        ("version", c_uint8),
        ("primaries", c_int),
        ("transfer", c_int),
        ("matrix", c_int),
        ("is_full_range", c_uint8),
    )


class _Options(ctypes.Structure):
    """heif_decoding_options, up to its version 10. Later versions only add to its end."""

    _fields_ = (
        ("version", c_uint8),
        ("ignore_transformations", c_uint8),
        ("progress", c_void_p * 4),
        ("convert_hdr_to_8bit", c_uint8),
        ("strict_decoding", c_uint8),
        ("decoder_id", c_char_p),
        ("color_conversion_options", c_int * 4),
        ("cancel_decoding", c_void_p),
        ("color_conversion_options_ext", c_void_p),
        ("ignore_sequence_editlist", c_int),
        ("output_image_nclx_profile", c_void_p),
        ("num_library_threads", c_int),
        ("num_codec_threads", c_int),
        ("autocorrect_broken_input", c_uint8),
        ("output_image_nclx_profile_passthrough", c_uint8),
    )


@cache
def _library() -> Any:
    # Linux and macOS find a library's functions through the module that links it. Windows does not.
    module = Path(_pi_heif.__file__)
    library = ctypes.CDLL(str(next(module.parent.glob("libheif*.dll"), module)))
    out = POINTER(c_void_p)
    for name, (result, *arguments) in {
        "context_alloc": (c_void_p,),
        "context_free": (None, c_void_p),
        "context_read_from_memory_without_copy": (_Error, c_void_p, c_char_p, c_size_t, c_void_p),
        "context_get_primary_image_handle": (_Error, c_void_p, out),
        "image_handle_release": (None, c_void_p),
        "decoding_options_alloc": (POINTER(_Options),),
        "decoding_options_free": (None, POINTER(_Options)),
        "decode_image": (_Error, c_void_p, out, c_int, c_int, POINTER(_Options)),
        "image_release": (None, c_void_p),
        "image_has_channel": (c_int, c_void_p, c_int),
        "image_get_width": (c_int, c_void_p, c_int),
        "image_get_height": (c_int, c_void_p, c_int),
        "image_get_bits_per_pixel_range": (c_int, c_void_p, c_int),
        "image_get_plane_readonly": (c_void_p, c_void_p, c_int, POINTER(c_int)),
        "image_get_nclx_color_profile": (_Error, c_void_p, POINTER(POINTER(_Nclx))),
        "nclx_color_profile_free": (None, POINTER(_Nclx)),
    }.items():
        function = getattr(library, f"heif_{name}")
        function.restype, function.argtypes = result, arguments
    return library


def _check(error: _Error) -> None:
    if error.code:
        raise ValueError(error.message.decode(errors="replace"))


class Picture:
    """A file's primary picture, decoded, cropped and turned upright. It holds libheif's memory."""

    def __init__(self, data: bytes, threads: int) -> None:
        library, handle, self._image = _library(), c_void_p(), c_void_p()
        with ExitStack() as stack:
            context = library.heif_context_alloc()
            stack.callback(library.heif_context_free, context)
            _check(library.heif_context_read_from_memory_without_copy(context, data, len(data), None))
            _check(library.heif_context_get_primary_image_handle(context, byref(handle)))
            stack.callback(library.heif_image_handle_release, handle)
            options = library.heif_decoding_options_alloc()
            stack.callback(library.heif_decoding_options_free, options)
            if options.contents.version >= 10:
                # Otherwise libheif converts other matrices to BT.601, by way of full-size RGB.
                options.contents.output_image_nclx_profile_passthrough = True
                options.contents.num_codec_threads = threads
            _check(library.heif_decode_image(handle, byref(self._image), _AS_STORED, _AS_STORED, options))
        weakref.finalize(self, library.heif_image_release, self._image)
        self._channels = [c for c in range(_ALPHA + 1) if library.heif_image_has_channel(self._image, c)]
        self.size = self._plane(self._channels[0]).shape[::-1]

    def bands(self) -> Iterator[np.ndarray]:
        """Rows of 8-bit grey or RGB, in the file's own colour space."""
        width, height = self.size
        matrix = self._to_rgb()
        for top in range(0, height, BAND_ROWS):
            size = width, min(BAND_ROWS, height - top)
            parts = [self._rows(channel, top, size) for channel in self._channels]
            colours = cv2.merge(parts[: len(matrix)])
            # The matrix also scales to 8 bits, and the unsigned result cuts off what is negative.
            band = eight_bits(cv2.transform(colours, matrix), 255)
            if _ALPHA in self._channels:
                band = opaque(np.dstack([band, eight_bits(parts[-1], 2 ** self._bits(_ALPHA) - 1)]))
            yield band

    def _bits(self, channel: int) -> int:
        return _library().heif_image_get_bits_per_pixel_range(self._image, channel)

    def _plane(self, channel: int) -> np.ndarray:
        """A view of libheif's memory, which must not outlive this object."""
        library, stride = _library(), c_int()
        address = library.heif_image_get_plane_readonly(self._image, channel, byref(stride))
        width = library.heif_image_get_width(self._image, channel)
        height = library.heif_image_get_height(self._image, channel)
        memory = (c_uint8 * (height * stride.value)).from_address(address)
        samples = np.frombuffer(memory, np.uint8 if self._bits(channel) <= 8 else np.uint16)
        return samples.reshape(height, -1)[:, :width]

    def _rows(self, channel: int, top: int, size: tuple[int, int]) -> np.ndarray:
        plane = self._plane(channel)
        across, down = (1 + (side < whole) for side, whole in zip(plane.shape[::-1], self.size, strict=True))
        rows = plane[top // down : -(-(top + size[1]) // down)]
        return cv2.resize(rows, None, fx=across, fy=down)[: size[1], : size[0]]

    def _to_rgb(self) -> np.ndarray:
        """The affine map from the stored samples to 8-bit grey or RGB."""
        library, nclx = _library(), POINTER(_Nclx)()
        kind, is_full_range = _BT601, True
        if not library.heif_image_get_nclx_color_profile(self._image, byref(nclx)).code:
            kind, is_full_range = nclx.contents.matrix, bool(nclx.contents.is_full_range)
            library.heif_nclx_color_profile_free(nclx)
        step = 2 ** (self._bits(self._channels[0]) - 8)
        if is_full_range or _RED in self._channels:
            black, luma, chroma = 0, 256 * step - 1, 256 * step - 1
        else:
            black, luma, chroma = 16 * step, 219 * step, 224 * step
        if _CB not in self._channels or kind == _GBR:
            mixing = (
                np.eye(3)[[2, 0, 1]] if _CB in self._channels else np.eye(3 if _RED in self._channels else 1)
            )
            spans, origins = np.full(len(mixing), luma), np.full(len(mixing), black)
        elif kind in _LUMA_SHARES:
            red, blue = _LUMA_SHARES[kind]
            y = np.array([red, 1 - red - blue, blue])
            mixing = np.linalg.inv([y, ([0, 0, 1] - y) / (2 - 2 * blue), ([1, 0, 0] - y) / (2 - 2 * red)])
            spans, origins = np.array([luma, chroma, chroma]), np.array([black, 128 * step, 128 * step])
        else:
            raise unsupported(f"HEIC colours coded by the matrix {kind}")
        gains = 255 * mixing / spans
        return np.column_stack([gains, -gains @ origins])

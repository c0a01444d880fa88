"""The compressed frame of a DICOM file.

pydicom's own decoders accept damaged data and cannot decode at a smaller scale, and its plugin for lossless
JPEG is under the GPL.
"""

import io
import struct
from itertools import pairwise
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from PIL import Image
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile
from pydicom import uid
from pydicom.encaps import generate_fragments, parse_basic_offsets

from fundus_runtime.errors import PhotographError
from fundus_runtime.photograph import jpeg_stream
from fundus_runtime.photograph.colour import Colours
from fundus_runtime.photograph.damage import refuse_zeros
from fundus_runtime.photograph.jpeg import JpegReader
from fundus_runtime.photograph.pillow import image_bands
from fundus_runtime.photograph.raster import Bands, bands_of
from fundus_runtime.photograph.reader import cut_short, damaged, halvings, read_at, unsupported

_JPEG_LS_FRAME = 0xF7


class Layout(NamedTuple):
    """What the DICOM header says of its samples."""

    size: tuple[int, int]
    channels: int
    sample_bytes: int
    space: str  # the photometric interpretation


class Frame(NamedTuple):
    bands: Bands
    size: tuple[int, int]  # smaller than the picture, if the decoder reduced it
    is_rgb: bool = False  # the decoder has turned YCbCr into RGB
    white: int | None = None  # where the decoder changed the samples' depth
    colours: Colours = None


def decode_frame(file: BinaryIO, syntax: uid.UID, layout: Layout, scale: float) -> Frame:
    """Decode the encapsulated pixel data at which `file` stands."""
    if syntax in uid.JPEGTransferSyntaxes:
        return _jpeg(file, layout, scale)
    if syntax in uid.JPEG2000TransferSyntaxes:
        return _jpeg_2000(_fragments(file), layout, scale)
    if syntax in uid.JPEGLSTransferSyntaxes:
        return _jpeg_ls(_fragments(file), layout)
    if syntax == uid.RLELossless:
        return _run_lengths(file, layout, scale)
    raise unsupported(f"DICOM compressed as {syntax.name}")


def _fragments(file: BinaryIO) -> bytes:
    parse_basic_offsets(file)
    return b"".join(generate_fragments(file))


def _imagecodecs(what: str) -> Any:
    try:
        import imagecodecs
    except ImportError as error:
        raise PhotographError(
            f"The file is DICOM in {what}, which needs the dicom extra. "
            'Install it with: pip install ".[dicom]"'
        ) from error
    return imagecodecs


def _check_size(size: tuple[int, int], layout: Layout) -> None:
    """Only the DICOM header's size has been held against the limits."""
    if size != layout.size:
        raise damaged("its header and its compressed picture give different sizes")


def _jpeg(file: BinaryIO, layout: Layout, scale: float) -> Frame:
    data = _fragments(file)
    jpeg = JpegReader(data)
    _check_size(jpeg.size, layout)
    if layout.channels == 3:
        # Only chroma is ever subsampled, whatever a tag says. Else a lossy stream's own word comes first.
        if jpeg.is_subsampled:
            data = jpeg_stream.with_colours(data, ycbcr=True)
        elif jpeg.is_lossless or (layout.space == "RGB" and not jpeg.names_colours):
            data = jpeg_stream.with_colours(data, ycbcr=False)
        jpeg = JpegReader(data)
    if jpeg.bits == 8:
        samples = jpeg.samples(1 if layout.space == "PALETTE COLOR" else scale)
    else:
        samples = jpeg_stream.decode_checked(data, _imagecodecs(f"{jpeg.bits}-bit JPEG").jpeg8_decode)
    return Frame(bands_of(samples), samples.shape[1::-1], not jpeg.is_lossless, colours=jpeg.colours)


def _jpeg_ls(data: bytes, layout: Layout) -> Frame:
    decode = _imagecodecs("JPEG-LS").jpegls_decode
    frame = next(segment for segment in jpeg_stream.segments(data) if segment.marker == _JPEG_LS_FRAME)
    _check_size(struct.unpack_from(">HH", frame.body, 1)[::-1], layout)
    refuse_zeros(data.rstrip(b"\0"), frame.end)
    samples = decode(data)
    if samples.shape[1::-1] != layout.size:
        samples = np.moveaxis(samples, 0, 2)  # The stream holds one plane after another.
    return Frame(bands_of(samples), layout.size)


def _jpeg_2000(data: bytes, layout: Layout, scale: float) -> Frame:
    # Some writers wrap the codestream in a JP2 file, which DICOM forbids. Its segments are in ITU-T T.800, A.
    data = data[data.index(b"\xff\x4f\xff\x51") :].rstrip(b"\0")
    if not data.endswith((b"\xff\xd9", b"\xff\xd9\xff")):
        raise cut_short()
    right, bottom, left, top, channels, depth = struct.unpack_from(">4I16xHB", data, 8)
    _check_size((right - left, bottom - top), layout)
    is_subsampled = data[46 : 42 + 3 * channels : 3].strip(b"\1") != b""
    style, is_transformed, levels = struct.unpack_from(">B3x?B", data, data.index(b"\xff\x52", 42) + 4)
    # Small precincts on black may give any number of empty packets, which are zeros.
    if not style & 1:
        refuse_zeros(data, data.index(b"\xff\x93"))
    bits = depth % 128 + 1
    if (bits > 8 and channels > 1) or depth >= 128:
        samples = _imagecodecs(f"{bits}-bit JPEG 2000").jpeg2k_decode(data)
        return Frame(bands_of(samples), layout.size, is_transformed)
    image = Jpeg2KImageFile(io.BytesIO(data))
    times = 0 if layout.space == "PALETTE COLOR" or left or top else min(levels, halvings(layout.size, scale))
    # Pillow rounds the reduced size to the nearest pixel, and fails where its decoder has rounded up.
    while any(0 < side % 2**times < 2**times / 2 for side in layout.size):
        times -= 1
    image.reduce = times
    image.load()
    white = None if bits in (8, 16) else 255 if bits < 8 else 65535
    return Frame(image_bands(image), image.size, is_transformed or is_subsampled, white)


def _run_lengths(file: BinaryIO, layout: Layout, scale: float) -> Frame:
    """Each byte of a pixel has a segment of its own in PackBits, the most significant first."""
    parse_basic_offsets(file)
    origin = file.tell() + 8
    length, count, *starts = struct.unpack("<4x17I", read_at(file, origin - 8, 72))
    if count != layout.channels * layout.sample_bytes:
        raise damaged("its header and its compressed picture give different depths")
    # Only bytes that are whole levels can be averaged by themselves.
    times = (
        halvings(layout.size, scale) if layout.sample_bytes == 1 and layout.space != "PALETTE COLOR" else 0
    )
    planes = [
        _unpacked(read_at(file, origin + start, end - start), layout.size, times)
        for start, end in pairwise([*starts[:count], length])
    ]
    kind = f"u{layout.sample_bytes}"
    bands = (
        np.dstack(parts).view(f">{kind}").astype(kind) for parts in zip(*map(bands_of, planes), strict=True)
    )
    return Frame(bands, planes[0].shape[::-1])


def _unpacked(segment: bytes, size: tuple[int, int], times_halved: int) -> np.ndarray:
    refuse_zeros(segment)
    width, height = size
    try:
        image = Image.frombytes("L", size, segment, "packbits", "L")
    except ValueError:  # Some writers let a run go on into the next row, which leaves Pillow short of data.
        row = Image.frombytes("L", (width * height, 1), segment, "packbits", "L")
        image = Image.frombytes("L", size, row.tobytes())
    return np.asarray(image.reduce(2**times_halved))[: height >> times_halved, : width >> times_halved]

"""One picture, saved in each way that cameras and people save one."""

import io
import struct
from functools import cache, partial

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pydicom
import tifffile
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH

# Display P3's primaries in the profile connection space (D50), one to a column, and sRGB's and Adobe RGB's.
P3 = np.array([[0.51512, 0.29198, 0.15710], [0.24120, 0.69225, 0.06657], [-0.00105, 0.04189, 0.78407]])
SRGB = np.array([[0.43607, 0.38515, 0.14307], [0.22249, 0.71687, 0.06061], [0.01392, 0.09708, 0.71410]])
ADOBE = np.array([[0.60974, 0.20528, 0.14919], [0.31111, 0.62567, 0.06322], [0.01947, 0.06087, 0.74457]])
# What a camera does to the upright picture when it writes each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: partial(np.rot90, k=2),
    4: np.flipud,
    5: lambda a: a.transpose(1, 0, 2),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).transpose(1, 0, 2),
    8: partial(np.rot90, k=3),
}


@cache
def retina(side=600):
    """The sample photograph, off-centre on a wider black picture, so that every turn and flip shows."""
    square = np.asarray(Image.open(SAMPLE_PHOTOGRAPH).resize((side, side), Image.Resampling.LANCZOS))
    picture = np.pad(square, ((0, 0), (side // 20, side // 5), (0, 0)))
    picture.flags.writeable = False
    return picture


def saved(rgb, kind, mode=None, **options):
    file, image = io.BytesIO(), Image.fromarray(rgb)
    image.convert(mode or image.mode).save(file, kind, **options)
    return file.getvalue()


def jpeg(rgb, **options):
    return saved(rgb, "JPEG", quality=95, **options)


def exif(orientation, order=">"):
    tags = Image.Exif()
    tags.endian = order
    tags[0x0112] = orientation
    return tags.tobytes()


def adobe_exif(order=">", space=0xFFFF, index="R03", primaries=None):
    """As a camera marks Adobe RGB, with no profile."""
    tags = Image.Exif()
    tags.endian = order
    tags[0x8769] = {0xA001: space} | ({0xA005: {1: index}} if index else {})
    if primaries:
        tags[0x013F] = primaries
    return tags.tobytes()


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, photometric="rgb" if samples.ndim == 3 else "minisblack", **options)
    return file.getvalue()


def deep_png(samples):
    order = [2, 1, 0, 3][: samples.shape[2]]
    return cv2.imencode(".png", samples[..., order])[1].tobytes()


def deep(rgb, bits):
    return (rgb * ((2**bits - 1) / 255)).round().astype(np.uint16)


def heic(samples, **options):
    file, is_deep = io.BytesIO(), samples.dtype == np.uint16
    mode = {1: "I" if is_deep else "L", 3: "RGB", 4: "RGBA"}[np.atleast_3d(samples).shape[2]]
    picture = pillow_heif.from_bytes(mode + ";16" * is_deep, samples.shape[1::-1], samples.tobytes())
    picture.save(file, quality=80, enc_params={"preset": "ultrafast", "x265:pools": "1"}, **options)
    return file.getvalue()


def avif(rgb, **options):
    return saved(rgb, "AVIF", quality=90, speed=10, max_threads=1, **options)


def transparent(rgb):
    """The surround is clear, and hides a bright colour."""
    shown = rgb.max(2, keepdims=True) > 4
    return np.dstack([np.where(shown, rgb, np.uint8([0, 255, 255])), shown * np.uint8(255)])


def _linear(rgb, primaries):
    values = rgb / np.float32(255)
    linear = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    return (linear @ np.linalg.solve(primaries, SRGB).T.astype(np.float32)).clip(0, 1)


def in_p3(rgb, primaries=P3):
    linear = _linear(rgb, primaries)
    values = np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    return (values * 255).round().astype(np.uint8)


def in_adobe_rgb(rgb):
    return (_linear(rgb, ADOBE) ** (256 / 563) * 255).round().astype(np.uint8)


def p3_profile(primaries=P3, gamma=None):
    def fixed(*values):
        return struct.pack(f">{len(values)}i", *(round(value * 65536) for value in values))

    white = fixed(0.9642, 1, 0.8249)
    curve = b"para\0\0\0\0\0\3\0\0" + fixed(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
    if gamma:
        curve = b"para" + bytes(8) + fixed(gamma)
    tags = {b"wtpt": b"XYZ \0\0\0\0" + white}
    for colour, primary in zip((b"r", b"g", b"b"), primaries.T, strict=True):
        tags |= {colour + b"XYZ": b"XYZ \0\0\0\0" + fixed(*primary), colour + b"TRC": curve}
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, content in tags.items():
        table += name + struct.pack(">II", start + len(body), len(content))
        body += content
    header = struct.pack(">I4x", start + len(body)) + b"\4\0\0\0mntrRGB XYZ " + bytes(12) + b"acsp"
    return (header.ljust(68, b"\0") + white).ljust(128, b"\0") + table + body


def dicom(samples, space="RGB", syntax=uid.ExplicitVRLittleEndian, content=None, **elements):
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if syntax == uid.RLELossless else syntax
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.OphthalmicPhotography8BitImageStorage, "1.2.3"
    dataset.Rows, dataset.Columns = samples.shape[:2]
    dataset.SamplesPerPixel = 3 if samples.ndim == 3 else 1
    dataset.PhotometricInterpretation = space
    dataset.BitsAllocated = dataset.BitsStored = 8 * samples.itemsize
    dataset.PlanarConfiguration = dataset.PixelRepresentation = 0
    dataset.update(elements)
    dataset.HighBit = dataset.BitsStored - 1
    dataset.PixelData = content or samples.tobytes()
    if syntax == uid.RLELossless:
        dataset.compress(syntax)
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def ybr(rgb):
    return np.asarray(Image.fromarray(rgb).convert("YCbCr"))


def ybr_422(rgb):
    y, blue, red = np.moveaxis(ybr(rgb), 2, 0)
    return np.dstack([y[:, ::2], y[:, 1::2], blue[:, ::2], red[:, ::2]]).tobytes()


def dicom_jpeg(rgb, space, stream):
    return dicom(rgb, space, uid.JPEGBaseline8Bit, encapsulate([stream], fragments_per_frame=3))


def dicom_lossless(samples, space="RGB", bits=8, **elements):
    stream = imagecodecs.jpeg8_encode(samples, lossless=True, predictor=1, bitspersample=bits)
    return dicom(samples, space, uid.JPEGLosslessSV1, encapsulate([stream]), BitsStored=bits, **elements)


def dicom_jpeg_ls(samples, space="RGB"):
    return dicom(samples, space, uid.JPEGLSLossless, encapsulate([imagecodecs.jpegls_encode(samples)]))


def dicom_jpeg_2000(samples, space, bits=8, **options):
    options = {"codecformat": "j2k", "reversible": True, "bitspersample": bits} | options
    stream = imagecodecs.jpeg2k_encode(samples, **options)
    return dicom(samples, space, uid.JPEG2000Lossless, encapsulate([stream]), BitsStored=bits)


def dicom_palette(rgb):
    image = Image.fromarray(rgb).quantize(method=Image.Quantize.MAXCOVERAGE)
    tables = np.resize(np.array(image.getpalette(), "<u2") * 257, (256, 3)).T
    elements = {}
    for colour, table in zip(("Red", "Green", "Blue"), tables, strict=True):
        elements[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        elements[f"{colour}PaletteColorLookupTableData"] = table.tobytes()
    return dicom(np.asarray(image), "PALETTE COLOR", **elements)


def without_jfif(stream):
    return stream[:2] + stream[20:]


def unmarked_rgb_jpeg(rgb):
    """RGB channels in a stream that does not say so, as DICOM allows."""
    file = io.BytesIO()
    Image.frombytes("YCbCr", rgb.shape[1::-1], rgb.tobytes()).save(file, "JPEG", quality=95, subsampling=0)
    return without_jfif(file.getvalue())


FORMS = {
    "jpeg": jpeg,
    "jpeg progressive": partial(jpeg, progressive=True),
    "jpeg optimised": partial(jpeg, optimize=True),
    "jpeg with restarts": partial(jpeg, restart_marker_rows=1),
    "jpeg padded with zeros": lambda a: jpeg(a) + bytes(4096),
    "jpeg cmyk": partial(jpeg, mode="CMYK"),
    "jpeg cmyk with a stale profile": partial(jpeg, mode="CMYK", icc_profile=p3_profile()),
    "jpeg p3": lambda a: jpeg(in_p3(a), icc_profile=p3_profile()),
    "jpeg adobe rgb": lambda a: jpeg(in_adobe_rgb(a), icc_profile=p3_profile(ADOBE, 563 / 256)),
    "jpeg adobe rgb by exif": lambda a: jpeg(in_adobe_rgb(a), exif=adobe_exif()),
    "jpeg in an unusual space": lambda a: jpeg(in_p3(a, ADOBE), icc_profile=p3_profile(ADOBE)),
    "jpeg lossless": partial(imagecodecs.jpeg8_encode, lossless=True),
    "mpo": lambda a: saved(a, "MPO", quality=95, save_all=True, append_images=[Image.new("RGB", (64, 48))]),
    "png": partial(saved, kind="PNG", compress_level=1),
    "png palette": lambda a: _palette(a, "PNG"),
    "png transparent": lambda a: saved(transparent(a), "PNG", compress_level=1),
    "png p3": lambda a: saved(in_p3(a), "PNG", icc_profile=p3_profile(), compress_level=1),
    "png 16": lambda a: deep_png(deep(a, 16)),
    "png 16 transparent": lambda a: deep_png(deep(transparent(a), 16)),
    "png 12 in 16": lambda a: deep_png(deep(a, 12)),
    "tiff": tiff,
    "tiff planar": lambda a: tiff(np.moveaxis(a, 2, 0), planarconfig="separate"),
    "tiff lzw": partial(saved, kind="TIFF", compression="tiff_lzw"),
    "tiff deflate tiles": partial(tiff, compression="zlib", tile=(128, 128)),
    "tiff tiles": partial(tiff, tile=(256, 256)),
    "tiff strips": partial(tiff, rowsperstrip=7),
    "tiff packbits": partial(saved, kind="TIFF", compression="packbits"),
    "tiff jpeg": partial(saved, kind="TIFF", compression="jpeg", quality=95),
    "tiff jpeg ycbcr": partial(tiff, compression="jpeg", compressionargs={"level": 95}, rowsperstrip=48),
    "tiff planar lzw": lambda a: tiff(np.moveaxis(a, 2, 0), planarconfig="separate", compression="lzw"),
    "tiff transparent": lambda a: saved(transparent(a), "TIFF"),
    "tiff adobe rgb by exif": lambda a: saved(in_adobe_rgb(a), "TIFF", exif=adobe_exif("<", 2, None)),
    "bigtiff": partial(tiff, bigtiff=True, compression="zlib", rowsperstrip=40),
    "tiff 16 lzw": lambda a: tiff(deep(a, 16), compression="lzw", predictor=True, byteorder=">"),
    "tiff cmyk": partial(saved, kind="TIFF", mode="CMYK"),
    "tiff with a thumbnail": partial(
        saved, kind="TIFF", save_all=True, append_images=[Image.new("RGB", (64, 48))]
    ),
    "tiff 16": lambda a: tiff(deep(a, 16)),
    "tiff 16 big-endian": lambda a: tiff(deep(a, 16), byteorder=">"),
    "tiff 12 in 16": lambda a: tiff(deep(a, 12)),
    "tiff 8 in 16": lambda a: tiff(deep(a, 8)),
    "bmp": partial(saved, kind="BMP"),
    "bmp 32": partial(saved, kind="BMP", mode="RGBA"),
    "ppm": partial(saved, kind="PPM"),
    "gif": lambda a: _palette(a, "GIF"),
    "webp": partial(saved, kind="WEBP", quality=92, method=1),
    "webp transparent": lambda a: saved(transparent(a), "WEBP", lossless=True, exact=True, method=0),
    "webp lossless": partial(saved, kind="WEBP", lossless=True, method=0),
    "avif": avif,
    "avif p3": lambda a: avif(in_p3(a), icc_profile=p3_profile()),
    "avif p3 by name": lambda a: avif(in_p3(a)).replace(b"colrnclx\0\1", b"colrnclx\0\x0c"),
    "avif transparent": lambda a: avif(transparent(a), subsampling="4:4:4"),
    "avif with padded exif": lambda a: avif(a, exif=adobe_exif(space=1) + bytes(3000)),
    "heic": heic,
    "heic in tiles": partial(heic, tile_size=256),
    "heic 10": lambda a: heic(deep(a, 16)),
    "heic p3": lambda a: heic(in_p3(a), icc_profile=p3_profile()),
    "heic p3 by name": lambda a: heic(in_p3(a), color_primaries=12, transfer_characteristics=13),
    "heic with padded exif": lambda a: heic(a, exif=exif(1) + bytes(3000)),
    "dicom rgb": dicom,
    "dicom implicit": partial(dicom, syntax=uid.ImplicitVRLittleEndian),
    "dicom planar": lambda a: dicom(a, content=np.moveaxis(a, 2, 0).tobytes(), PlanarConfiguration=1),
    "dicom 12 bits": lambda a: dicom(deep(a, 12), BitsStored=12),
    "dicom p3": lambda a: dicom(in_p3(a), ICCProfile=p3_profile()),
    "dicom rle": partial(dicom, syntax=uid.RLELossless),
    "dicom ybr": lambda a: dicom(ybr(a), "YBR_FULL"),
    "dicom ybr 422": lambda a: dicom(a, "YBR_FULL_422", content=ybr_422(a)),
    "dicom jpeg": lambda a: dicom_jpeg(a, "YBR_FULL_422", jpeg(a, subsampling=1)),
    "dicom jpeg called rgb": lambda a: dicom_jpeg(a, "RGB", jpeg(a)),
    "dicom unmarked jpeg called rgb": lambda a: dicom_jpeg(a, "RGB", without_jfif(jpeg(a, subsampling=1))),
    "dicom deflated": partial(dicom, syntax=uid.DeflatedExplicitVRLittleEndian),
    "dicom palette": dicom_palette,
    "dicom adobe rgb by name": lambda a: dicom(in_adobe_rgb(a), ColorSpace="ADOBERGB"),
    "dicom rle 16": lambda a: dicom(deep(a, 16), syntax=uid.RLELossless),
    "dicom lossless": dicom_lossless,
    "dicom lossless ybr": lambda a: dicom_lossless(ybr(a), "YBR_FULL"),
    "dicom lossless 16": lambda a: dicom_lossless(deep(a, 16), bits=16),
    "dicom jpeg 12": lambda a: dicom(
        deep(a, 12),
        "YBR_FULL_422",
        uid.JPEGExtended12Bit,
        encapsulate([imagecodecs.jpeg8_encode(deep(a, 12), level=90, bitspersample=12)]),
        BitsStored=12,
    ),
    "dicom jpeg-ls": dicom_jpeg_ls,
    "dicom jpeg-ls 16": lambda a: dicom_jpeg_ls(deep(a, 16)),
    "dicom jpeg 2000 rct": lambda a: dicom_jpeg_2000(a, "YBR_RCT"),
    "dicom jpeg 2000 ybr": lambda a: dicom_jpeg_2000(ybr(a), "YBR_FULL", mct=False, codecformat="jp2"),
    "dicom jpeg 2000 12": lambda a: dicom_jpeg_2000(deep(a, 12), "YBR_RCT", 12),
    "dicom jpeg 2000 16": lambda a: dicom_jpeg_2000(deep(a, 16), "RGB", 16, mct=False),
    "dicom jpeg in rgb with half a mark": lambda a: dicom_jpeg(
        a, "RGB", b"\xff\xd8\xff\xee\0\x0cAdobe\0\0\0\0\0" + unmarked_rgb_jpeg(a)[2:]
    ),
    "dicom big-endian words": lambda a: dicom(
        a, syntax=uid.ExplicitVRBigEndian, content=np.frombuffer(a.tobytes(), "u2").byteswap().tobytes()
    ).replace(b"\x7f\xe0\0\x10OB", b"\x7f\xe0\0\x10OW"),
    "dicom jpeg in rgb": lambda a: dicom_jpeg(a, "RGB", unmarked_rgb_jpeg(a)),
    "dicom jpeg 2000": lambda a: dicom(
        a, "RGB", uid.JPEG2000Lossless, encapsulate([saved(a, "JPEG2000", no_jp2=True)])
    ),
}


def _palette(rgb, kind):
    file = io.BytesIO()
    Image.fromarray(rgb).quantize(method=Image.Quantize.MAXCOVERAGE).save(file, kind)
    return file.getvalue()


@cache
def form(name):
    return FORMS[name](retina())

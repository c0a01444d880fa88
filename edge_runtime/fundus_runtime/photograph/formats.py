"""Tell a file's format from its first bytes: names and extensions are often wrong."""

import re

# DICOM's mark follows a preamble of 128 bytes.
HEAD_BYTES = 132

# DICOM comes first because its preamble may hold a TIFF header.
_SIGNATURES = {
    "DICOM": rb".{128}DICM",
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "WEBP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(?:avi[fs]|mif1(?:....){1,6}avif)",
    "HEIF": rb"....ftyp(?:hei[cxms]|mif1)",
    "GIF": rb"GIF8[79]a",
    "PPM": rb"P[56]\s",
}
_FORMAT = re.compile(b"|".join(b"(?P<%b>%b)" % (k.encode(), v) for k, v in _SIGNATURES.items()), re.DOTALL)

# A file with one of these names is never passed over, so that a damaged or unsupported one is reported.
EXTENSION = re.compile(
    r"\.(jpe?g|jpe|jfif|mpo|png|tiff?|bmp|webp|hei[cf]|hif|gif|p[pg]m|dcm|dicom|avif|jp2|j2k|jxl)",
    re.IGNORECASE,
)


def format_of(head: bytes) -> str | None:
    match = _FORMAT.match(head)
    return match.lastgroup if match else None

"""The `.fundus` file: a zip of a manifest, networks and test vectors."""

import hashlib
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

from fundus_runtime.builtin import BUILTIN_BUNDLE
from fundus_runtime.errors import BundleError
from fundus_runtime.files import refuse_overwrite, replacing
from fundus_runtime.manifest import Manifest

MANIFEST = "manifest.json"
MAX_UNPACKED_BYTES = 1 << 30

_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
_BAD_MANIFEST = (AttributeError, KeyError, TypeError, ValueError)

Format = Literal["tflite", "onnx"]


def network_file(name: str, kind: Format) -> str:
    return f"networks/{name}.{kind}"


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    files: Mapping[str, bytes]

    def network(self, name: str, kind: Format) -> bytes:
        return self.files[network_file(name, kind)]

    @cached_property
    def _checksums(self) -> dict[str, str]:
        return {name: hashlib.sha256(content).hexdigest() for name, content in sorted(self.files.items())}

    @cached_property
    def _stored_manifest(self) -> bytes:
        stored = {**self.manifest.to_dict(), "checksums": self._checksums}
        return json.dumps(stored, indent=1, allow_nan=False).encode()

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of the manifest, which holds every other file's: it covers weights and thresholds."""
        return hashlib.sha256(self._stored_manifest).hexdigest()


def load_bundle(path: str | os.PathLike[str] | None = None) -> Bundle:
    """Read and verify a bundle; None is the built-in model."""
    path = BUILTIN_BUNDLE if path is None else Path(path)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise BundleError("it unpacks to more than 1 GiB")
            stored = json.loads(written := archive.read(MANIFEST))
            checksums = stored.pop("checksums", {})
            bundle = Bundle(Manifest.from_dict(stored), {name: archive.read(name) for name in checksums})
        # Written anew in today's format, an older bundle's manifest would get another checksum.
        vars(bundle)["_stored_manifest"] = written
        for name, checksum in checksums.items():
            if bundle._checksums[name] != checksum:
                raise ValueError(f"{name} does not match its checksum")
        networks = [network.name for network in bundle.manifest.networks]
        if not any(all(network_file(n, kind) in bundle.files for n in networks) for kind in get_args(Format)):
            raise ValueError("its networks are not all in any one format")
    except BundleError as error:
        raise BundleError(f"Cannot open the bundle {path}: {error}.") from None
    except OSError as error:
        raise BundleError(f"Cannot open the bundle {path}: {error.strerror or error}.") from error
    except (*_BAD_ZIP, *_BAD_MANIFEST) as error:
        raise BundleError(
            f"{path} is damaged or is not a Fundus Edge bundle ({error}). Copy or export it again."
        ) from error
    return bundle


def save_bundle(bundle: Bundle, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    path = Path(path)
    refuse_overwrite(path, overwrite)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in {MANIFEST: bundle._stored_manifest, **bundle.files}.items():
            # A bare ZipInfo has a fixed date, so the same bundle is the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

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
from typing import Any, Literal, get_args

from fundus_runtime.builtin import BUILTIN_BUNDLE
from fundus_runtime.errors import BundleError
from fundus_runtime.files import refuse_overwrite, replacing
from fundus_runtime.manifest import Manifest
from fundus_runtime.model_files import KIND_NAMES, model_kind
from fundus_runtime.typed_json import parse

MANIFEST = "manifest.json"
MAX_UNPACKED_BYTES = 1 << 30

_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, ValueError)

Format = Literal["tflite", "onnx"]


def network_file(name: str, kind: Format) -> str:
    return f"networks/{name}.{kind}"


@dataclass(frozen=True)
class Bundle:
    """A model, whole and in memory.

    Attributes:
        manifest: Its networks, signals, masks and card.
        files: Its other members, by their names in the zip.
    """

    manifest: Manifest
    files: Mapping[str, bytes]

    def network(self, name: str, kind: Format) -> bytes:
        return self.files[network_file(name, kind)]

    @property
    def formats(self) -> list[Format]:
        """Those in which it holds every network."""
        names = [network.name for network in self.manifest.networks]
        return [kind for kind in get_args(Format) if all(network_file(n, kind) in self.files for n in names)]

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
    """Read a bundle and verify its checksums.

    Args:
        path: A `.fundus` file. None is the built-in model.

    Raises:
        BundleError: The file is damaged, too new, wrongly edited, or a model that must be converted first.

    Example:
        >>> load_bundle().formats
        ['tflite', 'onnx']
    """
    path = BUILTIN_BUNDLE if path is None else Path(path)
    try:
        _refuse_other_models(path)
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise BundleError("it unpacks to more than 1 GiB")
            manifest, checksums = _read_manifest(written := archive.read(MANIFEST))
            bundle = Bundle(manifest, {name: archive.read(name) for name in checksums})
        # Written anew in today's format, an older bundle's manifest would get another checksum.
        vars(bundle)["_stored_manifest"] = written
        for name, checksum in checksums.items():
            if bundle._checksums[name] != checksum:
                raise ValueError(f"{name} does not match its checksum")
        if not bundle.formats:
            raise ValueError("its networks are not all in any one format")
    except BundleError as error:
        raise BundleError(f"Cannot open the bundle {path}: {error}.") from None
    except OSError as error:
        raise BundleError(f"Cannot open the bundle {path}: {error.strerror or error}.") from error
    except _BAD_ZIP as error:
        raise BundleError(
            f"{path} is damaged or is not a Fundus Edge bundle ({error}). Copy or export it again."
        ) from error
    return bundle


def _refuse_other_models(path: Path) -> None:
    if kind := model_kind(path):
        raise BundleError(
            f"it is {KIND_NAMES[kind]}, with no labels, thresholds or gate. Make a bundle of it with "
            "`fundus-edge convert`"
        )
    if (path / "run.json").is_file():
        raise BundleError("it is a training run. Make a bundle of it with `fundus-edge export`")


def _read_manifest(written: bytes) -> tuple[Manifest, dict[str, str]]:
    """The manifest, and each file's checksum. The zip's own check has passed, so a fault here is an edit."""
    try:
        stored = parse(Mapping[str, Any], json.loads(written))
        checksums = parse(Mapping[str, str], stored.pop("checksums", {}), "checksums")
        manifest = Manifest.from_dict(stored)
        # JSON can hold what cannot be printed or saved again: NaN, and half of a surrogate pair.
        json.dumps(stored, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError) as error:
        raise BundleError(f"in its {MANIFEST}, {error}. Correct that, or export the bundle again") from None
    return manifest, checksums


def save_bundle(bundle: Bundle, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a bundle, so that a crash leaves either the old file or the whole new one.

    Args:
        bundle: The bundle.
        path: The `.fundus` file.
        overwrite: Replace a file that exists.

    Example:
        >>> save_bundle(load_bundle(), "copy.fundus")
    """
    path = Path(path)
    refuse_overwrite(path, overwrite)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in {MANIFEST: bundle._stored_manifest, **bundle.files}.items():
            # A bare ZipInfo has a fixed date, so the same bundle is the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

"""The app's JavaScript libraries, from npm, at pinned versions."""

import base64
import hashlib
import io
import shutil
import subprocess
import tarfile
import tempfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fundus_runtime.errors import FundusError

_PATIENCE = 600  # seconds, for 12 MB


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    licence: str
    integrity: str  # as `npm view NAME@VERSION dist.integrity` gives it
    files: Mapping[str, str]  # their names in the site's runtime/, by their paths in the package

    @property
    def spec(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def tarball(self) -> str:
        """The name that `npm pack` gives it."""
        return f"{self.name.lstrip('@').replace('/', '-')}-{self.version}.tgz"


# The `compat` build, which is slower, is for browsers without relaxed SIMD. The others need threads or a GPU.
_WASM = [f"litert_wasm{build}_internal.{kind}" for build in ("", "_compat") for kind in ("js", "wasm")]
PACKAGES = (
    Package(
        "@litertjs/core",
        "2.5.3",
        "Apache-2.0",
        "sha512-PlGmbMOq9WitX7FO0jhbdJw9GthatsyuCQXjTt/wJZo0FLaw48q4tz8IwqgqCIkviYGr9OFDL1kCnN4nzWoyJQ==",
        {"dist/index.js": "litert.js"} | {f"wasm/{name}": name for name in _WASM},
    ),
    Package(
        "@litertjs/wasm-utils",
        "2.5.3",
        "Apache-2.0",
        "sha512-4fJiw6tBQnIs+0jH/OQ16nYOiSl8/+zZnn5h2ul8aTKHi05sVqZW580Tmk78pC2kT39A9OYBVdFawteZ/sI1kQ==",
        {"dist/index.js": "wasm-utils.js"},
    ),
    Package(
        "client-zip",
        "2.5.1",
        "MIT",
        "sha512-yOvNSBsQX1B7wtdvIVXJEIIShrlPiX+adhli7sWvQhsx3nX1DjvpSt+AwOxaX+3DCsT/Yx0nRy5hIjRLIYfebw==",
        {"index.js": "client-zip.js", "LICENSE.txt": "client-zip-licence.txt"},
    ),
)
_PACK = ["pack", *(package.spec for package in PACKAGES)]
_BY_HAND = f"run `npm {' '.join(_PACK)}` on another computer, and pass its folder as --packages"


def integrity_of(content: bytes, algorithm: str = "sha256") -> str:
    """A digest in the form that npm and browsers check."""
    return f"{algorithm}-{base64.b64encode(hashlib.new(algorithm, content).digest()).decode()}"


def download_packages(folder: Path) -> None:
    """npm itself fetches them, so its registry, proxy, credentials and cache all apply."""
    if not (npm := shutil.which("npm")):
        raise FundusError(
            f"The app's runtime comes from npm, which is not installed. Install it, or {_BY_HAND}."
        )
    quiet = "--prefer-offline", "--ignore-scripts", "--no-update-notifier", "--loglevel=error"
    try:
        command = [npm, *_PACK, *quiet, f"--pack-destination={folder}"]
        subprocess.run(command, capture_output=True, check=True, timeout=_PATIENCE)
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        said = (error.stderr or b"It took too long.").decode(errors="replace").strip()
        raise FundusError(
            f"npm could not fetch the app's runtime. Check `npm config get registry`, or {_BY_HAND}.\n{said}"
        ) from error


def runtime_files(packages: Path | None = None) -> dict[str, bytes]:
    """The site's runtime/ folder, from the tarballs in `packages`, or else from npm."""
    if packages is None:
        with tempfile.TemporaryDirectory() as folder:
            download_packages(Path(folder))
            return runtime_files(Path(folder))
    files = {name: content for package in PACKAGES for name, content in _unpacked(package, packages).items()}
    # A worker cannot look a package up by its name.
    files["litert.js"] = files["litert.js"].replace(b'"@litertjs/wasm-utils"', b'"./wasm-utils.js"')
    # This takes two thirds off the download, on any host. A host might unpack a file that was named .gz.
    for name in [name for name in files if name.endswith(".wasm")]:
        files[f"{name}.zlib"] = zlib.compress(files.pop(name))
    credits = "".join(f"{package.spec}, under the {package.licence} licence\n" for package in PACKAGES)
    return files | {"packages.txt": credits.encode()}


def _unpacked(package: Package, folder: Path) -> dict[str, bytes]:
    if not (path := folder / package.tarball).is_file():
        raise FundusError(f"{path} is missing. Run `npm {' '.join(_PACK)}` in that folder.")
    if integrity_of(content := path.read_bytes(), "sha512") != package.integrity:
        raise FundusError(
            f"{package.tarball} is not the published {package.spec}: its SHA-512 differs. "
            "Fetch it again, and check your npm registry."
        )
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        members = {name: archive.extractfile(f"package/{inside}") for inside, name in package.files.items()}
        return {name: member.read() for name, member in members.items() if member}

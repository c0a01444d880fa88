"""Put the site together: the station's page, the app's files over it, the graphs and the runtime."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from fundus_edge.app.runtime import integrity_of, runtime_files
from fundus_edge.app.settings import app_settings
from fundus_edge.station.settings import PAGE_FOLDER
from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.bundle import Bundle, load_bundle
from fundus_runtime.files import refuse_overwrite, replacing

SITE_FOLDER = Path(__file__).with_name("site")
WORKER = "service-worker.js"
GRAPHS = "locate", "screen"

# The page can load its own site's files, and can reach nothing else.
POLICY = (
    "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; img-src 'self' blob:; "
    "frame-src 'none'; object-src 'none'; base-uri 'none'; form-action 'none'"
)
_HEAD = f"""<meta charset="utf-8" />
    <meta http-equiv="Content-Security-Policy" content="{POLICY}" />
    <meta name="referrer" content="no-referrer" />
    <link rel="manifest" href="manifest.webmanifest" />
    <link rel="apple-touch-icon" href="icon-192.png" />"""


def build_app(
    model: Bundle | str | os.PathLike[str] | None = None,
    *,
    out: str | os.PathLike[str],
    packages: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write a web app that screens on the phone itself, for any static host, and give its files.

    Args:
        model: A bundle or its path. The default is the built-in model.
        out: The site's folder. Files in it that are not the app's are left alone.
        packages: A folder with the runtime's npm tarballs. Without it, npm fetches them.
        overwrite: Replace an earlier site.

    Example:
        >>> build_app(out="site")
    """
    bundle = model if isinstance(model, Bundle) else load_bundle(model)
    refuse_overwrite(Path(out, "index.html"), overwrite)
    runtime = runtime_files(None if packages is None else Path(packages))

    from fundus_converters.portable import compile_portable

    return write_site(
        site_files(bundle, compile_portable(bundle, formats=["tflite"]), runtime), Path(out), overwrite
    )


def site_files(
    bundle: Bundle, portable: Mapping[str, bytes], runtime: Mapping[str, bytes]
) -> dict[str, bytes]:
    """Each file by its path. The service worker, which names all the others, comes last."""
    files = _read(PAGE_FOLDER, "page/") | _read(SITE_FOLDER)
    index = files.pop("page/index.html").decode().replace('<meta charset="utf-8" />', _HEAD)
    graphs = {name: portable[f"{name}.tflite"] for name in GRAPHS}
    settings = {
        **app_settings(bundle),
        "portable": json.loads(portable["portable.json"]),
        "digests": {name: integrity_of(graph) for name, graph in graphs.items()},
    }
    files |= {f"runtime/{name}": content for name, content in runtime.items()}
    files |= {f"model/{name}.tflite": graph for name, graph in graphs.items()}
    files |= {
        "model/sample.jpg": SAMPLE_PHOTOGRAPH.read_bytes(),
        "page/settings.js": f"export default {json.dumps(settings)};\n".encode(),
        "index.html": index.replace("page/app.js", "page/main.js").encode(),
    }
    worker = files.pop(WORKER)
    digests = json.dumps({path: integrity_of(content) for path, content in files.items()}, indent=1)
    policy = json.dumps(f"{POLICY}; frame-ancestors 'none'")  # a meta element cannot say this
    return files | {WORKER: f"const FILES = {digests};\nconst POLICY = {policy};\n".encode() + worker}


def write_site(files: Mapping[str, bytes], out: Path, overwrite: bool = False) -> list[Path]:
    paths = [out / name for name in files]
    for path in paths:
        refuse_overwrite(path, overwrite)
    for path, content in zip(paths, files.values(), strict=True):
        with replacing(path, durable=False) as file:
            file.write(content)
    return paths


def _read(folder: Path, prefix: str = "") -> dict[str, bytes]:
    paths = (path for path in sorted(folder.rglob("[!.]*")) if path.is_file())
    return {prefix + path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}

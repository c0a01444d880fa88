"""How often the portable graphs give the SDK's decision, and what they cost beside it.

python benchmarks/portable.py FOLDER... [--not-retinas FOLDER] [--count N] [--model BUNDLE]
python benchmarks/portable.py FOLDER... --time
"""

import argparse
import sys
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from field import median, share

from fundus_converters.portable import compile_portable
from fundus_converters.portable.host import Host
from fundus_runtime.bundle import load_bundle
from fundus_runtime.errors import PhotographError
from fundus_runtime.photograph import find_photographs, open_photograph
from fundus_runtime.screener import Screener
from fundus_runtime.view import load_view

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from photographs.scenes import MOUNTS, SURROUNDS, phone_frame

BACKENDS = {"tflite": "litert", "onnx": "onnx"}
PHONE_SIZE = (2688, 2016)
FRAMES_PER_KIND = 5
TIMED = 60


def decisions(hosts, rgb):
    found = {kind: host.screen(host.square(rgb))["decision"] for kind, host in hosts.items()}
    host = next(iter(hosts.values()))
    return found | {"enlarging host": host.screen(host.square(rgb, enlarge=True))["decision"]}


def made_up_frames(paths, rng):
    views = (view for view in (load_view(path, 1000) for path in paths) if view.field and not view.filled)
    views = (view for view in views if view.field.side >= 500)
    kinds = [(surround, mount) for surround in SURROUNDS for mount in MOUNTS] * FRAMES_PER_KIND
    for (surround, mount), view in zip(kinds, views, strict=False):
        yield phone_frame(view.pixels, view.field, rng, surround, mount, PHONE_SIZE)[0]


def agreement(screener, hosts, folders, rng):
    """The SDK is also compared with itself, on the same pixels less one row and one column."""
    same, cleared = defaultdict(lambda: defaultdict(list)), defaultdict(list)

    def compare(groups, source, rgb):
        expected = screener.screen(source).decision
        answers = decisions(hosts, rgb) | {"SDK, cropped by a pixel": screener.screen(rgb[1:, 1:]).decision}
        for name, decision in answers.items():
            for group in groups:
                same[group][name].append(decision == expected)
            if expected != "no_referral":
                cleared[name].append(decision == "no_referral")

    for folder, paths in folders.items():
        for path in paths:
            compare(["all real", folder], path, open_photograph(path).decode(1))
    for frame in made_up_frames(rng.permutation(np.concatenate(list(folders.values()))).tolist(), rng):
        compare(["made-up phone frames"], frame, frame)
    for group, columns in same.items():
        print(group, *(f"{name} {share(hits)}" for name, hits in columns.items()), sep="\n  ")
    print(
        "cleared, of those that the SDK does not",
        *(f"{k} {share(v)}" for k, v in cleared.items()),
        sep="\n  ",
    )


def not_retinas(hosts, folder):
    """Each as it is, and cut to a circle on black as a camera would show it."""
    cleared = defaultdict(list)
    for path in find_photographs([folder]):
        try:
            photograph = open_photograph(path)
            rgb = photograph.decode(min(1, 1000 / min(photograph.size)))
        except PhotographError as error:
            print(f"left out: {error}")
            continue
        height, width = rgb.shape[:2]
        circle = cv2.circle(
            np.zeros_like(rgb), (width // 2, height // 2), min(height, width) // 2, (1, 1, 1), -1
        )
        for picture in (rgb, rgb * circle):
            for name, decision in decisions(hosts, picture).items():
                cleared[name].append(decision == "no_referral")
    print("non-retinas cleared", *(f"{name} {share(hits)}" for name, hits in cleared.items()), sep="\n  ")


def costs(bundle, hosts, paths):
    """In turns, on one thread. The SDK is given the very array that `screen` is."""
    pictures = [open_photograph(path).decode(1) for path in paths]
    for kind, host in hosts.items():
        screener, times = Screener(bundle, BACKENDS[kind]), defaultdict(list)
        for whole, square in [(host.whole(rgb), host.square(rgb)) for rgb in pictures] * (
            TIMED // len(paths) + 1
        ):
            for name, call, *arguments in (
                ("locate", host.run, "locate", whole, "square"),
                ("screen", host.run, "screen", square, "decision", "masks"),
                ("SDK", screener.screen, square),
            ):
                start = time.perf_counter()
                call(*arguments)
                times[name].append((time.perf_counter() - start) * 1000)
        print(kind, *(f"{name}: {median(values)}" for name, values in times.items()), sep="\n  ")
        print(f"  screen / SDK: {median(np.divide(times['screen'], times['SDK'])).replace(' ms', '')}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--not-retinas")
    parser.add_argument("--count", type=int, default=100, help="photographs from each folder")
    parser.add_argument("--model")
    parser.add_argument("--time", action="store_true")
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    rng, bundle = np.random.default_rng(arguments.seed), load_bundle(arguments.model)
    files = compile_portable(bundle)
    print({name: f"{len(content) / 1e6:.1f} MB" for name, content in files.items()})
    hosts = {kind: Host(files, kind) for kind in bundle.formats}
    folders = {
        folder: rng.permutation(list(find_photographs([folder]))).tolist()[: arguments.count]
        for folder in arguments.folders
    }
    if arguments.time:
        costs(bundle, hosts, [path for paths in folders.values() for path in paths[:4]])
        return
    if arguments.not_retinas:
        not_retinas(hosts, arguments.not_retinas)
    agreement(Screener(bundle), hosts, folders, rng)


if __name__ == "__main__":
    main()

"""The built-in model on other file forms, phone frames, spoiled photographs and pictures of no retina.

The spoiling here is written apart from training's. Give pictures that training did not see. APTOS's
tiny copies and photographs that are labelled unfit are left out.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from figures import arguments, report, share

from fundus_edge import Screener, find_photographs
from fundus_runtime.evaluation.metrics import estimate_mean, estimate_share
from fundus_runtime.field import find_field
from fundus_runtime.photograph import open_photograph
from fundus_training.recipes.builtin.labels import is_unfit
from fundus_training.run import open_run

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from photographs.forms import FORMS
from photographs.scenes import MOUNTS, SURROUNDS, phone_frame


def pixels_of(path):
    photograph = open_photograph(path)
    pixels = photograph.decode(min(1, 1100 / max(photograph.size)))
    scale = min(1, 1100 / max(pixels.shape))
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def flare(pixels):
    height, width = pixels.shape[:2]
    spot = cv2.circle(
        np.zeros((height, width), np.float32), (width // 2, height // 2), int(0.3 * height), 1, -1
    )
    spot = cv2.blur(spot, (height // 8, height // 8))[..., None]
    return (pixels * (1 - spot) + 255 * spot).astype(np.uint8)


def half_covered(pixels):
    covered = pixels.copy()
    covered[: len(pixels) // 2] //= 16
    return covered


SPOILINGS = {
    "blurred by 1% of the width": lambda a: cv2.GaussianBlur(a, (0, 0), a.shape[1] / 100),
    "blurred by 3% of the width": lambda a: cv2.blur(a, (a.shape[1] // 10,) * 2),
    "at a tenth of the light": lambda a: cv2.convertScaleAbs(a, alpha=0.1),
    "overexposed": lambda a: cv2.convertScaleAbs(a, alpha=4, beta=60) * (a.max(axis=2, keepdims=True) > 12),
    "with a central flare": flare,
    "half in shadow": half_covered,
    "128 pixels wide": lambda a: cv2.resize(
        a, None, fx=128 / a.shape[1], fy=128 / a.shape[1], interpolation=cv2.INTER_AREA
    ),
}


def resaved(pixels, quality):
    return cv2.imencode(".jpg", pixels[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()


def clahe(pixels):
    light, *colour = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB))
    return cv2.cvtColor(cv2.merge([cv2.createCLAHE(2, (8, 8)).apply(light), *colour]), cv2.COLOR_LAB2RGB)


# These hide no disease from a grader.
RETOUCHINGS = {
    "CLAHE": clahe,
    "a slight blur": lambda a: cv2.GaussianBlur(a, (0, 0), a.shape[1] / 450),
    "shrinking to 320 px": lambda a: cv2.resize(
        a, None, fx=320 / a.shape[1], fy=320 / a.shape[1], interpolation=cv2.INTER_AREA
    ),
}


def behind_lens(pixels):
    side = min(pixels.shape[:2])
    square = cv2.resize(pixels[:side, :side], (600, 600), interpolation=cv2.INTER_AREA)
    return square * cv2.circle(np.zeros((600, 600, 1), np.uint8), (300, 300), 290, 1, -1)


def disguises(pixels):
    orange = (pixels.mean(axis=2, keepdims=True) * (0.8, 0.4, 0.15) + (50, 20, 5)).astype(np.uint8)
    return [
        pixels,
        behind_lens(pixels),
        behind_lens(orange),
        behind_lens((pixels * (1, 0.5, 0.25)).astype(np.uint8)),
    ]


def apart(one, other):
    if one.findings.keys() != other.findings.keys():
        return [1.0]
    return [
        abs(one.findings[name].probability - other.findings[name].probability) for name in one.findings
    ] or [0.0]


def figures(bundle, cases, pictures):
    screener, random = Screener(bundle), np.random.default_rng(0)
    results = list(screener.screen_many(case.path for case in cases))
    yield (
        "Real photographs with a verdict",
        share((one.decision in ("refer", "no_referral") for one in results), cases),
    )

    pairs = list(zip(results, Screener(bundle, "onnx").screen_many(case.path for case in cases), strict=True))
    yield "LiteRT and ONNX: same decision", share((a.decision == b.decision for a, b in pairs), cases)
    distance = estimate_mean([np.mean(apart(*pair)) for pair in pairs], [case.group for case in cases])
    yield "LiteRT and ONNX: mean distance of probabilities", distance

    by_source = [[case for case in cases if case.source == name] for name in ("otfid", "idrid", "odir")]
    mixed = [case for some in by_source for case in some[:: max(1, len(some) // 30)]]
    moved, of = {}, []
    for case in mixed[::8]:
        pixels = pixels_of(case.path)
        clean = screener.screen(FORMS["jpeg"](pixels))
        for form, result in zip(
            FORMS, screener.screen_many(save(pixels) for save in FORMS.values()), strict=True
        ):
            moved[form, case.name] = max(apart(clean, result))
            of.append(case)
    print(
        "The largest moves:",
        sorted(((round(v, 2), *k) for k, v in moved.items()), reverse=True)[:6],
        file=sys.stderr,
    )
    yield (
        f"{len(FORMS)} file forms: no probability moves by 0.15",
        share((one <= 0.15 for one in moved.values()), of),
    )

    def framed(case):
        pixels = pixels_of(case.path)
        return phone_frame(
            pixels, find_field(pixels), random, random.choice(SURROUNDS), random.choice(MOUNTS)
        )[0]

    decisions = {case.path: result.decision for case, result in zip(cases, results, strict=True)}
    kept = (screener.screen(framed(case)).decision == decisions[case.path] for case in mixed)
    yield "Pasted into a phone's frame: same decision", share(kept, mixed)

    copies = screener.screen_many(resaved(pixels_of(case.path)[:, ::-1], 85) for case in cases)
    changed = (copy.decision != result.decision for copy, result in zip(copies, results, strict=True))
    yield "A mirrored copy, saved again as JPEG: another decision", share(changed, cases)

    diabetic = [
        case
        for case, result in zip(cases, results, strict=True)
        if case.labels.get("dr_grade>=2") and "diabetic_retinopathy" in result.signs
    ]
    for name, retouch in RETOUCHINGS.items():
        retouched = screener.screen_many(retouch(pixels_of(case.path)) for case in diabetic)
        lost = (one.decision == "no_referral" for one in retouched)
        yield f"Referred DR, after {name}: cleared", share(lost, diabetic)

    cleared = [case for case in cases if decisions[case.path] == "no_referral"]
    cleared = [case for number, case in enumerate(cleared) if case.source != "odir" or number % 5 == 0]
    for name, spoil in SPOILINGS.items():
        spoiled = screener.screen_many(spoil(pixels_of(case.path)) for case in cleared)
        yield (
            f"Cleared eyes, {name}: not cleared",
            share((one.decision != "no_referral" for one in spoiled), cleared),
        )

    refused = [
        not one.findings for path in pictures for one in screener.screen_many(disguises(pixels_of(path)))
    ]
    yield (
        "Pictures of no retina, plain, tinted and behind a lens: no findings",
        estimate_share(refused, np.repeat(pictures, 4)),
    )


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--not-retinas", type=Path, required=True)
    given = parser.parse_args()
    part = open_run(given.run).parts[given.part]
    held = [case for case in part if case.view == "field" and case.source != "aptos" and not is_unfit(case)]
    everyday = sorted({str(Path(path).resolve()) for path in find_photographs([given.not_retinas])})
    report(figures(given.bundle, held, everyday), given.bundle if given.into_card else None)

"""From a trained run to a bundle."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fundus_converters.legacy.assembly import assemble, with_test_vectors
from fundus_converters.legacy.parity import FLOAT, ParityReport, compare
from fundus_converters.legacy.quantize import quantization_aware, sample_pixels
from fundus_converters.legacy.tflite import to_tflite
from fundus_converters.onnx import to_onnx
from fundus_runtime.backends.litert import LiteRTSession
from fundus_runtime.bundle import Bundle, network_file, save_bundle
from fundus_runtime.errors import RunError
from fundus_runtime.evaluation.observe import Observation, observe
from fundus_runtime.evaluation.seen import fingerprint
from fundus_runtime.evaluation.summary import summarise
from fundus_runtime.files import refuse_overwrite, replacing
from fundus_runtime.screener import Screener
from fundus_training.credits import CREDITS
from fundus_training.design import Design
from fundus_training.loop import Schedule
from fundus_training.methods.distillation import teacher_and_student
from fundus_training.network import EVERYTHING, Graph
from fundus_training.recipes import distilled, recipe_named
from fundus_training.run import Run, open_run, write_json
from fundus_training.training import fill_cache
from fundus_training.weights import save_weights

METHODS = {"qat": "int8", "post-training": "int8", "float16": "float16", "float32": "float32"}
_CALIBRATION_EXAMPLES = 64
_FOLDING_TOLERANCE = 0.02  # logits


class ParityError(RunError):
    """The exported files do not keep the float model's answers. `report` has the figures."""

    def __init__(self, report: ParityReport) -> None:
        advice = "No bundle was written. Try more --steps, or --method float16."
        super().__init__(
            "\n  ".join(["The exported model strays from the float one:", *report.failures]) + f"\n{advice}"
        )
        self.report = report


def export(
    run: Run | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    method: str = "qat",
    steps: int | None = None,
    name: str | None = None,
    overwrite: bool = False,
) -> ParityReport:
    """Convert a run's networks, check them on its validation part, set thresholds there, and write `out`."""
    run, out = run if isinstance(run, Run) else open_run(Path(run)), Path(out)
    if method not in METHODS:
        raise RunError(f"There is no method named {method!r}. Choose from: {', '.join(METHODS)}.")
    if not run.metrics_file.exists():
        raise RunError(
            f"The run in {run.folder} is not finished. Repeat its `fundus-edge train` command to resume it."
        )
    refuse_overwrite(out, overwrite)
    fill_cache(run)
    if run.plan.method:
        _distil(run)
    steps = steps or max(10, round(80 * min(1.0, run.settings.budget)))
    bundles = {
        one: assemble(
            name or out.stem, run.plan, _convert(run, one, steps, with_onnx=one == method), METHODS[one]
        )
        for one in dict.fromkeys(["float32", *(["post-training"] if method == "qat" else []), method])
    }
    bundle = bundles[method]
    variants = {FLOAT if one == "float32" else one: (made, "litert") for one, made in bundles.items()}
    shipped = (FLOAT if method == "float32" else method, f"{method} (ONNX)")
    variants[shipped[1]] = bundle, "onnx"
    rows, seen = compare(
        variants, run.parts["validation"], run.plan.signals, [mask.name for mask in run.plan.masks]
    )
    outside = {
        d.name: LiteRTSession(bundle.network(d.name, "tflite"), 1).fallback_operators()
        for d in run.plan.designs
    }
    report = ParityReport(rows, shipped, outside)
    write_json(run.folder / f"parity-{method}.json", report.to_dict())
    if not rows:
        raise RunError(
            "No validation photograph could be screened in colour, so the export cannot be checked."
        )
    if report.failures:
        raise ParityError(report)

    bundle = replace(bundle, manifest=recipe_named(run.settings.recipe).settle(run, bundle, seen[shipped[0]]))
    tested = observe(Screener(bundle, "litert"), run.parts["test"])
    if run.plan.method and tested:
        report = replace(report, distillation=teacher_and_student(run, bundle.manifest, tested))
        write_json(run.folder / "distillation.json", report.distillation)
    bundle = replace(bundle, manifest=replace(bundle.manifest, card=_card(run, bundle, report, tested)))
    save_bundle(with_test_vectors(bundle), out, overwrite=overwrite)
    return report


def _distil(run: Run) -> None:
    for design in run.plan.designs:
        student = distilled.train(
            run, design, run.parts["train"], run.parts["validation"], run.folder / "work"
        )
        save_weights(student, run.weights_file(design))


def _convert(run: Run, method: str, steps: int, with_onnx: bool) -> dict[str, bytes]:
    """Each network's files. They are kept in the run, so that an interrupted export goes on."""
    files = {}
    for design in run.plan.designs:
        stem = run.folder / "export" / "-".join([design.name, method, *[str(steps)] * (method == "qat")])
        tflite = _kept(stem.with_suffix(".tflite"), partial(_tflite, run, design, method, steps, stem))
        files[network_file(design.name, "tflite")] = tflite
        if with_onnx:
            files[network_file(design.name, "onnx")] = _kept(
                stem.with_suffix(".onnx"), partial(to_onnx, tflite)
            )
    return files


def _kept(path: Path, make: Callable[[], bytes]) -> bytes:
    if not path.exists():
        content = make()
        with replacing(path) as file:
            file.write(content)
    return path.read_bytes()


def _tflite(run: Run, design: Design, method: str, steps: int, stem: Path) -> bytes:
    weights, random = run.weights(design), np.random.default_rng(0)
    draw = recipe_named(run.settings.recipe).draw(run, design, run.parts["train"], run.folder / "work")
    if method == "qat":
        checkpoint = stem.with_suffix(".checkpoint")
        model = quantization_aware(
            design, weights, draw, Schedule(steps, 5e-6, batch=8, checks=4), checkpoint
        )
        content = to_tflite(model, "int8")
        checkpoint.unlink()
        return content
    model = Graph(design, weights, frozen=EVERYTHING, batch=1).model
    content = to_tflite(
        model, METHODS[method], (sample_pixels(design, draw, random, 1) for _ in range(_CALIBRATION_EXAMPLES))
    )
    if method == "float32":  # it stands for the trained model in the parity gate, so it must be that model
        pixels = sample_pixels(design, draw, random, 1)
        trained = Graph(design, weights).model(pixels.astype(np.float32))["scores"][0]
        if (
            np.abs(LiteRTSession(content, 1).run(pixels[0], ["scores"])["scores"] - trained).max()
            > _FOLDING_TOLERANCE
        ):
            raise RunError(
                f"The float32 conversion of {design.name} does not give the trained model's answers."
            )
    return content


def _card(run: Run, bundle: Bundle, report: ParityReport, tested: Sequence[Observation]) -> dict[str, Any]:
    used = [*run.parts["train"], *run.parts["validation"]]
    sources = Counter(case.source for case in used)
    card = {
        **run.plan.card,
        "created": date.today().isoformat(),
        "data": [
            {"name": name, "photographs": count, **CREDITS.get(name, {})} for name, count in sources.items()
        ],
        "parity": report.to_dict(),
        "trained_on": sorted({fingerprint(case.path) for case in used}),
    }
    if tested:
        card["evaluation"] = summarise(bundle.manifest, tested)
    if report.distillation:
        card["figures"] = [
            {"measure": f"Test part, {model}: {measure}", **figure}
            for model, figures in report.distillation.items()
            for measure, figure in figures.items()
        ]
    return card

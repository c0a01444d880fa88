"""From a trained run to a bundle."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fundus_converters.finish import finish
from fundus_converters.onnx import to_onnx
from fundus_converters.pack import pack
from fundus_converters.parity import ParityError, ParityReport
from fundus_converters.quantize import METHODS, quantize
from fundus_converters.tflite import to_tflite
from fundus_edge.comparison import Comparison, compare_with_builtin
from fundus_edge.training.card import card_for
from fundus_edge.training.data import StrPath
from fundus_edge.training.gate_check import GateCheck, check_gate
from fundus_edge.training.metrics import learned, paper_metrics
from fundus_edge.training.report import side_by_side
from fundus_runtime.bundle import Bundle, load_bundle, network_file, save_bundle
from fundus_runtime.errors import RunError
from fundus_runtime.evaluation.predictions import Predictions
from fundus_runtime.files import refuse_overwrite, replacing
from fundus_runtime.reporting import show, wrapped
from fundus_training.example import sample_pixels
from fundus_training.recipes import recipe_named
from fundus_training.recipes.teachers.task import task_of
from fundus_training.recipes.teachers.teacher import teacher_file, trials_of
from fundus_training.recipes.teachers.trial import Outputs
from fundus_training.run import Run, open_run, write_json
from fundus_training.spec import ModelSpec
from fundus_training.training import fill_cache
from fundus_training.weights import save_weights

_STEPS = 80  # of quantization-aware training, at the whole budget


@dataclass(frozen=True)
class ExportReport:
    """What `export` found. Print it for the tables and the verdict.

    Attributes:
        parity: The exported files against the float model, on the validation part.
        comparison: The bundle against the built-in model, on the test part.
        kept: The names of the built-in findings that the bundle has kept.
        dropped: The names of those that it lacks.
        gate: For a bundle with a gate of its own, the unfit pictures that it refuses.
        distillation: For a recipe file, the teacher's and the student's figures on the test part.
    """

    parity: ParityReport
    comparison: Comparison
    kept: tuple[str, ...]
    dropped: tuple[str, ...]
    gate: GateCheck | None = None
    distillation: Mapping[str, Any] | None = None

    @property
    def rows(self) -> Sequence[Any]:
        """The parity report's rows."""
        return self.parity.rows

    def __str__(self) -> str:
        tables = [self.gate.table()] if self.gate else []
        tables += [side_by_side("Test part", self.distillation)] if self.distillation else []
        kept, dropped = (", ".join(names).replace("_", " ") for names in (self.kept, self.dropped))
        findings = [
            wrapped(f"It keeps these built-in findings: {kept}.") if kept else "",
            wrapped(f"It does not look for: {dropped}. It may clear eyes that have them.", "Warning: ")
            if dropped
            else "",
        ]
        return "\n\n".join(filter(None, [str(self.parity), show(tables), *findings, str(self.comparison)]))


def export(
    run: Run | StrPath,
    out: StrPath,
    *,
    method: str = "qat",
    steps: int | None = None,
    name: str | None = None,
    overwrite: bool = False,
) -> ExportReport:
    """Quantize a run's networks, check them, set their thresholds, and write a bundle.

    Args:
        run: What `train` returned, or its folder.
        out: The bundle to write.
        method: "qat" or "post-training" for full-integer networks, or "float16" or "float32".
        steps: Of quantization-aware training. Default: 80, or fewer if the run's budget was below 1.
        name: The model's name. Default: the file's.
        overwrite: Replace `out` if it exists.

    Raises:
        ParityError: If the exported files stray from the float model. No bundle is then written.
        RunError: If the run is unfinished, or its own gate lets unfit pictures through.

    Example:
        >>> report = export("runs/clinic", "clinic.fundus")
        >>> report.comparison.verdict
        'better'
    """
    run, out = run if isinstance(run, Run) else open_run(run), Path(out)
    if method not in METHODS:
        raise RunError(f"There is no method named {method!r}. Choose from: {', '.join(METHODS)}.")
    if steps is not None and steps < 1:
        raise RunError(f"steps must be 1 or more, not {steps}.")
    run.require_finished()
    refuse_overwrite(out, overwrite)
    fill_cache(run)
    recipe = recipe_named(run.settings.recipe)
    for spec in run.plan.specs:
        if not run.weights_file(spec).exists():  # in format 1, a student was not trained until its export
            save_weights(recipe.fit(run, spec, run.fold), run.weights_file(spec))

    packed = partial(
        _pack, run, name or out.stem, steps or max(10, round(_STEPS * min(1.0, run.settings.budget)))
    )
    try:
        done = finish(
            packed(method, with_onnx=True),
            packed("float32"),
            own=[spec.name for spec in run.plan.specs],
            validation=run.parts["validation"],
            test=run.parts["test"],
            calibrate=partial(recipe.calibrate, run),
            card=card_for(run),
            method=method,
            others={"post-training": packed("post-training")} if method == "qat" else {},
        )
    except ParityError as error:
        write_json(run.folder / f"parity-{method}.json", error.report.to_dict())
        raise
    write_json(run.folder / f"parity-{method}.json", done.parity.to_dict())
    bundle, gate = (
        done.bundle,
        check_gate(run, done.bundle) if run.settings.only and run.plan.has_gate else None,
    )
    if gate and gate.failures:
        advice = "No bundle was written. Train with a larger --budget or --size, or without --only."
        raise RunError(
            "\n  ".join(["The new gate lets unfit pictures through:", *gate.failures]) + f"\n{advice}"
        )
    distillation = _distillation(run, done.test) if run.plan.method and done.test else None
    save_bundle(bundle, out, overwrite=overwrite)

    own, present = learned(run), {finding.name for finding in bundle.manifest.findings}
    builtin = [finding.name for finding in load_bundle().manifest.findings if finding.name not in own]
    kept, dropped = (tuple(name for name in builtin if (name in present) == there) for there in (True, False))
    comparison = compare_with_builtin(done.test, own, run.fold.cases)
    return ExportReport(done.parity, comparison, kept, dropped, gate, distillation)


def _pack(run: Run, name: str, steps: int, method: str, with_onnx: bool = False) -> Bundle:
    files = {}
    for spec in run.plan.specs:
        file = _converted(run, spec, method, steps)
        files[network_file(spec.name, "tflite")] = file.read_bytes()
        if with_onnx:
            onnx = _kept(file.with_suffix(".onnx"), partial(to_onnx, file.read_bytes()))
            files[network_file(spec.name, "onnx")] = onnx.read_bytes()
    networks = [spec.network(METHODS[method]) for spec in run.plan.specs]
    return pack(name, networks, files, run.plan.signals, run.plan.masks, keep=not run.settings.only)


def _converted(run: Run, spec: ModelSpec, method: str, steps: int) -> Path:
    """A network's .tflite. It is kept in the run, so that an interrupted export goes on."""

    def convert() -> bytes:
        if method == "float32":
            return to_tflite(run.model(spec.view))
        examples = recipe_named(run.settings.recipe).draw(run, spec, run.fold)
        floats = _converted(run, spec, "float32", steps).read_bytes()
        draw = partial(sample_pixels, spec, examples, count=1)
        return quantize(
            floats, lambda random: draw(random)[0], method=method, steps=steps, title=spec.name
        ).content

    stem = f"{spec.name}.{method}-{steps}" if method == "qat" else f"{spec.name}.{method}"
    return _kept(run.folder / "export" / f"{stem}.tflite", convert)


def _kept(path: Path, make: Callable[[], bytes]) -> Path:
    if not path.exists():
        content = make()
        with replacing(path) as file:
            file.write(content)
    return path


def _distillation(run: Run, student: Predictions) -> dict[str, Any]:
    """On the test photographs that the bundle reads."""
    teacher = trials_of(run)["grouped", "test"][0].predictions(Outputs.load(teacher_file(run)), "test")
    read = {row.case.path for row in student if row.is_read}
    tables = {"teacher": teacher.where(lambda row: row.case.path in read), "student": student}
    figures = {name: paper_metrics(task_of(run), table) for name, table in tables.items()}
    write_json(run.folder / "distillation.json", figures)
    return figures

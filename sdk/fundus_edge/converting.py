"""From a developer's own model to a bundle."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from fundus_converters.errors import ConversionError
from fundus_converters.finish import Finished, finish
from fundus_converters.foreign import Contract, ForeignModel, adapt, open_model, understand
from fundus_converters.foreign.labels import UNGRADABLE
from fundus_converters.foreign.sanity import check_against_labels
from fundus_converters.frames import load_frames, varied
from fundus_converters.methods import Quantized, check_method
from fundus_converters.pack import check_names, pack
from fundus_converters.parity import ParityError, ParityReport
from fundus_runtime.bundle import Bundle, network_file, save_bundle
from fundus_runtime.credits import data_entries
from fundus_runtime.data import Case, read_cases
from fundus_runtime.data.label_names import listing
from fundus_runtime.data.reading import Paths
from fundus_runtime.data.same_eye import group_cases
from fundus_runtime.data.splits import fold_of, split_cases
from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.calibration import fit_readouts
from fundus_runtime.evaluation.predictions import Predictions
from fundus_runtime.evaluation.seen import fingerprint
from fundus_runtime.evaluation.thresholds import set_thresholds
from fundus_runtime.files import refuse_overwrite
from fundus_runtime.manifest import Manifest, Mask, Network, NetworkView, Signal
from fundus_runtime.progress import progress_bar
from fundus_runtime.reporting import wrapped
from fundus_runtime.signals import readout, signal_for

NETWORK = "own"
_VIEWS = {
    "picture": "the whole picture, resized",
    "field": "the square round the retina, with a black surround",
    "disc": "a square round the optic disc",
}
_METHODS = {
    "qat": "int8, by quantization-aware training",
    "post-training": "int8, by post-training quantization",
    "float16": "float16",
    "float32": "float32",
    "as given": "int8, as it came",
}
_MOST_PHOTOGRAPHS, _MOST_QUICK = 3000, 400
_MOST_FRAMES = 256  # held in memory
_CHECKED_FRAMES = 4


@dataclass(frozen=True)
class Conversion:
    """What `convert` made. Print it for the whole account.

    Attributes:
        bundle: The bundle that was written.
        method: "qat", "post-training", "float16", "float32", or "as given" for a model that was int8 already.
        understood: How the model's input and outputs were read, and what became of it, in sentences.
        parity: The converted files beside the model as it came.
        test: The predictions on the photographs that chose nothing.
        warnings: Reasons to doubt the model.
    """

    bundle: Bundle
    method: str
    understood: tuple[str, ...]
    parity: ParityReport
    test: Predictions
    warnings: tuple[str, ...]

    def __str__(self) -> str:
        return "\n\n".join(["\n".join(map(wrapped, self.understood)), str(self.parity)])


def convert(
    model: Any,
    data: Paths | Sequence[Case],
    out: str | os.PathLike[str],
    *,
    labels: str | Sequence[str],
    scale: str,
    view: NetworkView | None = None,
    size: int | None = None,
    channels: str | None = None,
    activation: str | None = None,
    output: str | None = None,
    method: str = "auto",
    steps: int | None = None,
    quick: bool = False,
    sensitivity: float = 0.95,
    only: bool = False,
    normal: str | None = None,
    name: str | None = None,
    allow_code: bool = False,
    overwrite: bool = False,
) -> Conversion:
    """Make a bundle of your own classifier or segmenter, behind the built-in gate.

    Args:
        model: A Keras model, or the path of a .keras, .h5, .tflite or .onnx file or a SavedModel.
        data: Labelled photographs, as folders, tables or cases. They give the int8 ranges, the thresholds,
            the parity check and the card's figures, so best are some that the model did not learn from.
        out: The bundle to write.
        labels: The names of the model's outputs, in order, as a list or with commas.
        scale: Its input's values: "0..1", "-1..1", "0..255", "imagenet" or "caffe".
        view: What it is given: the whole "picture", the retina's "field", or the optic "disc". Default: the
            picture, or the disc if all the data is crops of it.
        size: The side of its input, if it takes any size.
        channels: "rgb", "bgr", "green" or "grey".
        activation: What turns its outputs into probabilities, where its graph does not show it: "softmax",
            "sigmoid", or "none" if they are probabilities.
        output: The output to use, if it has several.
        method: "qat", "post-training", "float16" or "float32". "auto" gives int8, by quantization-aware
            training where the graph allows it, and floating point if int8 fails the parity gate.
        steps: Of quantization-aware training. Default: 80, or 20 with `quick`.
        quick: Use at most 400 photographs, and fewer steps.
        sensitivity: The share of the diseased validation photographs that its findings must refer.
        only: Drop the built-in findings, grades and masks. By default those that it does not give are kept.
        normal: The label that needs no referral, where that is not evident.
        name: The model's name. Default: the bundle's.
        allow_code: Load a file that holds Python code, such as a Lambda layer. The code then runs.
        overwrite: Replace the bundle if it exists.

    Raises:
        ConversionError: The model cannot be read or understood. The message names the option to give.
        ParityError: The converted files do not keep the model's answers. Nothing is written.

    Example:
        >>> done = convert("mine.keras", "clinic", "mine.fundus", labels="normal,glaucoma", scale="0..1")
        >>> done.method
        'qat'
    """
    out = Path(out)
    labels = [label.strip() for label in (labels.split(",") if isinstance(labels, str) else labels)]
    refuse_overwrite(out, overwrite)
    check_method(method)
    if view not in (None, *_VIEWS) or not 0 < sensitivity <= 1 or (steps is not None and steps < 1):
        raise ConversionError(
            "The view must be picture, field or disc, the sensitivity a share, and steps 1 or more."
        )
    cases = _cases(data, normal)
    foreign = open_model(model, size=size, output=output, allow_code=allow_code)
    view = view or ("disc" if all(case.view == "disc" for case in cases) else "picture")
    cases = [case for case in cases if view == "disc" or case.view != "disc"]
    labelled = {label for case in cases for label in case.labels}
    cases = _sample(cases, _MOST_QUICK if quick else _MOST_PHOTOGRAPHS)
    if not all(case.patient or case.split for case in cases):
        cases = group_cases(cases, progress_bar)
    ranging, validation, test = _parts(cases)
    pictures = [pixels for _, pixels in load_frames(_sample(ranging, _MOST_FRAMES), view, foreign.input.size)]
    if not pictures:
        raise DataError(f"None of the photographs gives {_VIEWS[view]}. Check the data, and --view.")

    options = {"channels": channels, "activation": activation, "normal": normal}
    contract = understand(foreign, labels, scale, pictures[:16], labelled=labelled, **options)
    signals, warnings = _signals(contract, labelled)
    check_names(signals, keep=not only)
    adapted = adapt(foreign, contract, pictures[:_CHECKED_FRAMES])
    if signals and (frames := load_frames(_sample(validation, _MOST_FRAMES), view, foreign.input.size)):
        warnings += check_against_labels(foreign, contract, frames)

    network = Network(NETWORK, view, foreign.input.size, (), maps=foreign.has_maps(), features=False)
    network = replace(network, **{contract.output_name: contract.head.names})  # type: ignore[arg-type]
    masks = [Mask(mask, (NETWORK,)) for mask in network.masks]
    understood = [f"The model is given {_VIEWS[view]}.", *contract.description]

    def bundled(files: dict[str, bytes], precision: str) -> Bundle:
        return pack(
            name or out.stem, [replace(network, precision=precision)], files, signals, masks, keep=not only
        )

    def finished(made: Quantized) -> Finished:
        files, lack = _files(foreign, made.content)
        account = [f"It is now {_METHODS[made.method]}.", *filter(None, (made.note, lack))]
        done = finish(
            bundled(files, made.precision),
            bundled({network_file(NETWORK, foreign.format): adapted}, "float32"),
            own=[NETWORK],
            validation=validation,
            test=test,
            calibrate=partial(_calibrate, own={signal.name for signal in signals}, sensitivity=sensitivity),
            card=_card([*understood, *account], [*ranging, *validation], warnings),
            method=made.method,
        )
        understood.extend(account)
        return done

    quantize = partial(foreign.quantize, adapted, varied(pictures), steps=steps or (20 if quick else 80))
    if foreign.is_quantized and method != "auto":
        raise ConversionError("The model is quantized already, so it is kept as it is. Leave out --method.")
    made = Quantized(adapted, "as given") if foreign.is_quantized else quantize(method=method)
    try:
        done = finished(made)
    except ParityError as error:
        if method != "auto" or foreign.is_quantized:
            raise
        warnings.append(
            f"It stays in floating point, as int8 failed the parity gate ({error.report.failures[0]})."
        )
        made = quantize(method="float16" if foreign.format == "tflite" else "float32")
        done = finished(made)
    save_bundle(done.bundle, out, overwrite=overwrite)
    understood.append(_beside(done.bundle.manifest))
    return Conversion(done.bundle, made.method, tuple(understood), done.parity, done.test, tuple(warnings))


def _cases(data: Any, normal: str | None) -> list[Case]:
    given = isinstance(data, Sequence) and data and isinstance(data[0], Case)
    return list(data) if given else read_cases(data, normal)


def _sample(cases: Sequence[Case], most: int) -> list[Case]:
    """At most this many, the same on every machine. Each part and kind of label gives one in turn."""
    kinds = defaultdict(list)
    for case in sorted(cases, key=lambda case: sha256(case.name.encode(errors="replace")).digest()):
        positives = frozenset(
            name for name, present in (*case.labels.items(), *case.masks.items()) if present
        )
        kinds[case.split, positives].append(case)
    return list(filter(None, chain.from_iterable(zip_longest(*kinds.values()))))[:most]


def _parts(cases: list[Case]) -> tuple[list[Case], list[Case], list[Case]]:
    """The photographs for int8, for thresholds and parity, and for the card.

    Nothing is learned from labels here. So, unless the data states its own split, two thirds of the usual
    training part go to the other two.
    """
    ranging, validation, test = split_cases(cases).values()
    if not any(case.split for case in cases):
        ranging, *more = ([case for case in ranging if fold_of(case.group, 3) == fold] for fold in range(3))
        validation, test = validation + more[0], test + more[1]
    if not validation:
        return ranging or cases, ranging or cases, test if ranging else []
    return ranging or validation, validation, test


def _signals(contract: Contract, labelled: set[str]) -> tuple[list[Signal], list[str]]:
    """A classifier's signals, and a warning for those that the data cannot check."""
    if contract.output.is_mask:
        return [], []
    names = [name for name in contract.head.names if name != UNGRADABLE]
    unchecked = [name for name in names if name not in labelled]
    if len(unchecked) == len(names):
        raise DataError(
            f"The model answers {listing(names) or 'no finding'}, but the data labels "
            f"{listing(sorted(labelled)) or 'nothing'}. Correct --labels, or give other data."
        )
    signals = [signal_for(name, [NETWORK], names) for name in names]
    if UNGRADABLE in contract.head.names:
        signals.append(Signal(UNGRADABLE, "defect", (readout(UNGRADABLE, NETWORK),)))
    warning = f"The data does not label {listing(unchecked)}, so its threshold is an unchecked 0.5."
    return signals, [warning] if unchecked else []


def _files(model: ForeignModel, content: bytes) -> tuple[dict[str, bytes], str]:
    """The network in each format that it can have, and the reason if ONNX is not one."""
    files = {network_file(NETWORK, model.format): content}
    if model.format == "onnx":
        return files, "The bundle holds only ONNX, which needs the onnx extra: ONNX gives no TFLite file."
    from fundus_converters.onnx import to_onnx

    try:
        return files | {network_file(NETWORK, "onnx"): to_onnx(content)}, ""
    except ConversionError as error:
        return files, f"The bundle holds only TFLite. {error}"


def _calibrate(validation: Predictions, own: set[str], sensitivity: float) -> Manifest:
    """The model keeps its own probabilities, unless it is so sure of a mistake that they round to 0 or 1."""
    columns = [validation.column(name) for name in own]
    overconfident = [one.signal.name for one in columns if (one.probabilities == ~one.labels).any()]
    validation = validation.under(fit_readouts(validation, overconfident))
    return set_thresholds(validation, sensitivity=sensitivity, only=own, ceiling=0.5)


def _card(account: Sequence[str], used: Sequence[Case], warnings: Sequence[str]) -> dict[str, Any]:
    used = list({case.path: case for case in used}.values())
    return {
        "summary": "A developer's own model, converted, behind the built-in retina and gradability gate.",
        "method": " ".join(account),
        "limits": [
            "What the converted model was trained on, and on what terms, is not known. If it learned from "
            "the photographs that it was converted with, its thresholds and these figures flatter it.",
            *warnings,
        ],
        "data": data_entries(used),
        "calibrated_on": sorted({fingerprint(case.path) for case in used}),
    }


def _beside(manifest: Manifest) -> str:
    kept = [finding.name for finding in manifest.findings if NETWORK not in finding.networks]
    if not kept:
        return "The built-in findings are dropped: an eye with any other disease may be cleared."
    return f"These built-in findings are kept beside it, and refer as before: {', '.join(kept)}."

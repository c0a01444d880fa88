"""Whether a developer's own Keras 3 model keeps its AUC through `convert`, on both backends.

It builds `keras.applications.MobileNetV2` with timm's ImageNet weights, and trains it as a tutorial would:
whole pictures through `tf.image.resize`, and a softmax head on the frozen trunk. DATA's training part teaches
it, the validation part converts it, and the test part, which chose nothing, measures it.
"""

import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from fundus_converters.framework import tf
from fundus_edge.converting import convert
from fundus_runtime.data import Case, read_cases
from fundus_runtime.data.splits import split_cases
from fundus_runtime.evaluation.metrics import auc, estimate_auc
from fundus_runtime.evaluation.predictions import predict
from fundus_runtime.photograph import open_photograph
from fundus_runtime.reporting import Table, interval, show
from fundus_runtime.screener import Screener

import keras  # isort: skip  (after `framework`, which quietens TensorFlow)

_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def imagenet_trunk(size: int) -> keras.Model:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    stored = load_file(hf_hub_download("timm/mobilenetv2_100.ra_in1k", "model.safetensors", token=False))
    blocks = sorted({".".join(key.split(".")[:3]) for key in stored if key.startswith("blocks.")})
    units = [("conv_stem", "bn1")]
    for block in blocks:
        names = ("conv_pw", "conv_dw", "conv_pwl") if block != blocks[0] else ("conv_dw", "conv_pw")
        units += [(f"{block}.{name}", f"{block}.bn{number}") for number, name in enumerate(names, 1)]
    trunk = keras.applications.MobileNetV2((size, size, 3), include_top=False, weights=None)
    layers = [layer for layer in trunk.layers if layer.weights]
    for (unit, norm), convolution, batch_norm in zip(
        [*units, ("conv_head", "bn2")], layers[::2], layers[1::2], strict=True
    ):
        order = (2, 3, 0, 1) if unit.endswith("dw") else (2, 3, 1, 0)
        convolution.set_weights([stored[f"{unit}.weight"].transpose(order)])
        batch_norm.set_weights(
            [stored[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")]
        )
        batch_norm.epsilon = 1e-5
    return trunk


def outputs(model: keras.Model, cases: list[Case], size: int) -> np.ndarray:
    call = tf.function(model, autograph=False)
    pictures = (tf.image.resize(open_photograph(case.path).decode(), (size, size)) for case in cases)
    return np.concatenate([call(pixels[None] / 255) for pixels in pictures])


def trained(train: list[Case], classes: list[str], size: int) -> keras.Model:
    keras.utils.set_random_seed(0)
    scaling = keras.layers.Normalization(mean=_MEAN, variance=_DEVIATION**2)
    body = [
        keras.Input((size, size, 3)),
        scaling,
        imagenet_trunk(size),
        keras.layers.GlobalAveragePooling2D(),
    ]
    head = keras.Sequential([keras.layers.Dropout(0.2), keras.layers.Dense(len(classes), "softmax")])
    head.compile("adam", "sparse_categorical_crossentropy")
    targets = np.array([classes.index(class_of(case, classes)) for case in train])
    head.fit(outputs(keras.Sequential(body), train, size), targets, epochs=20, verbose=0)
    return keras.Sequential([*body, head])


def class_of(case: Case, classes: list[str]) -> str | None:
    """None unless it is exactly one of them."""
    found = ["normal"] if case.normal else [name for name in classes if case.labels.get(name)]
    return found[0] if len(found) == 1 else None


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True))
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--labels", default="normal,cataract,glaucoma,amd,myopia", show_default=True)
@click.option("--size", default=224, show_default=True)
@click.option("--each", default=150, show_default=True, help="The most photographs of a class in a part.")
@click.option("--methods", default="qat", show_default=True)
def main(data: str, folder: Path, labels: str, size: int, each: int, methods: str) -> None:
    classes, file = labels.split(","), folder / "model.keras"
    train, validation, test = (
        [case for name in classes for case in [one for one in part if class_of(one, classes) == name][:each]]
        for part in split_cases(read_cases(data)).values()
    )
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        trained(train, classes, size).save(file)
    own = outputs(keras.models.load_model(file), test, size)
    given = [
        *(replace(case, split="train") for case in train),
        *(replace(case, split="validation") for case in validation),
    ]
    rows = []
    for method in methods.split(","):
        started = time.process_time()
        done = convert(
            file,
            given,
            folder / f"{method}.fundus",
            labels=classes,
            scale="0..1",
            method=method,
            only=True,
            overwrite=True,
        )
        click.echo(f"{done}\n{time.process_time() - started:.0f} processor seconds\n")
        tables = [predict(Screener(done.bundle, backend), test) for backend in ("litert", "onnx")]
        for name in classes[1:]:
            truth, found = tables[0].labels(name), [table.probabilities(name) for table in tables]
            read = np.isfinite([truth, *found]).all(axis=0)
            keras_auc = estimate_auc(truth[read] == 1, own[read, classes.index(name)], tables[0].groups[read])
            kept = [auc(truth[read] == 1, column[read]) for column in found]
            cells = [f"{value:.3f} ({value / keras_auc.value:.1%})" for value in kept]
            rows.append(
                [
                    method,
                    name,
                    f"{truth[read].sum():.0f} of {read.sum()}",
                    interval(keras_auc.to_dict()),
                    *cells,
                ]
            )
    click.echo(
        show([Table("AUC on the test part", ["Method", "Finding", "n", "Keras", "LiteRT", "ONNX"], rows)])
    )


if __name__ == "__main__":
    main()

"""Members that are networks of the one builder: classifiers, Siamese networks and U-Nets."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from typing import Any

import cv2
import numpy as np
from scipy.special import expit, softmax

from fundus_runtime.data.case import Case
from fundus_runtime.errors import DataError
from fundus_training.example import Example, Random, mask_targets
from fundus_training.fitting import chunks, traced
from fundus_training.framework import keras, tf
from fundus_training.loop import optimise, strategy
from fundus_training.losses import Loss, contrastive
from fundus_training.models import pretrained_weights
from fundus_training.models.backbones import BACKBONES
from fundus_training.models.model import build_model, split_frozen
from fundus_training.predicting import overlaps_of
from fundus_training.recipes.teachers.member import Member
from fundus_training.recipes.teachers.trial import MASK_CELLS, Outputs, Trial
from fundus_training.recipes.teachers.views import Arrays, Views, view_of
from fundus_training.samplers import SAMPLERS
from fundus_training.spec import Head, ModelSpec

_FEWEST_STEPS = 60  # at the whole budget, however few the photographs
_EMBEDDING, _SHARPNESS = 16, 4.0  # a Siamese network's numbers, and its logits for a squared distance of 1


class Network:
    """A member's model, in two parts, so that what its frozen stages make of a view can be cached."""

    def __init__(self, member: Member, outputs: int, seed: int) -> None:
        backbone, kind = BACKBONES[member.backbone], "mask" if member.head == "unet" else "score"
        heads = tuple(Head(str(number), kind) for number in range(outputs))  # type: ignore[arg-type]
        pooling = "flat" if member.head == "flat" else "mean"
        top: dict[str, Any] = {"pooling": pooling, "hidden": member.hidden}
        top = {"decoder": member.hidden or ModelSpec.decoder} if kind == "mask" else top
        spec = ModelSpec(member.name, heads, member.size, backbone=member.backbone, **top)
        frozen = max(0, backbone.stages - member.tuned) if backbone.imagenet else 0
        with strategy().scope():
            weights = pretrained_weights(spec, "imagenet")
            self.model = build_model(spec, weights, frozen=frozen, dropout=member.dropout, mask_gain=10)
        if member.head in ("dense", "flat"):  # so that early stopping never keeps a lucky random head
            (last := self.model.get_layer("score")).set_weights([0 * a for a in last.get_weights()])
        wanted = ["scores", "features"] if member.head == "dense" else [f"{kind}s"]
        self._front, self._back = split_frozen(self.model, wanted)
        self._encode, self._decode = traced(self._encoded), traced(lambda *levels: self._back(list(levels)))
        self._member, self._first = member, self._back.get_weights()
        self._title = f"{member.backbone} ({frozen} stages, {top.get('pooling', 'levels')})"

    def views(self, trial: Trial) -> Views:
        return Views(trial, self._member, self._title, lambda pixels: [*map(np.array, self._encode(pixels))])

    def fit(
        self, trial: Trial, count: int, example: Callable[[Random], Arrays], loss: Any, validate: Any
    ) -> dict[str, int]:
        """An example is its target, then its encoding or, without `views`, its pixels. Returns the facts."""
        member, checkpoint = self._member, trial.work / f"{self._member.name}.state"
        steps = math.ceil(trial.budget * max(_FEWEST_STEPS, member.epochs * count / member.batch_size))
        checks = math.ceil(member.epochs) if member.decay == "plateau" else 4
        schedule = member.schedule(max(10, steps), checks)

        def batch(random: Random, count: int) -> tuple[np.ndarray, ...]:
            columns = zip(*(example(random) for _ in range(count)), strict=True)
            return tuple(np.array(column, np.float32) for column in columns)

        def objective(done: Any, targets: Any, *inputs: Any) -> Any:
            encoded = list(inputs) if member.views else self._encoded(inputs[0])
            return loss(targets, self._back(encoded, training=True), done)

        keras.utils.set_random_seed(trial.seed)
        self._back.set_weights(self._first)
        if member.head == "unet":
            with _statistics_afresh(self._back):
                objective(0.0, *batch(np.random.default_rng(trial.seed), member.batch_size))
        loop = partial(optimise, title=f"Training {member.name}", seed=trial.seed, callback=trial.callback)
        validate = validate if member.stop_early else None
        loop(self._back, objective, batch, schedule, checkpoint=checkpoint, validate=validate)
        checkpoint.unlink(missing_ok=True)
        sizes = (a.size for name, a in self.model.named_weights().items() if not name.endswith(_STATISTICS))
        return {"steps": schedule.steps, "parameters": sum(sizes)}

    def infer(self, views: Views, cases: Sequence[Case]) -> dict[str, np.ndarray]:
        columns = (zip(*map(views.load, some), strict=True) for some in chunks(cases, 16))
        outputs = [self._decode(*map(np.stack, batch)) for batch in columns]
        return {name: np.concatenate([batch[name] for batch in outputs]) for name in outputs[0]}

    def grad_cam(self, rows: Sequence[int], examples: Sequence[Example]) -> np.ndarray:
        """Selvaraju et al. 2017, for the odds of any output but normal: one map an example, from 0 to 1."""
        top = keras.Model(self.model.get_layer("pool").input, self.model.output["scores"])
        pixels = np.array([view_of(example, self._member).pixels for example in examples], np.float32)
        last = keras.Model(self.model.input, self.model.get_layer("pool").input)(pixels)
        with tf.GradientTape() as tape:
            tape.watch(last)
            odds = tf.reduce_logsumexp(top(last), 1)
        weights = tf.reduce_mean(tape.gradient(odds, last), (1, 2), keepdims=True)
        maps = np.maximum(tf.reduce_sum(weights * last, -1).numpy(), 0)
        return maps / np.maximum(maps.max(axis=(1, 2), keepdims=True), 1e-12)

    def _encoded(self, pixels: Any) -> list[Any]:
        return list(tf.nest.flatten(self._front(tf.cast(pixels, tf.float32))))


@contextmanager
def _statistics_afresh(model: Any) -> Iterator[None]:
    """Batch norms take the next batch's statistics: a short run does not forget a first variance of 1."""
    momenta = {layer: layer.momentum for layer in model.layers if hasattr(layer, "momentum")}
    for layer in momenta:
        layer.momentum = 0.0
    yield
    for layer, momentum in momenta.items():
        layer.momentum = momentum


_STATISTICS = ("/mean", "/variance")  # of batch norms, which papers do not count as parameters
network_for = lru_cache(maxsize=1)(Network)


def train_classifier(member: Member, trial: Trial) -> Outputs:
    task, siamese, (rows, classes) = trial.task, member.head == "siamese", trial.labelled("train")
    network = network_for(member, _EMBEDDING if siamese else len(task.labels), trial.seed)
    cases, views = [trial.train[row] for row in rows], network.views(trial)
    views.fill(cases, member.views)
    views.fill(trial.cases, 1)
    sampler = SAMPLERS[member.sampler](cases, trial.cache, trial.seed)
    of_classes = Loss(member.loss, gamma=member.gamma, sigma=member.sigma, switch=member.switch).of_classes

    def example(random: Random) -> Arrays:
        blend = sampler(random)
        parts = [[share * array for array in views.draw(random, case)[1]] for case, share in blend]
        return [task.targets([blend[0][0]])[0], *(np.sum(some, axis=0) for some in zip(*parts, strict=True))]

    def loss(targets: Any, outputs: dict[str, Any], done: Any) -> Any:
        scores = outputs["scores"]
        return contrastive(targets, scores) if siamese else of_classes(targets, scores, done)

    def predict(asked: Sequence[Case]) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities and features. A Siamese network's go by the distance to each class's mean."""
        outputs = network.infer(views, asked)
        logits = np.pad(scores := outputs["scores"], ((0, 0), (1, 0)))
        if siamese:
            known = network.infer(views, cases)["scores"]
            logits = np.full((len(asked), len(task.outputs)), -np.inf)
            for label in np.unique(classes):
                logits[:, label] = -_SHARPNESS * ((scores - known[classes == label].mean(0)) ** 2).sum(1)
        return softmax(logits, axis=1), outputs.get("features", scores).reshape(len(asked), -1)

    validate = (lambda: -trial.validation_score(predict(trial.validation)[0])) if trial.validation else None
    facts = network.fit(trial, len(cases), example, loss, validate)
    if not siamese:
        trial.draw_maps(member.name, network.grad_cam, member.crop)
    return Outputs(*predict(trial.cases), facts=facts)


def train_segmenter(member: Member, trial: Trial) -> Outputs:
    """It learns only where something is drawn: on blank masks, Dice loss teaches it to outline nothing."""
    names, network = trial.masks, network_for(member, len(trial.masks), trial.seed)
    cases = [case for case in trial.train if any(map(np.any, trial.cache.load(case).masks.values()))]
    if not cases:
        raise DataError(f"Every training mask is blank, so {member.name} has nothing to learn from.")
    checked = [case for case in trial.validation if any(map(case.masks.get, names))]
    (views := network.views(trial)).fill(cases, member.views)
    views.fill([case for case in trial.cases if not case.normal or any(case.masks.values())], 1)
    target = cache(lambda index, view: mask_targets(views.example(cases[index], view), names).astype("f2"))

    def example(random: Random) -> Arrays:
        view, inputs = views.draw(random, cases[index := int(random.integers(len(cases)))])
        return [mask_targets(view, names) if isinstance(view, Example) else target(index, view), *inputs]

    def loss(targets: Any, outputs: dict[str, Any], done: Any) -> Any:
        return tf.reduce_mean(Loss(masks=member.loss).of_masks(targets, outputs["masks"]), 1)

    def logits(case: Case) -> dict[str, np.ndarray]:
        if case.normal and not any(case.masks.values()):
            return dict.fromkeys(names, np.full((MASK_CELLS, MASK_CELLS), -99.0))
        planes = cv2.split(network.infer(views, [case])["masks"][0])
        return {name: cv2.resize(plane, (MASK_CELLS,) * 2) for name, plane in zip(names, planes, strict=True)}

    def validate() -> float:
        return -sum(sum(overlaps_of(case, logits(case), trial.cache).values()) for case in checked)

    facts = network.fit(trial, len(cases), example, loss, validate if checked else None)
    masks = np.array([(255 * expit([*logits(case).values()])).round().astype("u1") for case in trial.cases])
    trial.draw_maps(member.name, lambda rows, examples: masks[rows].max(axis=1) / 255)
    return Outputs(masks=dict(zip(names, masks.swapaxes(0, 1), strict=True)), facts=facts)

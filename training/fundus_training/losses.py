"""Losses. They take targets and logits. A target below zero is unknown, and adds nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from fundus_training.example import RIGHT_EYE
from fundus_training.framework import tf
from fundus_training.spec import ModelSpec

_SMOOTHING = 0.01  # clinic labels are sometimes wrong
_MAP_LIMIT = 8.0  # maps within this many logits keep int8 steps fine
_SOFTNESS = 0.4  # logits
_MARKED_AREA, _MARKED_LOGIT = 1.0, 2.5  # in cells of a mask; what a map should reach there

ScoreLoss = Callable[[Any, Any], Any]  # from targets and logits, a value for each example and label


@dataclass(frozen=True)
class Loss:
    """A choice of losses. `done` is the share of the steps that are behind."""

    scores: str | ScoreLoss = "cross-entropy"
    masks: str = "dice-entropy"
    gamma: float = 2.0
    sigma: float = 0.7
    switch: float = 0.5

    def of_classes(self, targets: Any, logits: Any, done: Any = 0.0) -> Any:
        """The last axis holds classes that exclude each other. The first, normal, has no logit but 0."""
        logits = tf.concat([tf.zeros_like(logits[..., :1]), logits], -1)
        return CLASS_LOSSES[str(self.scores)](targets, logits, self, done)

    def of_scores(self, targets: Any, logits: Any, done: Any = 0.0) -> Any:
        """For each example and label. A label is two classes."""
        if callable(self.scores):
            values = self.scores(tf.maximum(targets, 0), logits)
            if values.shape.rank != 2:
                raise ValueError(f"A loss must give a value for each example and label, not {values.shape}.")
        else:
            smooth = targets * (1 - _SMOOTHING) + _SMOOTHING / 2
            values = self.of_classes(tf.stack([1 - smooth, smooth], -1), logits[..., None], done)
        return tf.where(targets >= 0, values, 0.0)

    def of_masks(self, targets: Any, logits: Any) -> Any:
        """For each example and mask."""
        return tf.where(targets[:, 0, 0] >= 0, MASK_LOSSES[self.masks](tf.maximum(targets, 0), logits), 0.0)

    def of_model(self, spec: ModelSpec, outputs: dict[str, Any], scores: Any, masks: Any, done: Any) -> Any:
        """One value an example: every head's loss, by its weight."""
        heads = {kind: [head for head in spec.heads if head.kind == kind] for kind in ("score", "mask")}
        weights = {kind: [head.weight for head in some] for kind, some in heads.items()}
        maps = outputs["maps"]
        logits = _with_shared_slope(outputs["scores"], maps)
        loss = tf.reduce_sum(self.of_scores(scores, logits, done) * weights["score"], 1)
        loss += 0.05 * tf.reduce_mean(tf.nn.relu(tf.abs(maps) - _MAP_LIMIT) ** 2, (1, 2, 3))
        if spec.masks:
            loss += tf.reduce_sum(self.of_masks(masks, outputs["masks"]) * weights["mask"], 1)
        for channel, head in enumerate(heads["score"]):
            if head.marks:
                lesions = tf.reduce_max([masks[..., spec.masks.index(name)] for name in head.marks], 0)
                loss += 0.5 * head.weight * mark_loss(lesions, maps[..., channel])
        return loss


def cross_entropy(targets: Any, logits: Any, loss: Loss, done: Any) -> Any:
    return -tf.reduce_sum(targets * tf.nn.log_softmax(logits), -1)


def focal(targets: Any, logits: Any, loss: Loss, done: Any) -> Any:
    doubt = tf.maximum(1 - tf.nn.softmax(logits), 1e-7)
    return cross_entropy(targets * doubt**loss.gamma, logits, loss, done)


def correntropy(targets: Any, logits: Any, loss: Loss, done: Any) -> Any:
    """Bounded, so a wrong label cannot pull harder than a doubtful one."""
    return tf.reduce_sum(1 - tf.exp(-(((targets - tf.nn.softmax(logits)) / loss.sigma) ** 2)), -1)


def focal_correntropy(targets: Any, logits: Any, loss: Loss, done: Any) -> Any:
    return tf.where(done < loss.switch, *(one(targets, logits, loss, done) for one in (focal, correntropy)))


def overlap(targets: Any, logits: Any, *, jaccard: bool) -> Any:
    """One less the soft Dice or Jaccard index."""
    predicted = tf.sigmoid(logits)
    shared, total = tf.reduce_sum(targets * predicted, (1, 2)), tf.reduce_sum(targets + predicted, (1, 2))
    return 1 - ((shared + 1) / (total - shared + 1) if jaccard else (2 * shared + 1) / (total + 1))


def dice_entropy(targets: Any, logits: Any) -> Any:
    """Dice loss plus cross-entropy, which alone misses small lesions."""
    predicted, area = tf.sigmoid(logits), tf.reduce_sum(targets, (1, 2))
    shared = tf.reduce_sum(targets * predicted, (1, 2))
    dice = 1 - 2 * shared / (tf.reduce_sum(targets**2 + predicted**2, (1, 2)) + 1e-3)
    entropy = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(targets, logits), (1, 2))
    # Dice has no slope where a lesion is confidently missed. This term does, however small the lesion.
    missed = tf.reduce_sum(targets**2 * tf.nn.softplus(-logits), (1, 2)) / tf.maximum(area, 1)
    return tf.where(area > 0.5, dice + 0.25 * missed, 0.0) + 4 * entropy


CLASS_LOSSES: dict[str, Callable[[Any, Any, Loss, Any], Any]] = {
    "cross-entropy": cross_entropy,
    "focal": focal,
    "correntropy": correntropy,
    "focal-correntropy": focal_correntropy,
}
MASK_LOSSES: dict[str, Callable[[Any, Any], Any]] = {
    "dice": partial(overlap, jaccard=False),
    "jaccard": partial(overlap, jaccard=True),
    "dice-entropy": dice_entropy,
}


def contrastive(targets: Any, embeddings: Any) -> Any:
    """Over every pair in the batch: one class is drawn together, and two are pushed a unit apart."""
    same = tf.matmul(targets, targets, transpose_b=True)
    squares = tf.reduce_sum((embeddings[:, None] - embeddings[None]) ** 2, -1)
    return tf.reduce_mean(same * squares + (1 - same) * tf.nn.relu(1 - tf.sqrt(squares + 1e-7)) ** 2, 1)


def mark_loss(lesions: Any, logits: Any) -> Any:
    """How far a score's map is from high wherever `lesions` has any, for each example.

    A label alone says only that some cell should be high, which teaches small lesions very slowly.
    """
    side = lesions.shape[1] // logits.shape[1]
    area = tf.nn.avg_pool2d(tf.maximum(lesions, 0)[..., None], side, side, "VALID") * side**2
    marked = tf.minimum(area / (_MARKED_AREA + 0.3 * tf.reduce_max(area, (1, 2), keepdims=True)), 1) ** 2
    # A cell's view is centred on its first corner, so a lesion lies between it and its next neighbours.
    nearest = tf.nn.max_pool2d(logits[..., None], 2, 1, "SAME")
    short = tf.reduce_sum(marked * tf.nn.softplus(_MARKED_LOGIT - nearest), (1, 2, 3))
    return short / tf.maximum(tf.reduce_sum(marked, (1, 2, 3)), 1)


def consistency_loss(spec: ModelSpec, outputs: dict[str, Any], copies: int) -> Any:
    """How far the batch's last examples score from its first, of which they are mirrored copies."""
    scores, again = tf.stop_gradient(outputs["scores"][:copies]), outputs["scores"][-copies:]
    apart = 0.02 * (scores - again) ** 2 + 3 * (tf.sigmoid(scores) - tf.sigmoid(again)) ** 2
    return tf.reduce_sum(apart * [float(name != RIGHT_EYE) for name in spec.scores]) / max(copies, 4)


def _with_shared_slope(scores: Any, maps: Any) -> Any:
    """The same scores, but a peak's gradient also reaches the cells that come near it."""
    extra = _SOFTNESS * tf.reduce_logsumexp(maps / _SOFTNESS, (1, 2)) + tf.reduce_mean(maps, (1, 2))
    return extra + tf.stop_gradient(scores - extra)

"""Losses. A target below zero is unknown, and adds nothing."""

from typing import Any

from fundus_training.design import Design
from fundus_training.example import RIGHT_EYE
from fundus_training.framework import tf

_SMOOTHING = 0.01  # clinic labels are sometimes wrong
_MAP_LIMIT = 8.0  # maps within this many logits keep int8 steps fine
_SOFTNESS = 0.4  # logits
_MARKED_AREA, _MARKED_LOGIT = 1.0, 2.5  # in cells of a mask; what a map should reach there


def score_loss(targets: Any, logits: Any) -> Any:
    """Cross-entropy for each example and score."""
    smooth = targets * (1 - _SMOOTHING) + _SMOOTHING / 2
    return tf.where(targets >= 0, tf.nn.sigmoid_cross_entropy_with_logits(smooth, logits), 0.0)


def mask_loss(targets: Any, logits: Any) -> Any:
    """Dice loss plus cross-entropy, for each example and mask. Cross-entropy alone misses small lesions."""
    known = targets[:, 0, 0] >= 0
    targets, predicted = tf.maximum(targets, 0), tf.sigmoid(logits)
    area = tf.reduce_sum(targets, (1, 2))
    overlap = tf.reduce_sum(targets * predicted, (1, 2))
    dice = 1 - 2 * overlap / (tf.reduce_sum(targets**2 + predicted**2, (1, 2)) + 1e-3)
    entropy = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(targets, logits), (1, 2))
    # Dice has no slope where a lesion is confidently missed. This term does, however small the lesion.
    missed = tf.reduce_sum(targets**2 * tf.nn.softplus(-logits), (1, 2)) / tf.maximum(area, 1)
    return tf.where(known, tf.where(area > 0.5, dice + 0.25 * missed, 0.0) + 4 * entropy, 0.0)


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


def twin_loss(design: Design, outputs: dict[str, Any], twins: int) -> Any:
    """How far the batch's last examples score from its first, of which they are mirrored copies."""
    scores, twin_scores = tf.stop_gradient(outputs["scores"][:twins]), outputs["scores"][-twins:]
    apart = 0.02 * (scores - twin_scores) ** 2 + 3 * (tf.sigmoid(scores) - tf.sigmoid(twin_scores)) ** 2
    return tf.reduce_sum(apart * [float(name != RIGHT_EYE) for name in design.scores]) / max(twins, 4)


def _with_shared_slope(scores: Any, maps: Any) -> Any:
    """The same scores, but a peak's gradient also reaches the cells that come near it."""
    extra = _SOFTNESS * tf.reduce_logsumexp(maps / _SOFTNESS, (1, 2)) + tf.reduce_mean(maps, (1, 2))
    return extra + tf.stop_gradient(scores - extra)


def supervised_loss(design: Design, outputs: dict[str, Any], scores: Any, masks: Any) -> Any:
    """One value an example: every head's loss, by its weight."""
    heads = {kind: [head for head in design.heads if head.kind == kind] for kind in ("score", "mask")}
    weights = {kind: [head.weight for head in some] for kind, some in heads.items()}
    maps = outputs["maps"]
    loss = tf.reduce_sum(
        score_loss(scores, _with_shared_slope(outputs["scores"], maps)) * weights["score"], 1
    )
    loss += 0.05 * tf.reduce_mean(tf.nn.relu(tf.abs(maps) - _MAP_LIMIT) ** 2, (1, 2, 3))
    if design.masks:
        loss += tf.reduce_sum(mask_loss(masks, outputs["masks"]) * weights["mask"], 1)
    for channel, head in enumerate(heads["score"]):
        if head.marks:
            lesions = tf.reduce_max([masks[..., design.masks.index(name)] for name in head.marks], 0)
            loss += 0.5 * head.weight * mark_loss(lesions, maps[..., channel])
    return loss

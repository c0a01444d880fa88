"""A recipe's losses. Each takes targets and probabilities, and gives one value an example."""

from collections.abc import Callable
from typing import Any

from fundus_training.framework import tf
from fundus_training.methods.member import Member

_TINY = 1e-7


def focal(targets: Any, probabilities: Any, gamma: float) -> Any:
    """With a gamma of 0 it is cross-entropy."""
    sure = tf.clip_by_value(probabilities, _TINY, 1 - _TINY)
    return -tf.reduce_sum(targets * (1 - sure) ** gamma * tf.math.log(sure), -1)


def correntropy(targets: Any, probabilities: Any, sigma: float) -> Any:
    """Bounded, so a wrong label cannot pull harder than a doubtful one."""
    return tf.reduce_sum(1 - tf.exp(-(((targets - probabilities) / sigma) ** 2)), -1)


def overlap(targets: Any, probabilities: Any, *, jaccard: bool) -> Any:
    """One less the soft Dice or Jaccard index, averaged over the masks that are known."""
    known, targets = tf.cast(targets[:, 0, 0] >= 0, tf.float32), tf.maximum(targets, 0)
    shared, total = (tf.reduce_sum(one, (1, 2)) for one in (targets * probabilities, targets + probabilities))
    index = (shared + 1) / (total - shared + 1) if jaccard else (2 * shared + 1) / (total + 1)
    return tf.reduce_sum(known * (1 - index), -1) / tf.maximum(tf.reduce_sum(known, -1), 1)


def contrastive(targets: Any, embeddings: Any) -> Any:
    """Over every pair in the batch: one class is drawn together, and two are pushed a unit apart."""
    same = tf.matmul(targets, targets, transpose_b=True)
    squares = tf.reduce_sum((embeddings[:, None] - embeddings[None]) ** 2, -1)
    return tf.reduce_mean(same * squares + (1 - same) * tf.nn.relu(1 - tf.sqrt(squares + _TINY)) ** 2, 1)


# The last argument is the share of the steps that are done.
Loss = Callable[[Any, Any, Member, Any], Any]
CLASS_LOSSES: dict[str, Loss] = {
    "cross-entropy": lambda y, p, member, done: focal(y, p, 0.0),
    "focal": lambda y, p, member, done: focal(y, p, member.gamma),
    "correntropy": lambda y, p, member, done: correntropy(y, p, member.sigma),
    "focal-correntropy": lambda y, p, member, done: tf.where(
        done < member.switch, focal(y, p, member.gamma), correntropy(y, p, member.sigma)
    ),
}
MASK_LOSSES: dict[str, Loss] = {
    "dice": lambda y, p, member, done: overlap(y, p, jaccard=False),
    "jaccard": lambda y, p, member, done: overlap(y, p, jaccard=True),
}
PAIR_LOSSES: dict[str, Loss] = {"contrastive": lambda y, embeddings, member, done: contrastive(y, embeddings)}
LOSSES = CLASS_LOSSES | MASK_LOSSES | PAIR_LOSSES

"""Expected gradient length: how far an example's label, once known, is likely to move a model."""

import numpy as np


def expected_gradient_length(probabilities: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """Σⱼ p(j|x) ‖∇J(x, j)‖, where J is the cross-entropy of a softmax.

    `probabilities` is ... × classes. `gram`, ... × classes × classes, holds the dot products of the logits'
    gradients. Under label j the loss's slope in the logits is e = p - onehot(j), so ‖∇J‖² = eᵀ gram e.
    """
    errors = probabilities[..., None, :] - np.eye(probabilities.shape[-1], dtype=probabilities.dtype)
    squared = ((errors @ gram) * errors).sum(axis=-1)
    return (probabilities * np.sqrt(np.maximum(squared, 0))).sum(axis=-1)

"""The "patches" head: a small CNN finds lesions in patches, and their scores give the photograph's class."""

from fundus_training.methods.heads.patches.choice import PICKERS
from fundus_training.methods.heads.patches.head import train_patches

__all__ = ["PICKERS", "train_patches"]

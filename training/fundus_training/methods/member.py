"""One model of a recipe, described. docs/recipes.md explains each key."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Member:
    name: str
    preprocess: tuple[str, ...] = ()
    size: int = 224
    crop: float = 1.0  # the share of the frame's side that is kept: anywhere in training, else the middle
    augment: tuple[str, ...] = ()
    views: int = 0  # of each training photograph, made once and cached. 0: a new one every time.

    backbone: str = "mobilenetv2"
    tuned: int = 0  # how many of the backbone's last stages learn

    head: str = "dense"
    hidden: tuple[int, ...] = ()
    dropout: float = 0.0

    loss: str = "cross-entropy"
    gamma: float = 2.0
    sigma: float = 0.7
    switch: float = 0.5  # the share of the steps after which focal loss gives way to correntropy
    sampler: str = "balanced"
    flipped: float = 0.0  # the share of training labels made wrong on purpose

    optimiser: str = "adam"
    rate: float = 1e-3
    decay: str = "cosine"
    batch: int = 16
    epochs: float = 10
    stop_early: bool = True  # keep the weights that did best on the validation part

    picker: str = "gradient-length"  # how the "patches" head chooses what to learn from
    curve: int = 0  # points of its learning curve against random choice

    cross_validate: bool = True
    deploy: bool = True  # False: measured for comparison, and left out of the fusion
    contest: str = ""  # of the members that share one, only the best on the validation part goes on

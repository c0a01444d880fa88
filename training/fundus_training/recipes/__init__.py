"""A recipe says which networks to train, on what examples, and how to set their thresholds."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from fundus_runtime.bundle import Bundle
from fundus_runtime.data.case import Case
from fundus_runtime.evaluation.observe import Observation
from fundus_runtime.manifest import Manifest
from fundus_training.design import Design
from fundus_training.example import Draw
from fundus_training.run import Plan, Run, Settings
from fundus_training.weights import Weights

_MODULES = {"default": "default", "builtin": "builtin.recipe"}


class Recipe(Protocol):
    """A module with these functions. `cases` are those to learn from; `work` holds checkpoints."""

    def plan(self, settings: Settings, cases: Sequence[Case]) -> Plan: ...

    def draw(self, run: Run, design: Design, cases: Sequence[Case], work: Path) -> Draw: ...

    def train(
        self, run: Run, design: Design, cases: Sequence[Case], validation: Sequence[Case], work: Path
    ) -> Weights: ...

    def settle(self, run: Run, bundle: Bundle, observations: Sequence[Observation]) -> Manifest:
        """Calibrate, and set thresholds, from the exported networks' scores on the validation part."""


def recipe_named(name: str) -> Recipe:
    """Any name but a module's is a recipe file's, whose network is its student."""
    return cast(Recipe, import_module(f"{__name__}.{_MODULES.get(name, 'distilled')}"))

"""The built-in model's schedule. Each round goes on from the weights of the one before."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from fundus_training.augment.resave import saved_copy
from fundus_training.fitting import Phase
from fundus_training.loop import Schedule


@dataclass(frozen=True)
class Round:
    phase: Phase
    shares: Mapping[str, float]  # of each kind of example: see `field_draws`
    left_out: tuple[str, ...] = ()  # eyes with these labels are not shown


# The channels inside each block of the pruned trunk. They are multiples of 16, for onnxruntime's kernels.
_STAGE_WIDTHS = (
    (16,),
    (64, 96),
    (96, 128, 144),
    (144, 256, 256, 256),
    (256, 384, 384),
    (384, 480, 480),
    (480,),
)
WIDTHS = {
    f"blocks.{stage}.{block}": width
    for stage, widths in enumerate(_STAGE_WIDTHS)
    for block, width in enumerate(widths)
} | {"conv_head": 640}

# The first rounds never see these, so their weights show how the model does on a disease that is new to it.
UNSEEN_DIAGNOSES = tuple(
    f"jsiec:{name}"
    for name in (
        "macular_hole",
        "optic_atrophy",
        "preretinal_haemorrhage",
        "artery_occlusion",
        "disc_swelling",
    )
)

SHARES = {
    "odir": 31,
    "eyepacs": 9,
    "aptos": 10,
    "mexico": 5.5,
    "idrid": 4,
    "otfid": 4.5,
    "jsiec": 5.5,
    "jsiec_healthy": 0.8,
    "outlined": 1,
    "unfit": 4.5,
    "scarred": 3.5,
    "sprinkled": 7,
    "hazy": 1,
    "tiny": 2,
    "spoiled": 4.5,
    "narrowed": 1.5,
    "wiped": 1,
    "not_retinas": 3.7,
}
# The first round missed the rarest diseases, and took a hand-held lens's lint for exudates.
LATER_SHARES = SHARES | {"aptos": 7, "scarce": 6, "cataracts": 1, "behind_lens": 3}
_ALL_DIAGNOSES = LATER_SHARES | {"jsiec": 8, "jsiec_healthy": 1.2}


def _phase(steps: int, rate: float, last_rate: float, frozen: int = 3, copies: int = 1) -> Phase:
    schedule = Schedule(steps, rate, last_rate, weight_decay=0.05, averaged=0.15)
    return Phase(schedule, frozen=frozen, mask_gain=4, copies=copies)


FIELD_ROUNDS = (
    Round(_phase(1200, 9e-4, 6e-4, frozen=0), SHARES, UNSEEN_DIAGNOSES),
    Round(_phase(2400, 7e-4, 5e-4), LATER_SHARES, UNSEEN_DIAGNOSES),
    Round(_phase(3000, 6e-4, 1e-5, copies=2), _ALL_DIAGNOSES),
    # A palette's bands still passed for lesions.
    Round(replace(_phase(450, 1.2e-4, 1e-5, copies=5), copy=saved_copy), _ALL_DIAGNOSES),
)
DISC_PHASES = (
    Phase(Schedule(4000, 7e-4, 5e-5, weight_decay=0.05, averaged=0.2), frozen=1, mask_gain=5, copies=1),
)

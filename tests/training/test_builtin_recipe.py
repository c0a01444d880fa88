import numpy as np
import pytest

from fundus_runtime.data import read_cases
from fundus_runtime.data.splits import split_cases
from fundus_runtime.errors import DataError, RunError
from fundus_training.augment.not_retinas import find_pictures
from fundus_training.cache import Cache
from fundus_training.example import to_batch
from fundus_training.recipes.builtin import recipe
from fundus_training.recipes.builtin.disc_draws import disc_draw
from fundus_training.recipes.builtin.field_draws import field_draw
from fundus_training.recipes.builtin.library import Library
from fundus_training.recipes.builtin.rounds import SHARES
from fundus_training.recipes.builtin.sets import key, read_sets
from fundus_training.recipes.builtin.survey import SURVEYED, Sighting
from fundus_training.run import Data, Settings

# Only sets that the tests' data lacks have these.
NEVER_POSITIVE = {"retinal_detachment", "artery_occlusion", "disc_swelling"}


def test_it_names_the_data_sets_that_it_lacks(tmp_path):
    with pytest.raises(DataError, match="Check acrima, aptos"):
        read_sets(["odir"], tmp_path)


def test_it_starts_from_no_other_weights(tmp_path):
    (tmp_path / "field.npz").write_bytes(b"other")
    with pytest.raises(RunError, match=r"version 0\.1\.0"):
        recipe.read_cases(Data({}), Settings(options={"start": str(tmp_path)}), tmp_path)


def test_every_head_is_shown_both_answers(shared_data, tmp_path):
    cases = split_cases(
        read_cases([shared_data / name for name in ("otfid", "odir", "idrid", "drishti_crops")])
    )["train"]
    cases = [case for number, case in enumerate(cases) if number % (12 if case.source == "odir" else 3) == 0]
    cache = Cache(tmp_path, 192)
    assert cache.fill(cases) == {}
    seen = Sighting(dict.fromkeys(SURVEYED, -1.0), (40, 96, 28, 30, 0))
    library = Library(cases, cache, {key(case): seen for case in cases if case.view == "field"})
    random = np.random.default_rng(0)
    for spec, draw in (
        (recipe.FUNDUS, field_draw(library, find_pictures(), SHARES)),
        (recipe.DISC, disc_draw(library, find_pictures(), 1.7)),
    ):
        _, scores, masks = to_batch([draw(random, 96) for _ in range(800)], spec)
        both = (scores == 0).any(axis=0) & (scores == 1).any(axis=0)
        assert {name for name, shown in zip(spec.scores, both, strict=True) if not shown} <= NEVER_POSITIVE
        assert (masks > 0.2).any(axis=(0, 1, 2)).all()

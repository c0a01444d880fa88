import numpy as np
import pytest

from fundus_runtime.data import read_cases
from fundus_runtime.data.splits import split_cases
from fundus_runtime.errors import DataError
from fundus_training.augment.not_retinas import find_pictures
from fundus_training.cache import Cache
from fundus_training.example import to_batch
from fundus_training.recipes.builtin import recipe
from fundus_training.recipes.builtin.disc_draws import disc_draw
from fundus_training.recipes.builtin.field_draws import field_draw
from fundus_training.recipes.builtin.library import Library, key
from fundus_training.run import Settings


def test_it_names_the_data_sets_that_it_lacks():
    with pytest.raises(DataError, match="idrid, odir, otfid"):
        recipe.plan(Settings(()), [])


def test_every_head_is_shown_both_answers(shared_data, tmp_path):
    cases = split_cases(
        read_cases([shared_data / name for name in ("otfid", "odir", "idrid", "drishti_crops")])
    )["train"]
    cases = [case for number, case in enumerate(cases) if number % (12 if case.source == "odir" else 3) == 0]
    cache = Cache(tmp_path, 192)
    assert cache.fill(cases) == {}
    library = Library(cases, cache, {key(case): (40, 96, 28, 30, 0) for case in cases})
    random = np.random.default_rng(0)
    for design, draw in (
        (recipe.FUNDUS, field_draw(library, find_pictures())),
        (recipe.DISC, disc_draw(library, find_pictures(), 1.7)),
    ):
        _, scores, masks = to_batch([draw(random, 96) for _ in range(800)], design)
        assert ((scores == 0).any(axis=0) & (scores == 1).any(axis=0)).all()
        assert (masks > 0.2).any(axis=(0, 1, 2)).all()

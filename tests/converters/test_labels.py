import numpy as np
import pytest

from fundus_converters.errors import ConversionError
from fundus_converters.foreign.labels import (
    binary_head,
    classes_head,
    independent_head,
    masks_head,
    read_names,
)

LEVELS = [f"dr_grade>={level}" for level in (1, 2, 3, 4)]


def meanings(text, labelled=("glaucoma",), normal=None):
    return read_names(text.split(","), labelled, normal)


def probabilities(head, logits):
    return dict(zip(head.names, 1 / (1 + np.exp(-head.logits(np.array(logits, float)))), strict=True))


@pytest.mark.parametrize("names", ["0,1,2,3,4", "No_DR,Mild,Moderate,Severe,Proliferate_DR"])
def test_five_grades_give_four_levels(names):
    found = probabilities(classes_head(meanings(names, LEVELS)), np.log([0.1, 0.2, 0.4, 0.25, 0.05]))
    assert found == pytest.approx(dict(zip(LEVELS, (0.9, 0.7, 0.3, 0.05), strict=True)))


@pytest.mark.parametrize(
    ("names", "sign"),
    [("glaucoma", 1), ("Healthy,Glaucoma", 1), ("glaucoma,normal", -1), ("normal", -1), ("sano,GLAUCOMA", 1)],
)
def test_one_output_is_the_probability_of_its_last_name(names, sign):
    head = binary_head(meanings(names), ["glaucoma"])
    assert probabilities(head, [2.0]) == pytest.approx({"glaucoma": 1 / (1 + np.exp(-2 * sign))})


def test_a_class_for_unfit_photographs_is_no_evidence_of_health():
    found = probabilities(classes_head(meanings("normal,glaucoma,ungradable")), np.log([0.05, 0.15, 0.8]))
    assert found == pytest.approx({"glaucoma": 0.75, "ungradable": 0.8})


def test_the_users_normal_class_and_own_disease():
    head = classes_head(meanings("spots,group a", ["spots"], normal="group a"))
    assert probabilities(head, np.log([0.3, 0.7])) == pytest.approx({"spots": 0.3})


def test_sigmoids_answer_their_own_labels():
    names = "normal,ARMD,dr_grade>=2,ignore"
    head = independent_head(names.split(","), meanings(names))
    assert head.names == ("amd", "dr_grade>=2") and head.logits(np.arange(4.0)).tolist() == [1, 2]


def test_one_channel_of_a_mask_may_be_named_with_its_background():
    assert masks_head(["background", "Exudates"], 1, False).linear.tolist() == [[1]]
    assert masks_head(["exudates", "background"], 1, False).linear.tolist() == [[-1]]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("normal,class_7", "'class_7' is no label.*'dr_grade>=1'"),
        ("dr_grade", "one number"),
        ("normal,ignore", "None of"),
    ],
)
def test_names_that_mean_nothing_certain_are_refused(names, message):
    with pytest.raises(ConversionError, match=message):
        classes_head(meanings(names, LEVELS))

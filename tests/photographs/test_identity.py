import pytest
from photographs import forms
from photographs.forms import form, retina

from fundus_runtime.errors import PhotographError
from fundus_runtime.photograph import open_photograph, parse_eye

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize(
    ("tags", "eye"),
    [
        ({"ImageLaterality": "R"}, "right"),
        ({"ImageLaterality": "L", "Laterality": "L"}, "left"),
        ({"Laterality": "l"}, "left"),
        ({"ImageLaterality": "", "Laterality": "R"}, "right"),
        ({"ImageLaterality": "U", "Laterality": "R"}, "right"),
        ({"ImageLaterality": "B"}, None),
        ({"ImageLaterality": "B", "Laterality": "R"}, None),
        ({"ImageLaterality": "L", "Laterality": "R"}, None),
        ({}, None),
    ],
)
def test_the_laterality_tags_give_the_eye_only_where_they_agree(tags, eye):
    assert open_photograph(forms.dicom(retina(40), **tags)).eye == eye


@pytest.mark.parametrize(
    ("tags", "patient_id"),
    [
        ({"PatientID": " 00123"}, "00123"),
        ({"PatientID": "Muñoz-7", "SpecificCharacterSet": "ISO_IR 192"}, "Muñoz-7"),
        ({"PatientID": "2024\\17"}, "2024\\17"),
        ({"PatientID": " "}, None),
        ({}, None),
    ],
)
def test_the_patient_id_is_read_as_text(tags, patient_id):
    assert open_photograph(forms.dicom(retina(40), **tags)).patient_id == patient_id


def test_the_tags_are_read_without_the_pixels():
    photograph = open_photograph(forms.dicom(retina(), PatientID="A1", ImageLaterality="L")[:2000])
    assert (photograph.patient_id, photograph.eye) == ("A1", "left")
    with pytest.raises(PhotographError):
        photograph.decode()


def test_other_formats_name_nobody():
    for source in (form("jpeg"), form("png"), retina()):
        photograph = open_photograph(source)
        assert (photograph.patient_id, photograph.eye) == (None, None)


def test_an_eye_is_understood_as_clinics_write_it():
    assert {parse_eye(word) for word in ("right", "OD", "o.d.", "R", " Right eye", "derecho")} == {"right"}
    assert {parse_eye(word) for word in ("LEFT", "OS", "O. S.", "l", "left_eye", "OI", "OG")} == {"left"}
    assert parse_eye(None) is None


@pytest.mark.parametrize("eye", ["OU", "both", "", "1", 0, "right left"])
def test_what_names_no_single_eye_is_refused(eye):
    with pytest.raises(ValueError, match="eye must be"):
        parse_eye(eye)

"""Which photograph a row is about: rows of patients, doubtful columns, and the program's own tables."""

import pytest
from data.read_layouts import confirm, make, summary

from fundus_runtime.data import patient_and_eye, read_cases, read_patients, survey_cases
from fundus_runtime.errors import DataError

NUMBERED = ("1.jpg", "2.jpg", "3.jpg", "4.jpg")
BY_EYE = [("right", "normal"), ("left", "refer cataract"), ("right", "refer amd"), ("left", "normal")]


def said(root, files):
    cases = {case.name: case for case in read_cases([root])}
    return [cases[file] for file in files]


@pytest.mark.parametrize(
    "text",
    [
        "id,Photo OD,Photo OS,Diagnosis OD,Diagnosis OS\nA,1,2,normal,cataract\nB,3,4,amd,normal",
        "left_image,left_label,right_image,right_label\n2.jpg,cataract,1.jpg,NAD\n4.jpg,NAD,3.jpg,amd",
        "Paciente;Foto ojo derecho;Foto ojo izquierdo;Dx OD;Dx OI\nA;1;2;sano;catarata\nB;3;4;DMAE;sano",
        "Name,RE photo,LE photo,RE,LE,IOP RE,IOP LE\nA,1,2,normal,cataract,9,8\nB,3,4,amd,normal,14,15",
        "mrn,OD,OS,AMD (R),AMD (L),Cataract (R),Cataract (L)\n1,1.jpg,2.jpg,0,0,0,1\n2,3.jpg,4.jpg,1,0,0,0",
        "Patient,Right eye,,Left eye,\n,Photo,Diagnosis,Photo,Diagnosis\n"
        "A,1,normal,2,cataract\nB,3,amd,4,normal",
        "image,patient,eye,dx OD,dx OS\n1,A,R,normal,cataract\n2,A,L,normal,cataract\n"
        "3,B,R,amd,NAD\n4,B,L,amd,NAD",
    ],
)
def test_a_column_for_each_eye(tmp_path, text):
    cases = said(make(tmp_path, *NUMBERED, t_csv=text), NUMBERED)
    assert [(case.eye, summary(case)) for case in cases] == BY_EYE
    assert cases[0].group == cases[1].group != cases[2].group == cases[3].group


@pytest.mark.parametrize(
    "files",
    [
        ("007_OD.jpg", "007_OS.jpg", "012_OD.jpg", "012_OS.jpg"),
        ("7/right.jpg", "7/left.jpg", "12/right.jpg", "12/left.jpg"),
        ("7/OD/a.jpg", "7/OI/a.jpg", "12/OD/a.jpg", "12/OI/a.jpg"),
        ("0007_OD_f_1.jpg", "0007_OI_f_1.jpg", "0012_OD_f_2.jpg", "0012_OI_f_1.jpg"),
    ],
)
@pytest.mark.parametrize(
    "text",
    [
        "ID,OD,OS\n7,normal,cataract\n12,amd,normal",
        "patient,eye,diagnosis\n7,R,normal\n7,L,cataract\n12,R,amd\n12,L,normal",
    ],
)
def test_photographs_found_by_patient_and_eye(tmp_path, files, text):
    assert [(case.eye, summary(case)) for case in said(make(tmp_path, *files, t_csv=text), files)] == BY_EYE


def test_measures_of_both_eyes_beside_one_photograph(tmp_path):
    text = "ID,VA OD,VA OS,label\n1,0.5,1,normal\n2,1,1,amd"
    assert [case.normal for case in read_cases([make(tmp_path, "1.jpg", "2.jpg", t_csv=text)])] == [
        True,
        False,
    ]


def test_a_patient_with_one_photograph(tmp_path):
    text = "id,photo OD,photo OS,dx OD,dx OS\nA,1,,normal,\nB,-,2,cataract,amd"
    survey = survey_cases([make(tmp_path, "1.jpg", "2.jpg", t_csv=text)])
    assert list(map(summary, survey.cases)) == ["normal", "refer amd"]
    assert [(problem.blocking, "row 3" in problem.message) for problem in survey.problems] == [(False, True)]


def test_one_diagnosis_for_two_eyes_is_asked_about(tmp_path):
    with pytest.raises(DataError, match="'diagnosis' does not say which eye"):
        read_cases([make(tmp_path, *NUMBERED, t_csv="photo OD,photo OS,diagnosis\n1,2,normal\n3,4,amd")])
    confirm(tmp_path)
    assert [case.normal for case in said(tmp_path, NUMBERED)] == [True, True, False, False]


@pytest.mark.parametrize("header", ["No,ID", "#,code", ",Aufnahme"])
def test_row_numbers_beside_names(tmp_path, header):
    text = f"{header},label\n1,3,amd\n2,4,amd\n3,1,normal\n4,2,normal"
    with pytest.raises(DataError, match="could name the photographs"):
        read_cases([make(tmp_path, *NUMBERED, t_csv=text)])
    confirm(tmp_path)
    assert [case.normal for case in said(tmp_path, NUMBERED)] == [True, True, False, False]


@pytest.mark.parametrize(
    "text", ["No,code,label\n1,A7,amd\n2,B9,normal", "patient,ID,label\n1,2,amd\n2,1,normal"]
)
def test_numbers_that_fit_by_chance(tmp_path, text):
    assert not any(case.labels for case in survey_cases([make(tmp_path, "1.jpg", "2.jpg", t_csv=text)]).cases)


@pytest.mark.parametrize(
    ("files", "text"),
    [
        ("P1/left.jpg P1/right.jpg", "image,label\nP1/left.jpg,normal\nP2/right.jpg,amd"),
        ("P1/left.jpg P1/right.jpg", "image,label\nP2/right.jpg,amd"),
        ("Ana/a.jpg Ana/b.jpg", "image,label\nC:\\x\\Ana\\a.jpg,normal\nC:\\x\\Eva\\b.jpg,amd"),
        ("P1/may/a.jpg P1/may/b.jpg", "image,label\nP1/may/a.jpg,normal\nP2/may/b.jpg,amd"),
        ("P1/left.jpg P1/right.jpg", "patient,image,label\nP1,left.jpg,normal\nP2,right.jpg,amd"),
        ("test/1.jpg", "image,label\ntrain/1.jpg,amd"),
        ("left.jpg", "image,label\nP1/left.jpg,normal\nP2/left.jpg,amd"),
    ],
)
def test_a_missing_folder_lends_no_label(tmp_path, files, text):
    survey = survey_cases([make(tmp_path, *files.split(), t_csv=text)])
    assert [problem.kind for problem in survey.problems if problem.blocking][:1] == ["missing"]
    assert not any(case.labels.get("amd") for case in survey.cases)


@pytest.mark.parametrize(
    "text",
    [
        "image,label\nD:\\export\\a.jpg,normal\nD:\\export\\b.jpg,amd",
        "image,label\nclinic/may/a.jpg,normal\n/home/x/clinic/may/b.jpg,amd",
    ],
)
def test_paths_of_another_machine(tmp_path, text):
    cases = read_cases([make(tmp_path / "clinic", "may/a.jpg", "may/b.jpg", t_csv=text)])
    assert [case.normal for case in cases] == [True, False]


SUGGESTED = (
    "rank,source,gradient_length,finding,probability{}\n1,c/{},9.1,glaucoma,0.5{}\n2,c/{},8,amd,0.4{}\n"
)
SCREENED = (
    "source,decision,urgency,dr_grade,amd_probability,amd_positive,reasons,model{}\n"
    "{},refer,routine,3,0.9,True,Signs of AMD,default{}\n{},no_referral,,0,0.1,False,,default{}\n"
)


@pytest.mark.parametrize("text", [SUGGESTED, SCREENED])
def test_the_models_answers_are_never_the_truth(tmp_path, text):
    filled = text.format(",diagnosis", "a.jpg", ",normal", "b.jpg", ",cataract")
    root = make(tmp_path / "c", "a.jpg", "b.jpg", t_csv=filled)
    for path in (root, root / "t.csv"):
        assert [case.labels for case in read_cases([path])] == [{"cataract": False}, {"cataract": True}]
    with pytest.raises(DataError, match="has a label"):
        read_cases([make(root, t_csv=text.format("", "a.jpg", "", "b.jpg", "")) / "t.csv"])


@pytest.mark.parametrize("text", [SUGGESTED, SCREENED])
@pytest.mark.parametrize("added", [("", "", ""), (",diagnosis", ",", ","), (",diagnosis", ",NAD", ",")])
def test_an_unfilled_copy_leaves_class_folders_their_say(tmp_path, text, added):
    text = text.format(added[0], "normal/a.jpg", added[1], "cataract/b.jpg", added[2])
    cases = read_cases([make(tmp_path / "c", "normal/a.jpg", "cataract/b.jpg", t_csv=text)])
    assert list(map(summary, cases)) == ["normal", "refer cataract"]


@pytest.mark.parametrize(
    "text",
    [
        "patient_id,decision,left_dr_grade,left_file,right_status,right_dr_grade,right_file\n"
        "P,refer,3,a.jpg,,0,b.jpg",
        "source,patient,expected_decision,decision,dr_grade,amd_expected\na.jpg,P,refer,refer,3,True",
    ],
)
def test_tables_of_results_are_passed_over(tmp_path, text):
    cases = read_cases([make(tmp_path, "normal/a.jpg", "cataract/b.jpg", results_csv=text)])
    assert list(map(summary, cases)) == ["refer cataract", "normal"]


def test_a_clinics_own_decisions_are_not_the_models(tmp_path):
    text = "image,source,decision,dr_grade\na,north,refer,3\nb,south,no referral,0"
    with pytest.raises(DataError, match="'decision'"):
        read_cases([make(tmp_path, "a.jpg", "b.jpg", t_csv=text)])
    confirm(tmp_path)
    assert [case.grade("dr_grade") for case in read_cases([tmp_path])] == [3, 0]


def test_a_table_that_overrules_a_folder_says_so(tmp_path, caplog):
    cases = read_cases([make(tmp_path, "normal/a.jpg", "amd/b.jpg", t_csv="image,label\na,cataract")])
    assert list(map(summary, cases)) == ["refer cataract", "refer amd"]
    assert "a table says otherwise" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "image,patient,eye,label\n1,P-07,OD,what?\n2,P-07,OS,\n",
        "Patient,Photo OD,Photo OS,blot\nP-07,1,2,1\n",
    ],
)
def test_patients_without_labels(tmp_path, text):
    cases = read_patients(make(tmp_path, "1.jpg", "2.jpg", t_csv=text) / "t.csv")
    assert [(case.name, case.patient, case.eye) for case in cases] == [
        ("1.jpg", "P-07", "right"),
        ("2.jpg", "P-07", "left"),
    ]
    (tmp_path / "2.jpg").unlink()
    with pytest.raises(DataError, match="no file '2'"):
        read_patients(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("stem", "right"),
    [
        ("P17_OD", ("P17", "right")),
        ("10_left_2", ("10", "left")),
        ("Ana Ruiz-L", ("Ana Ruiz", "left")),
        ("image_left", (None, "left")),
        ("right", (None, "right")),
        ("IMG_0042", (None, None)),
    ],
)
def test_patient_and_eye(stem, right):
    assert patient_and_eye(stem) == right

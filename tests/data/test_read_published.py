from collections import Counter

import openpyxl
import pytest
from data.read_layouts import make, positives, write

from fundus_runtime.data import load_mask, read_cases, survey_cases
from fundus_runtime.data.odir_keywords import eye_labels

DR = [f"dr_grade>={level}" for level in range(1, 5)]


def test_part_of_otfid(tmp_path):
    text = "Image_name,Label,Source\n1.jpg,healthy,A\n8.jpg,active/inactive,A\n"
    text += "OD1.jpg,inactive,B\n9.jpg,active,A\n"
    masks = ["masks/8-a-2.jpg", "masks/8.jpg", "masks/9.jpg", "masks/80.jpg"]
    make(
        tmp_path,
        "images/1.jpg",
        "images/8.jpg",
        "images/OD1.JPG",
        "images/80.jpg",
        *masks,
        dataset_labels_csv=text,
    )
    healthy, active, scar = read_cases([tmp_path])
    assert (healthy.labels, healthy.masks, healthy.normal) == (
        {"toxoplasmosis": False},
        {"toxoplasmosis": ()},
        True,
    )
    assert [part.file.name for part in active.masks["toxoplasmosis"]] == ["8-a-2.jpg", "8.jpg"]
    assert (active.labels["toxoplasmosis_active"], active.camera) == (True, "otfid-desktop")
    assert (scar.labels["toxoplasmosis_active"], scar.masks, scar.camera) == (False, {}, "otfid-handheld")
    assert [(problem.kind, problem.blocking) for problem in survey_cases([tmp_path]).problems] == [
        ("missing", False)
    ]


@pytest.mark.parametrize(
    ("keywords", "true", "unknown", "normal"),
    [
        ("normal fundus", [], [], True),
        ("lens dust，normal fundus", [], [], None),
        ("myelinated nerve fibers,tessellated fundus", [], [], None),
        ("drusen", [], ["amd"], None),
        ("drusen,dry age-related macular degeneration", ["amd"], [], False),
        ("refractive media opacity", ["other_abnormality"], ["cataract"], False),
        ("mild nonproliferative retinopathy", DR[:1], [], None),
        ("suspected moderate non proliferative retinopathy", DR[:2], [], False),
        ("diabetic retinopathy", DR[:1], DR[1:], None),
        ("laser spot", ["other_abnormality"], DR, False),
        ("laser spot，severe proliferative diabetic retinopathy", [*DR, "other_abnormality"], [], False),
        ("suspected glaucoma,myopic maculopathy", ["glaucoma", "myopia"], [], False),
    ],
)
def test_odir_keywords(keywords, true, unknown, normal):
    every = [*DR, "glaucoma", "cataract", "amd", "myopia", "hypertensive_retinopathy", "other_abnormality"]
    labels, said = eye_labels(keywords)
    assert {label: yes for label, yes in labels.items() if label in every} == {
        label: label in true for label in every if label not in unknown
    }
    assert said == normal


@pytest.mark.parametrize(
    ("keywords", "true", "unknown"),
    [
        ("normal fundus", "", ""),
        ("old branch retinal vein occlusion", "vascular_occlusion", "macular_oedema"),
        ("central retinal artery occlusion", "vascular_occlusion artery_occlusion", "macular_oedema"),
        ("wet age-related macular degeneration", "wet_amd", "macular_oedema"),
        ("dry age-related macular degeneration", "", "macular_oedema"),
        ("age-related macular degeneration", "", "wet_amd macular_oedema"),
        ("optic disc edema，rhegmatogenous retinal detachment", "disc_swelling retinal_detachment", ""),
        ("mild nonproliferative retinopathy", "", "macular_oedema"),
    ],
)
def test_odir_keywords_that_name_other_findings(keywords, true, unknown):
    every = "macular_oedema retinal_detachment vascular_occlusion artery_occlusion wet_amd disc_swelling"
    assert {label: eye_labels(keywords)[0].get(label) for label in every.split()} == {
        label: None if label in unknown.split() else label in true.split() for label in every.split()
    }


def test_a_poor_odir_photograph_rules_nothing_out():
    assert eye_labels("no fundus image") == eye_labels("") == ({}, None)
    assert eye_labels("low image quality,maculopathy") == ({"other_abnormality": True}, False)


def test_odir_with_both_tables_and_both_copies(tmp_path):
    header = "ID,Left-Fundus,Right-Fundus,Left-Diagnostic Keywords,Right-Diagnostic Keywords"
    row = "3,3_left.jpg,3_right.jpg,cataract,normal fundus"
    originals = ["ODIR-5K/Training Images/3_left.jpg", "ODIR-5K/Training Images/3_right.jpg"]
    make(tmp_path, *originals, "preprocessed_images/3_right.jpg", "ODIR-5K/Testing Images/9_left.jpg")
    make(tmp_path, full_df_csv=f"{header},filename\n{row},3_right.jpg\n")
    workbook = openpyxl.Workbook()
    workbook.active.append(header.split(","))
    workbook.active.append([3, *row.split(",")[1:]])
    workbook.save(tmp_path / "ODIR-5K/data.xlsx")
    cases = read_cases([tmp_path])
    assert positives(cases) == {originals[0]: ({"cataract"}, False), originals[1]: (set(), True)}
    assert {(case.group, case.eye) for case in cases} == {("odir/3", "left"), ("odir/3", "right")}


def test_idrid_reuses_names_across_its_parts(tmp_path):
    header = "Image name,Retinopathy grade,Risk of macular edema ,,\n"
    grading, drawn = "B. Disease Grading", "A. Segmentation/2. All Segmentation Groundtruths/a. Training Set"
    train, test = (
        f"{grading}/1. Original Images/{s} Set/IDRiD_001.jpg" for s in ("a. Training", "b. Testing")
    )
    tables = tmp_path / grading / "2. Groundtruths"
    write(
        tables / "a. IDRiD_Disease Grading_Training Labels.csv", header + "IDRiD_001,3,2,,\nIDRiD_002,2,0,,\n"
    )
    table = write(
        tables / "b. IDRiD_Disease Grading_Testing Labels.csv", header + "IDRiD_001,0,0\nIDRiD_002,1,0\n"
    )
    write(
        tmp_path / "C. Localization/2. Groundtruths/a. Training.csv",
        "Image No,X- Coordinate,Y\nIDRiD_001,28,18\n",
    )
    outlined = [f"A. Segmentation/1. Original Images/a. Training Set/IDRiD_0{n}.jpg" for n in (1, 2)]
    masks = [f"{drawn}/2. Haemorrhages/IDRiD_01_HE.tif", f"{drawn}/5. Optic Disc/IDRiD_02_OD.tif"]
    make(
        tmp_path,
        train,
        test,
        *outlined,
        *masks,
        "C. Localization/1. Original Images/a. Training Set/IDRiD_001.jpg",
    )
    cases = {case.name: case for case in read_cases([tmp_path])}
    assert {name: case.grade("dr_grade") for name, case in cases.items()} == {
        train: 3,
        test: 0,
        **dict.fromkeys(outlined),
    }
    assert {name: len(parts) for name, parts in cases[outlined[1]].masks.items()} == {
        "haemorrhages": 0,
        "disc": 1,
    }
    assert read_cases([table]) == [cases[test]]
    (tmp_path / test).unlink()
    assert [(case.name, case.grade("dr_grade")) for case in read_cases([tmp_path / grading])] == [(train, 3)]


def test_rfmid(tmp_path):
    header = "\ufeffID,Disease_Risk,DR,ARMD,TSLN,HR\n"
    write(
        tmp_path / "Training_Set/RFMiD_Training_Labels.csv",
        header + "1,1,1,0,0,1\n2,1,0,0,1,0\n3,1,0,1,0,0\n",
    )
    write(tmp_path / "Test_Set/RFMiD_Testing_Labels.csv", header + "1,0,0,0,0,0\n")
    make(tmp_path, "Training_Set/Training/1.png", "Training_Set/Training/2.png", "Test_Set/Test/1.png")
    assert positives(read_cases([tmp_path])) == {
        "Training_Set/Training/1.png": ({"dr_grade>=1", "hr"}, False),
        "Training_Set/Training/2.png": ({"tsln"}, None),
        "Test_Set/Test/1.png": (set(), True),
    }


def test_eyepacs_and_aptos_together(tmp_path):
    text = "image,level\n10_left,0\n10_right,2\n13_left,1\n"
    eyepacs = make(tmp_path / "e", "train/10_left.jpeg", "train/10_right.jpeg", trainLabels_csv=text)
    tables = {"train_csv": "id_code,diagnosis\n000c14,4\n", "test_csv": "id_code\n0005cf\n"}
    aptos = make(tmp_path / "a", "train_images/000c14.png", "test_images/0005cf.png", **tables)
    make(aptos, sample_submission_csv="id_code,diagnosis\n0005cf,0\n")
    assert [(case.group, case.eye, case.grade("dr_grade")) for case in read_cases([eyepacs, aptos])] == [
        ("eyepacs/10", "left", 0),
        ("eyepacs/10", "right", 2),
        ("aptos/train_images/000c14.png", None, 4),
    ]


def test_rim_one_is_read_once(tmp_path):
    for partition in ("partitioned_by_hospital/test_set", "partitioned_randomly/training_set"):
        make(
            tmp_path / "RIM-ONE_DL_images" / partition,
            "glaucoma/r1_Im001.png",
            "normal/r3_N-1-L_left_half.png",
        )
    make(
        tmp_path / "RIM-ONE_DL_reference_segmentations/glaucoma",
        "r1_Im001-1-Disc-T.png",
        "r1_Im001-1-Cup-T.png",
    )
    sick, healthy = read_cases([tmp_path])
    assert (sick.labels, sick.view, sick.camera) == ({"glaucoma": True}, "disc", "rim-one-r1")
    assert {name: parts[0].file.stem for name, parts in sick.masks.items()} == {
        "disc": "r1_Im001-1-Disc-T",
        "cup": "r1_Im001-1-Cup-T",
    }
    assert (healthy.normal, healthy.masks, healthy.group, healthy.eye) == (True, {}, "rim-one/r3_n-1", "left")


def test_the_real_sets(shared_data):
    survey = survey_cases([shared_data / name for name in ("otfid", "odir", "idrid", "drishti_crops")])
    assert survey.problems == []
    assert Counter(case.source for case in survey.cases) == {
        "otfid": 344,
        "odir": 5090,
        "idrid": 450,
        "drishti_crops": 50,
    }
    assert len({case.group for case in survey.cases if case.source == "odir"}) == 2675
    assert sum(bool(case.masks.get("toxoplasmosis")) for case in survey.cases) == 131
    crop = survey.cases[-1]
    disc, cup = (load_mask(crop, name, (128, 128)) for name in ("disc", "cup"))
    assert crop.view == "disc"
    assert 0 < cup.sum() == (cup & disc).sum() < disc.sum()

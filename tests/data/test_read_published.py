import json
from collections import Counter

import numpy as np
import openpyxl
import pytest
from data.read_layouts import make, patch, picture, positives, summary, write

from fundus_runtime.data import Description, load_mask, read_cases, survey_cases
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
        "Training_Set/Training/1.png": ({"diabetic_retinopathy", "hr"}, False),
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


def workbook(file, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    file.parent.mkdir(parents=True, exist_ok=True)
    book.save(file)
    return file


def overview(path):
    survey = survey_cases([path])
    assert not [problem for problem in survey.problems if problem.blocking]
    return {case.name: (summary(case), case.group, case.split) for case in survey.cases}


def test_kaggles_eyepacs_with_its_samples_and_its_test_part(tmp_path):
    tables = {
        "trainLabels_csv": "image,level\n10_left,0\n13_left,2\n",
        "sampleSubmission_csv": "image,level\n1_left,0\n",
    }
    make(
        tmp_path,
        "sample/10_left.jpeg",
        "sample/13_left.jpeg",
        "train/10_left.jpeg",
        "test/1_left.jpeg",
        **tables,
    )
    assert overview(tmp_path) == {
        "train/10_left.jpeg": ("normal", "eyepacs/10", None),
        "sample/13_left.jpeg": ("refer grade=2", "eyepacs/13", None),
    }
    make(tmp_path, retinopathy_solution_csv="image,level,Usage\n1_left,3,Private\n")
    assert [split for _, _, split in overview(tmp_path).values()] == ["test", "train", "train"]


def test_the_resized_eyepacs(tmp_path):
    whole, cropped = "resized_train/resized_train", "resized_train_cropped/resized_train_cropped"
    make(
        tmp_path,
        f"{whole}/10_left.jpeg",
        f"{cropped}/10_left.jpeg",
        trainLabels_csv="image,level\n10_left,1\n",
    )
    make(tmp_path, trainLabels_cropped_csv=",Unnamed: 0,image,level\n0,0,10_left,1\n")
    assert overview(tmp_path) == {f"{whole}/10_left.jpeg": ("- grade=1", "eyepacs/10", None)}


@pytest.mark.parametrize("start", ["image_id,adjudicated_dr_grade", "id_code,diagnosis"])
def test_messidor_2(tmp_path, start):
    names = ["20051020_43808_0100_PP.png", "IM000012.JPG", "IM000013.JPG"]
    text = f"{start},adjudicated_dme,adjudicated_gradable\n{names[0]},,,0\n"
    text += "IM000012.jpg,0,0,1\nIM000013.jpg,2,1,1\n"
    make(tmp_path, *(f"IMAGES/{name}" for name in names), messidor_data_csv=text + "IM000099.jpg,0,0,1\n")
    write(tmp_path / "messidor-2.csv", "left;right \nIM000013.JPG;IM000012.JPG\n")
    cases = {case.path.name: case for case in read_cases([tmp_path])}
    assert [(summary(cases[name]), cases[name].eye) for name in names] == [
        ("- unfit", None),
        ("normal", "right"),
        ("refer macular_oedema grade=2", "left"),
    ]
    assert cases[names[1]].group == cases[names[2]].group != cases[names[0]].group


def test_ddr(tmp_path):
    grading, drawn = tmp_path / "DR_grading", tmp_path / "lesion_segmentation/valid"
    texts = {
        "train_txt": "007-0001-000.jpg 1\r\n007-0004-000.jpg 0\r\n",
        "valid_txt": "007-2809-100.jpg 5\n",
        "test_txt": "20170413102628830.jpg 4\n",
    }
    make(grading, "train/007-0004-000.jpg", "valid/007-2809-100.jpg", "test/20170413102628830.jpg", **texts)
    right = [
        ("refer grade=4", "ddr/20170413102628830", "test"),
        ("normal", "ddr/007-0004-000", "train"),
        ("- unfit", "ddr/007-2809-100", "validation"),
    ]
    assert list(overview(grading).values()) == list(overview(tmp_path).values()) == right
    make(
        drawn,
        "image/007-5846-300.jpg",
        *(f"segmentation label/{k}/007-5846-300.tif" for k in ("EX", "HE", "MA", "SE")),
    )
    make(tmp_path, "lesion_detection/valid/007-5846-300.xml")
    outlined = read_cases([tmp_path])[-1]
    assert ({name: len(parts) for name, parts in outlined.masks.items()}, outlined.split) == (
        {"exudates": 1, "haemorrhages": 1},
        "validation",
    )


def test_kaggles_ddr_is_not_aptos(tmp_path):
    make(tmp_path, "DR_grading/DR_grading/007-1.jpg", DR_grading_csv="id_code,diagnosis\n007-1.jpg,2\n")
    assert list(overview(tmp_path).values()) == [("refer grade=2", "ddr/007-1", None)]


def test_papila(tmp_path):
    top = [None, "Age", "Gender", "Diagnosis", "Refractive_Defect", None, "Phakic/Pseudophakic", "IOP"]
    below = [None, "Age", "Gender", "Diagnosis", "dioptre_1", "dioptre_2", "Phakic/Pseudophakic", "Pneumatic"]
    for eye, first, second in (("od", 2, 1), ("os", 0, 1)):
        rows = [["#002", 47, 0, first, 0.75, -1.75, 0, 21], ["#004", 58, 1, second, 1.5, -1.75, 1, None]]
        table = workbook(tmp_path / f"ClinicalData/patient_data_{eye}.xlsx", top, below, ["ID"], *rows)
    workbook(
        tmp_path / "HelpCode/kfold/Test 1/Test/test_1_test_index_fold_0.xlsx",
        ["image", "tag"],
        ["RET002OD", 9],
    )
    make(tmp_path, "FundusImages/RET002OS.jpg", "FundusImages/RET004OD.jpg")
    make(tmp_path, "ExpertsSegmentations/ImagesWithContours/Opht_cont_RET002OD.jpg")
    picture(tmp_path / "FundusImages/RET002OD.jpg")
    points = "".join(f"   {x:.7e}   {y:.7e}\n" for x, y in [(24, 16), (55, 16), (55, 31), (24, 31)])
    write(tmp_path / "ExpertsSegmentations/Contours/RET002OD_disc_exp1.txt", points)
    write(tmp_path / "ExpertsSegmentations/Contours/RET002OD_disc_exp2.txt", "0 0\n9 0\n9 9\n")
    cases = read_cases([tmp_path])
    assert [(case.labels, case.normal, case.group, case.eye) for case in cases] == [
        ({}, False, "papila/2", "right"),
        ({"glaucoma": True}, False, "papila/4", "right"),
        ({"glaucoma": False}, True, "papila/2", "left"),
    ]
    assert (load_mask(cases[0], "disc", (80, 60)) == (patch() > 0)).all()
    assert read_cases([table]) == cases[2:]


def test_refuge(tmp_path):
    make(tmp_path / "Training400", "Glaucoma/g0001.jpg", "Non-Glaucoma/n0001.jpg")
    make(
        tmp_path,
        "REFUGE-Validation400/V0001.jpg",
        "Annotation-Training400/Disc_Cup_Fovea_Illustration/Glaucoma/g0001.jpg",
    )
    fovea = ["Fovea_X", "Fovea_Y"]
    workbook(
        tmp_path / "Annotation-Training400/Fovea_location.xlsx",
        ["ID", "ImgName", *fovea],
        [1, "g0001.jpg", 9.5, 8],
    )
    workbook(
        tmp_path / "REFUGE-Validation400-GT/Fovea_locations.xlsx",
        ["ID", "ImgName", "Glaucoma Label", *fovea],
        [1, "V0001.jpg", 0, 9.5, 8],
    )
    workbook(
        tmp_path / "REFUGE-Test-GT/Glaucoma_label_and_Fovea_location.xlsx",
        ["ID", "ImgName", "Label(Glaucoma=1)", *fovea],
        [1, "T0001.jpg", 1, 9.5, 8],
    )
    pixels = 255 - patch(127)
    pixels[20:24, 30:40] = 0
    picture(tmp_path / "Test400/T0001.jpg")
    picture(tmp_path / "REFUGE-Test-GT/Disc_Cup_Masks/G/T0001.bmp", np.dstack([pixels] * 3))
    picture(tmp_path / "Annotation-Training400/Disc_Cup_Masks/Glaucoma/g0001.bmp", pixels)
    cases = read_cases([tmp_path])
    assert [(case.path.stem, summary(case), case.split, list(case.masks)) for case in cases] == [
        ("T0001", "refer glaucoma", "test", ["disc", "cup"]),
        ("V0001", "normal", "validation", []),
        ("g0001", "refer glaucoma", "train", ["disc", "cup"]),
        ("n0001", "normal", "train", []),
    ]
    assert [load_mask(cases[0], name, (80, 60)).sum() for name in ("disc", "cup")] == [512, 40]


def test_g1020(tmp_path):
    copies = ["Images_Square/image_0.jpg", "Images_Cropped/img/image_0.jpg", "Masks_Square/image_0.png"]
    make(
        tmp_path,
        *copies,
        "Images/image_1.jpg",
        G1020_csv="imageID,binaryLabels\nimage_0.jpg,0\nimage_1.jpg,1\n",
    )
    picture(tmp_path / "Images/image_0.jpg")
    picture(tmp_path / "Masks/image_0.png", patch(1))
    shapes = [
        {"label": "disc", "points": [[24, 16], [55, 16], [55, 31], [24, 31]]},
        {"label": "discLoc", "points": [[0, 0], [70, 50]], "shape_type": "rectangle"},
    ]
    write(tmp_path / "Images/image_0.json", json.dumps({"imagePath": "x.jpg", "shapes": shapes}))
    healthy, sick = read_cases([tmp_path])
    assert (summary(healthy), summary(sick), sick.source) == ("normal", "refer glaucoma", "g1020")
    assert [(name, load_mask(healthy, name, (80, 60)).sum()) for name in sorted(healthy.masks)] == [
        ("cup", 0),
        ("disc", 512),
    ]


def test_a_clinics_table_with_a_published_header_is_asked_about(tmp_path):
    make(tmp_path, "p1.jpg", "p2.jpg", t_csv="id_code,diagnosis\np1,0\np2,2\n")
    assert survey_cases([tmp_path]).questions
    assert read_cases([tmp_path], description=Description(layout="aptos"))[1].grade("dr_grade") == 2


def test_class_folders_beside_a_published_set_are_named(tmp_path, caplog):
    make(tmp_path, "train/10_left.jpeg", "mine/amd/a.jpg", t_csv="image,level\n10_left,0")
    assert len(read_cases([tmp_path])) == 1
    assert "a.jpg has no label in 'eyepacs'" in caplog.text


def test_idrids_own_split_is_followed_only_on_request(tmp_path):
    header = "Image name,Retinopathy grade,Risk of macular edema\n"
    make(tmp_path, "a. Training Set/IDRiD_001.jpg", "b. Testing Set/IDRiD_001.jpg")
    make(tmp_path, training_csv=header + "IDRiD_001,2,2", testing_csv=header + "IDRiD_001,2,1")
    assert [(case.split, case.labels.get("macular_oedema")) for case in read_cases([tmp_path])] == [
        (None, True),
        (None, None),
    ]
    stated = read_cases([make(tmp_path, labels_toml='split = "stated"')])
    assert [case.split for case in stated] == ["train", "test"]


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

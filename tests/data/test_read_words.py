"""Clinics' own words: those that are certain, and those that must be asked about."""

import random

import pytest
from data.read_layouts import confirm, make, summary

from fundus_runtime.data import read_cases, survey_cases, vocabulary
from fundus_runtime.data.clinic_words import known_word
from fundus_runtime.data.meaning import parse_meaning
from fundus_runtime.errors import DataError

DR = "diabetic_retinopathy"


def table(root, header, *rows):
    """Row n is of the photograph pn.jpg."""
    lines = [f"image\t{header}", *(f"p{number}.jpg\t{row}" for number, row in enumerate(rows))]
    return make(root, *(f"p{number}.jpg" for number in range(len(rows))), labels_tsv="\n".join(lines))


def read(root, header, *rows, normal=None):
    return read_cases([table(root, header, *rows)], normal)


CERTAIN = {
    "normal": "NAD|N.A.D.|WNL|Within normal limits|Normal fundus|no abnormality detected|Sin patología|"
    "SIN PATOLOGIA|sin alteraciones|Fondo de ojo normal|No DR|no apparent retinopathy|sin RD|DR negative|"
    "No signs of diabetic retinopathy|sin retinopatía diabética|no glaucoma|1_normal|DR (0)",
    "- grade=1": "Mild NPDR|NPDR, mild|mild non-proliferative diabetic retinopathy|RDNP leve|DR1|"
    "Retinopatía diabética no proliferativa leve|1 - Mild NPDR",
    "refer grade=2": "Moderate NPDR|NPDR (moderate)|RDNP moderada|moderate NPDR without DME|DR grade 2|"
    "moderate nonproliferative DR|RD moderada sin edema macular",
    "refer grade=3": "Severe NPDR|very severe NPDR|RDNP severa|RDNP grave",
    "refer grade=4": "PDR|RDP|Proliferative diabetic retinopathy|high-risk PDR|Proliferate_DR|"
    "retinopatía diabética proliferativa",
    f"refer {DR}": "DR|Diabetic Retinopathy|NPDR|RDNP|referable DR|DR positive|non proliferative DR",
    "refer macular_oedema": "DME|CSME|EMD|edema macular diabético|Macular oedema",
    "refer macular_oedema grade=1": "Mild NPDR with DME|RDNP leve + EMD|mild NPDR; CSME",
    "refer glaucoma": "POAG|GPAA|Primary open-angle glaucoma|advanced glaucoma|['glaucoma']",
    "refer glaucoma_suspect": "Glaucoma suspect|sospecha de glaucoma",
    "refer amd": "dry AMD|AMD (dry)|DMAE seca|non-exudative AMD|ARMD|geographic atrophy",
    "refer amd wet_amd": "wet AMD|nAMD|DMAE húmeda|neovascular age-related macular degeneration",
    "refer cataract": "Nuclear cataract|catarata nuclear|Mature cataract|no DR, cataract|catarata senil",
    "refer cataract glaucoma": "cataract and glaucoma|Catarata y glaucoma|glaucoma/cataract|POAG & cataract",
    "refer vascular_occlusion": "CRVO|BRVO|branch retinal vein occlusion|OVCR|oclusión de rama venosa",
    "refer artery_occlusion vascular_occlusion": "CRAO|branch retinal artery occlusion|OACR",
    "refer retinal_detachment": "Retinal detachment|desprendimiento de retina|RRD",
    "refer disc_swelling": "papilloedema|Papiledema|edema de papila|optic disc swelling",
    "- unfit": "blurry|Ungradable|poor quality|no valorable|mala calidad",
    "refer cataract unfit": "cataract, ungradable",
    "- large_cup": "large cup",
}


@pytest.mark.parametrize(("right", "words"), CERTAIN.items())
def test_certain_words(tmp_path, right, words):
    for number, word in enumerate(words.split("|")):
        cases = read(tmp_path / str(number), "diagnosis", "normal", word, "myopia")
        assert (word, summary(cases[1])) == (word, right)
        assert summary(cases[0]) == "normal"


UNCERTAIN = (
    "pseudophakia|glaucoma?|?glaucoma|DR-|DR (-)|glaucoma -ve|r/o glaucoma|no DR/DME|no DR or DME|"
    "sin RD y EMD|no PDR|no dry AMD|mild|mild-moderate NPDR|NPDR/PDR|mild NPDR/moderate NPDR|>mild NPDR|"
    "treated PDR|R2|RD|high myopia|mild myopia|cataract OD|glaucoma ruled out|cataract surgery|post cataract|"
    "possible AMD|hazy|see notes|3|0.7|-1|#REF!|yes|None|normal?|almost normal|2 - Mild NPDR|diabetes|"
    "no proliferative DR|no neovascular AMD|glaucoma, excluded|cataract (1)|normal/unsure"
)


@pytest.mark.parametrize("word", UNCERTAIN.split("|"))
def test_other_words_give_no_label_until_they_are_confirmed(tmp_path, word):
    with pytest.raises(DataError, match=r"row 3"):
        read(tmp_path, "diagnosis", "normal", word, "amd")
    assert not any(case.labels for case in survey_cases([tmp_path]).cases[1:2])


def test_no_phrase_of_the_vocabulary_has_two_meanings():
    for section in (vocabulary.FINDINGS, vocabulary.KINDS, vocabulary.DR_GRADES, vocabulary.NO_FINDING):
        for meaning, phrases in section.items():
            parse_meaning(meaning)
            assert {known_word(phrase) for phrase in phrases.split(",") if phrase} <= {meaning}


def test_rd_is_diabetic_retinopathy_only_in_spanish(tmp_path):
    assert summary(read(tmp_path / "a", "Diagnóstico", "sano", "RD")[1]) == f"refer {DR}"
    with pytest.raises(DataError, match=r"'DR'.*detachment"):
        read(tmp_path / "b", "Diagnóstico", "sano", "RDNP leve", "DR")


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("label", ("No DR", "DR")),
        ("label", ("normal", "NPDR")),
        ("DR", ("0", "1")),
        ("retinopathy", ("none", "NPDR")),
        ("label", ("non-referable DR", "referable DR")),
    ],
)
def test_dr_with_no_grade_has_no_levels(tmp_path, header, rows):
    assert [(case.labels, case.normal) for case in read(tmp_path, header, *rows)] == [
        ({DR: False}, True),
        ({DR: True}, False),
    ]


def test_dr_with_no_grade_beside_grades(tmp_path):
    cases = read(tmp_path, "label", "normal", "mild NPDR", "DR", "NPDR", "PDR")
    names = [DR, *(f"dr_grade>={level}" for level in range(1, 5))]
    assert [
        "".join({True: "y", False: "n", None: "."}[case.labels.get(n)] for n in names) for case in cases
    ] == [
        "nnnnn",
        ".ynnn",
        "yy...",
        "yy..n",
        "yyyyy",
    ]
    assert [case.grade("dr_grade") for case in cases] == [0, 1, None, None, 4]


@pytest.mark.parametrize(
    ("word", "other", "left_open"),
    [
        ("AMD", "wet AMD", "wet_amd"),
        ("DME", "PDR", "dr_grade>=1"),
        ("glaucoma suspect", "glaucoma", "glaucoma"),
        ("abnormal", "cataract", "cataract"),
        ("toxoplasmosis", "active toxoplasmosis", "toxoplasmosis_active"),
        ("maculopathy", "AMD", "amd"),
        ("non referable", "PDR", "dr_grade>=1"),
    ],
)
def test_a_word_does_not_rule_out_what_it_may_mean(tmp_path, word, other, left_open):
    healthy, first, second = read(tmp_path, "label", "normal", word, other)
    assert [case.labels.get(left_open) for case in (healthy, first, second)] == [False, None, True]


@pytest.mark.parametrize(
    ("header", "rows", "right"),
    [
        (
            "adjudicated_dr_grade\tadjudicated_gradable",
            ("0\t1", "2\t1", "\t0"),
            "normal|refer grade=2|- unfit",
        ),
        ("dr\tgood_quality", ("0\t1", "1\t0"), f"normal|refer {DR} unfit"),
        ("dr_grade\tgradable\teyeq", ("0\t1\treject", "0\t0\tgood"), "normal|normal unfit"),
        ("label\tImage quality", ("normal\tGood", "amd\tPoor"), "normal|refer amd unfit"),
        ("glaucoma\tungradable", ("no\tno", "\tyes"), "normal|- unfit"),
        (
            "DR grade\tDME",
            ("0\tno", "1\tCSME", "ungradable\t"),
            "normal|refer macular_oedema grade=1|- unfit",
        ),
        ("retinopathy\tmacular_oedema", ("none\t0", "\t0", "PDR\t0"), "normal|-|refer grade=4"),
        (
            "Grado de RD\tEMD",
            ("sin RD\tno", "leve\tno", "severa\tsí"),
            "normal|- grade=1|refer macular_oedema grade=3",
        ),
        ("dry AMD\twet AMD", ("0\t0", "1\t0", "0\t1"), "normal|refer amd|refer amd wet_amd"),
        ("BRVO\tCRVO", ("0\t0", "0\t1"), "normal|refer vascular_occlusion"),
        ("dr\tdr_grade", ("0\t0", "1\t1", "1\t3"), f"normal|- {DR} grade=1|refer {DR} grade=3"),
        ("referable DR\tdr_grade", ("0\t0", "0\t1", "1\t2"), f"normal|- grade=1|refer {DR} grade=2"),
        ("label\tcataract", ("No DR\t0", "No DR\t1", "cataract\t1"), "normal|refer cataract|refer cataract"),
        ("refer", ("no", "yes"), "normal|refer abnormal"),
        ("normal\tglaucoma", ("1\t0", "0\t1", "0\t0"), "normal|refer glaucoma|refer"),
        ("label", ("0 - No DR", "1 - Mild", "Severe (3)"), "normal|- grade=1|refer grade=3"),
        ("label\tsex\tage\tsmoker\tIOP\tHbA1c\tnotes", ("NAD\t1\t3\t1\t9\t7\tcataract next year",), "normal"),
        ("label\tfamily history of glaucoma\tprediction", ("normal\t1\tamd",), "normal"),
        (
            "label\tvillage\toperator\tcylinder",
            ("normal\tSan Luis\t1\t-0.5", "amd\tItá\t2\t1.25"),
            "normal|refer amd",
        ),
        (
            "DR grade (0-4)\tDME (Y/N)\tGlaucoma (1=yes, 0=no)",
            ("0\tN\t0", "2\tN\t1"),
            "normal|refer glaucoma grade=2",
        ),
        (
            "label\tExam ID\tEthnicity\tcomments",
            ("NAD\t1\tOther\tblurry", "amd\t2\tMaya\t"),
            "normal|refer amd",
        ),
        ("Befund", ("normal", "Glaukom"), "normal|refer glaucoma"),
    ],
)
def test_certain_columns(tmp_path, header, rows, right):
    assert "|".join(map(summary, read(tmp_path, header, *rows))) == right
    assert not (tmp_path / "labels.toml").exists()


@pytest.mark.parametrize(
    ("header", "rows", "named", "guessed"),
    [
        ("label", ("1 - No DR", "2 - Mild", "3 - Moderate"), "'2 - Mild'", "normal|- grade=1|refer grade=2"),
        ("dr_grade", ("1", "2", "5"), "no 0", "normal|- grade=1|refer grade=4"),
        (
            "diagnosis\tadjudicated_dme",
            ("0\t0", "1\t0", "4\t1"),
            "'4'",
            "normal|- grade=1|refer macular_oedema grade=4",
        ),
        ("grade", ("0", "1", "3"), "'grade'", "normal|- grade=1|refer grade=3"),
        ("DR", ("0", "1", "2"), "'DR'", "normal|- grade=1|refer grade=2"),
        ("dr\tpseudophakic", ("0\t1", "1\t0"), "'pseudophakic'", f"normal|refer {DR}"),
        ("label\tsharp", ("normal\tyes", "amd\tno"), "'sharp'", "normal|refer amd"),
        ("Label (0=normal, 1=glaucoma)", ("0", "1"), "0=normal", "normal|refer glaucoma"),
        ("dr\tAMD (age-related)", ("0\t0", "0\t1"), "age-related", "normal|refer amd"),
        ("dr\tnotes", ("0\tNAD", "0\tPOAG"), "'notes'", "normal|refer glaucoma"),
        ("dr\tspecks", ("0\tnone", "1\tfew", "1\tmany"), "'specks'", f"normal|refer {DR}|refer {DR}"),
        ("label\thypertensive", ("amd\tyes",), "'hypertensive'", "refer amd hypertensive_retinopathy"),
        ("blot", ("0", "1"), "'blot'", "normal|refer blot"),
        ("glaucoma", ("x", ""), "only yes and empty", "refer glaucoma|normal"),
        ("glaucoma", ("1", "2"), "'1'", "refer glaucoma|normal"),
        ("label\tquality", ("normal\t1", "amd\t0"), "'quality'", "normal|refer amd unfit"),
        (
            "label\tOther findings",
            ("amd\tcoloboma", "normal\t"),
            "'Other findings'",
            "refer amd coloboma|normal",
        ),
        (
            "Diagnosis 1\tDiagnosis 2",
            ("amd\tcataract", "normal\t"),
            "'Diagnosis 2'",
            "refer amd cataract|normal",
        ),
        ("label\tfinding", ("amd\tcataract", "normal\t"), "'finding'", "refer amd cataract|normal"),
        ("label", ("normal", "coloboma"), "'coloboma'", "normal|refer coloboma"),
        ("label", ("clear", "glaucma", "amd"), "'glaucma'", "normal|refer glaucoma|refer amd"),
        ("No DR\tMild\tPDR", ("1\t0\t0", "0\t0\t1"), "'PDR'", "normal|refer grade=4"),
    ],
)
def test_a_question_names_its_cause_and_offers_guesses(tmp_path, header, rows, named, guessed):
    for _ in range(2):  # the draft is not taken for an answer
        with pytest.raises(DataError, match=named):
            read(tmp_path, header, *rows)
    confirm(tmp_path)
    assert "|".join(map(summary, read_cases([tmp_path]))) == guessed


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("dr\tdr_grade", ("0\t3",)),
        ("dr\tdr_grade", ("1\t0",)),
        ("amd\twet AMD", ("0\t1",)),
        ("label", ("mild NPDR, PDR",)),
        ("label\trefer", ("normal\tyes",)),
    ],
)
def test_a_row_that_contradicts_itself(tmp_path, header, rows):
    with pytest.raises(DataError, match="row 2"):
        read(tmp_path, header, *rows)


def test_the_normal_class_may_differ_only_by_a_sign(tmp_path):
    assert list(map(summary, read(tmp_path, "label", "DR-", "DR+", normal="DR-"))) == [
        "normal",
        f"refer {DR}",
    ]


def test_free_text_for_a_diagnosis_is_refused(tmp_path):
    with pytest.raises(DataError, match="the limit is 200"):
        read(tmp_path, "diagnosis", *(f"seen {number} times" for number in range(201)))


def test_two_classes_need_only_the_normal_one_named(tmp_path):
    cases = read(tmp_path, "label", "clear", "coloboma", "ungradable", normal="clear")
    assert list(map(summary, cases)) == ["normal", "refer coloboma", "- unfit"]
    with pytest.raises(DataError, match="'smudged'"):
        read(tmp_path, "label", "clear", "coloboma", "smudged", normal="clear")


@pytest.mark.parametrize(
    ("folders", "right"),
    [
        ("normal|coloboma|CMV retinitis", "normal|refer coloboma|refer cmv_retinitis"),
        ("sin patología|DMAE húmeda|borrosa", "normal|refer amd wet_amd|- unfit"),
        ("No_DR|Mild|Severe", "normal|- grade=1|refer grade=3"),
        ("DR/mild|DR/moderate|normal", "- grade=1|refer grade=2|normal"),
        ("glaucoma/normal|glaucoma/early", "normal|refer glaucoma"),
        ("glaucoma/negative|glaucoma/positive", "normal|refer glaucoma"),
        ("normal|abnormal/amd|abnormal/cataract", "normal|refer amd|refer cataract"),
        ("sano|RD", f"normal|refer {DR}"),
        ("glaucoma/yes|glaucoma/no|amd/yes", "refer glaucoma|normal|refer amd"),
        ("north/normal|other/amd|other/normal", "normal|refer amd|normal"),
        ("normal|amd/wet|amd/dry", "normal|refer amd wet_amd|refer amd"),
    ],
)
def test_class_folders_that_need_no_file(tmp_path, folders, right):
    files = [f"{folder}/{number}.jpg" for number, folder in enumerate(folders.split("|"))]
    cases = {case.name: case for case in read_cases([make(tmp_path, *files)])}
    assert "|".join(summary(cases[file]) for file in files) == right


@pytest.mark.parametrize(
    "name", ["glaucma", "normal2", "to review", "bad photos", "duplicates", "mild", "glaucoma_treated", "2"]
)
def test_a_folder_that_may_be_no_disease_is_asked_about(tmp_path, name):
    with pytest.raises(DataError, match=repr(name)):
        read_cases([make(tmp_path, "normal/a.jpg", "amd/b.jpg", f"{name}/c.jpg")])


def test_a_folder_of_zeros_and_ones_for_each_disease(tmp_path):
    with pytest.raises(DataError, match="'amd 1'"):
        read_cases([make(tmp_path, "amd/0/a.jpg", "amd/1/b.jpg", "glaucoma/0/c.jpg", "glaucoma/1/d.jpg")])
    confirm(tmp_path)
    assert "|".join(map(summary, read_cases([tmp_path]))) == "normal|refer amd|normal|refer glaucoma"


def test_a_doubtful_table_does_not_turn_its_sites_into_classes(tmp_path):
    make(tmp_path, "north/a.jpg", "south/b.jpg", "south/c.jpg", t_csv="image,label\na,normal\nb,smudged")
    with pytest.raises(DataError):
        read_cases([tmp_path])
    confirm(tmp_path)
    assert list(map(summary, read_cases([tmp_path]))) == ["normal", "refer smudged"]


@pytest.mark.parametrize("seed", range(60))
def test_a_confirmed_draft_leaves_no_question(tmp_path, seed):
    rng = random.Random(seed)
    headers = 'label|dx|DR|grade|DME|x "y"|gradable|quality|refer|Other|blot|split|eye|dr_grade|ROP stage|#'
    words = [*UNCERTAIN.split("|"), *"|".join(CERTAIN.values()).split("|"), "a\\b", "眼底", "\x7f", "=1+1"]
    columns = {
        header: rng.choice([rng.sample(words, 3), ["0", "1", ""], ["1", "2", "7"], ["yes", "no", "maybe"]])
        for header in rng.sample(headers.split("|"), rng.randint(1, 3))
    }
    rows = ["\t".join(rng.choice(cells) for cells in columns.values()) for _ in range(6)]
    if survey_cases([table(tmp_path, "\t".join(columns), *rows)]).questions:
        with pytest.raises(DataError):
            read_cases([tmp_path])
        confirm(tmp_path)
    survey = survey_cases([tmp_path])
    assert not survey.questions
    assert {problem.kind for problem in survey.problems} <= {"conflict", "unlabelled"}

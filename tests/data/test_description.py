"""labels.toml, its twin in Python, and the splits that data states."""

import pytest
from data.read_layouts import confirm, make, summary, write

from fundus_runtime.data import Description, read_cases, survey_cases
from fundus_runtime.data.splits import split_cases
from fundus_runtime.errors import DataError

FILES = ("a.jpg", "b.jpg", "c.jpg", "old/d.jpg")
TABLE = "scan,who,code,Nivel,blot\na,P1,A,1,0\nb,P2,B,3,0\nc,P3,C,9,1\nd,P4,Z,1,0\n"
TOML = """
harmless = ["blot"]
columns = { scan = "image", who = "patient", code = "diagnosis", nivel = "grade dr_grade", blot = "finding" }
files = { "old/**" = "ignore" }
split = { test = ["P2"] }

[words]
A = "normal"
B = "wet AMD + finding tear"
C = "ignore"
Nivel = { 1 = "dr_grade 0", 3 = "dr_grade 2", 9 = "unfit" }
"""
SAME = Description(
    columns={
        "scan": "image",
        "who": "patient",
        "code": "diagnosis",
        "Nivel": "grade dr_grade",
        "blot": "finding",
    },
    words={
        "a": "normal",
        "B": "wet_amd + tear",
        "C": "ignore",
        "Nivel": {1: "no", 3: "moderate NPDR", 9: "unfit"},
    },
    files={"old/**": "ignore"},
    split={"test": ["P2"]},
    harmless=["blot"],
)


def test_the_file_and_the_object_state_the_same(tmp_path):
    given = read_cases([make(tmp_path, *FILES, t_csv=TABLE)], description=SAME)
    assert (
        read_cases([make(tmp_path, labels_toml="\ufeff" + TOML)]) == read_cases([tmp_path / "t.csv"]) == given
    )
    assert [(summary(case), case.patient, case.split) for case in given] == [
        ("normal", "P1", "train"),
        ("refer amd tear wet_amd grade=2", "P2", "test"),
        ("- blot unfit", "P3", "train"),
    ]


def test_a_description_elsewhere(tmp_path):
    make(tmp_path / "data", *FILES, t_csv=TABLE)
    assert len(read_cases([write(tmp_path / "mine.toml", 'folder = "data"' + TOML)])) == 3


def test_patterns_name_the_levels_of_folders(tmp_path):
    description = Description(files={"{diagnosis}/{patient}/{camera}-{eye}.jpg": "image"}, words={"k": "amd"})
    (case,) = read_cases([make(tmp_path, "k/Ana/Topcon-OI.jpg")], description=description)
    assert (summary(case), case.patient, case.camera, case.eye) == ("refer amd", "Ana", "topcon", "left")


def doubtful(root):
    with pytest.raises(DataError, match=r"best guesses are in .*labels.toml"):
        read_cases([make(root, *FILES[:3], t_csv="image,label\na,normal\nb,smudged\nc,amd")])
    return root / "labels.toml"


def test_a_guess_is_corrected_and_confirmed(tmp_path):
    assert '"smudged" = "finding smudged"  # guess' in doubtful(tmp_path).read_text()
    confirm(tmp_path, ('"finding smudged"', '"unfit"'))
    assert list(map(summary, read_cases([tmp_path]))) == ["normal", "- unfit", "refer amd"]


def test_an_edited_draft_is_neither_used_nor_replaced(tmp_path):
    file = doubtful(tmp_path)
    edited = write(file, file.read_text().replace('"finding smudged"', '"unfit"')).read_text()
    with pytest.raises(DataError, match="not confirmed"):
        read_cases([tmp_path])
    assert file.read_text() == edited


def test_an_untouched_draft_does_not_outlive_its_question(tmp_path):
    doubtful(tmp_path)
    assert len(read_cases([make(tmp_path, t_csv="image,label\na,normal\nb,blurry\nc,amd")])) == 3


def test_a_new_word_is_asked_about_and_the_users_file_is_kept(tmp_path):
    file = doubtful(tmp_path)
    confirm(tmp_path)
    before = file.read_text()
    with pytest.raises(DataError, match=r'\[words."label"\]\n"streak" = "finding streak"'):
        read_cases([make(tmp_path, t_csv="image,label\na,normal\nb,smudged\nc,streak")])
    assert file.read_text() == before


def test_a_survey_and_a_python_description_write_nothing(tmp_path):
    make(tmp_path, "a.jpg", "b.jpg", t_csv="image,label\na,normal\nb,smudged")
    assert survey_cases([tmp_path]).questions
    with pytest.raises(DataError, match='"smudged" = '):
        read_cases([tmp_path], description=Description())
    assert not (tmp_path / "labels.toml").exists()


def test_where_no_draft_can_be_written_the_message_holds_it(tmp_path):
    root = make(tmp_path / "data", "a.jpg", "b.jpg", t_csv="image,label\na,normal\nb,smudged")
    (root / "labels.toml").mkdir()
    with pytest.raises(DataError, match="cannot be written") as error:
        read_cases([root])
    saved = write(tmp_path / "mine.toml", "folder =" + str(error.value).partition("folder =")[2])
    assert list(map(summary, read_cases([saved]))) == ["normal", "refer smudged"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[words]\nA = normal", "line 2"),
        ("x = " + "[" * 5000, "not valid TOML"),
        ("[colums]", "'colums' is not an entry"),
        ('columns = "image"', "must be a table"),
        ('columns = { a = "picture" }', r"\[columns\] 'a': 'picture'"),
        ('columns = { a = "grade" }', "grade dr_grade"),
        ('columns = { lable = "ignore" }', "'lable', but no table"),
        ("words = { a = 1 }", "quotation marks"),
        ('words = { a = "normla" }', "'normla' is not a meaning"),
        ('words = { a = "mild" }', "'mild' is not a meaning"),
        ('words = { a = "" }', "not a meaning"),
        ('words = { a = "dr_grade 7" }', "from 0 to 4"),
        ('words = { a = "normal + amd" }', "both normal and not"),
        ('words = { a = { b = { c = "amd" } } }', "quotation marks"),
        ('files = { "{who}/*" = "image" }', "not a pattern"),
        ('files = { "*" = "skip" }', "'skip' is not what a file"),
        ("masks = { disc = [1, 2] }", "quotation marks"),
        ('split = { holdout = ["a"] }', "train, validation or test"),
        ('split = { test = "a" }', "a list"),
        ('split = { test = ["nobody"] }', "'nobody'"),
        ('layout = "odri"', "no layout 'odri'"),
        ("folder = 3", "folder must be"),
        ('confirmed = "yes"', "confirmed = true"),
    ],
)
def test_mistakes_in_a_description(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        read_cases([make(tmp_path, "a.jpg", t_csv="image,label\na,amd", labels_toml=text)])


def test_a_description_further_down_is_not_passed_over(tmp_path):
    make(tmp_path / "north", *FILES, t_csv=TABLE, labels_toml=TOML)
    with pytest.raises(DataError, match="describes its own folder"):
        read_cases([tmp_path])


@pytest.mark.parametrize(
    ("files", "texts", "right"),
    [
        ("train/amd/a|val/normal/b|test/amd/c", {}, "train validation test"),
        ("amd/Training Set/a|normal/b|amd/test2020/c", {}, "train train test"),
        ("train/amd/a|train/normal/b", {}, "None None"),
        ("test/amd/a|test/normal/b", {}, "None None"),
        ("blood test/amd/a|north/normal/b", {}, "None None"),
        ("train/amd/a|test/normal/b", {"labels_toml": 'split = "hash"'}, "None None"),
        ("amd/a|normal/b", {"labels_toml": 'split = { validation = ["normal/*"] }'}, "None validation"),
        (
            "a|b|c",
            {"t_csv": "image,label,split\na,amd,Train\nb,amd,val\nc,amd,prueba"},
            "train validation test",
        ),
        ("a|b", {"t_csv": "image,label,set\na,amd,A\nb,amd,B"}, "None None"),
        ("a|b", {"train_csv": "image,label\na,amd", "testLabels_csv": "image,label\nb,amd"}, "train test"),
        ("train/1|test/1", {"t_csv": "image,label,split\n1,amd,train\n1,normal,test"}, "train test"),
    ],
)
def test_stated_splits(tmp_path, files, texts, right):
    names = [f"{name}.jpg" for name in files.split("|")]
    cases = {case.name: case for case in read_cases([make(tmp_path, *names, **texts)])}
    assert " ".join(str(cases[name].split) for name in names) == right


def test_an_unknown_part_is_asked_about(tmp_path):
    with pytest.raises(DataError, match="'holdout' under 'split'"):
        read_cases([make(tmp_path, "a.jpg", "b.jpg", t_csv="image,label,split\na,amd,train\nb,amd,holdout")])


def test_both_eyes_of_a_patient_end_in_one_part(tmp_path, caplog):
    parts = split_cases(read_cases([make(tmp_path, "train/amd/7_left.jpg", "test/normal/7_right.jpg")]))
    assert len(parts["test"]) == 2
    assert "divides 1 patients" in caplog.text

import json

import pytest
from click.testing import CliRunner

from fundus_edge.cli import main
from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.data import read_cases
from fundus_runtime.errors import RunError
from fundus_training.recipes import PAPERS, recipe_file
from fundus_training.recipes.teachers.recipe_file import RecipeFile, read_recipe_file
from fundus_training.recipes.teachers.task import task_for

PLAIN = '[[member]]\nbackbone = "resnet18"\npreprocess = ["clahe"]\n'


def read(tmp_path, text, **options):
    (tmp_path / "mine.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_recipe_file(tmp_path / "mine.toml", **options)


@pytest.mark.parametrize("published", [False, True])
@pytest.mark.parametrize(
    "name", ["toxoplasmosis-benchmark", "focal-correntropy", "disc-fusion", "trio", "dr-active"]
)
def test_a_printed_recipe_is_the_recipe(tmp_path, name, published):
    assert name in CliRunner().invoke(main, ["recipes"]).output
    method = read(tmp_path, CliRunner().invoke(main, ["recipes", name]).output, published=published)
    assert (
        method
        == read_recipe_file(PAPERS[name], published=published)
        == RecipeFile.checked(json.loads(method.model_dump_json()))
    )
    assert method != read_recipe_file(PAPERS[name], published=not published)


def test_defaults_published_settings_and_combinations(tmp_path):
    text = """
    [defaults]
    epochs = 2
    size = 96
    published = { epochs = 200, size = 224 }
    [[member]]
    name = "net"
    size = 64
    each = { backbone = ["resnet18", "vgg16"] }
    tune = { hidden = [[8], [16, 4]] }
    """
    members = read(tmp_path, text, published=True).members
    assert [(one.name, one.contest) for one in members[1:3]] == [
        ("net-resnet18-16+4", "net-resnet18"),
        ("net-vgg16-8", "net-vgg16"),
    ]
    assert {(one.epochs, one.size) for one in members} == {(200, 64)}
    assert read(tmp_path, text).members[0].epochs == 2


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("resnet18", "ResNet18").replace("backbone", "Backbone").replace("member", "Member"),
        PLAIN.replace('["clahe"]', '"CLAHE"'),
        PLAIN + "rate = 0.001\nbatch = 16\n",
    ],
)
def test_a_file_as_people_type_it(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, PLAIN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", r"no \[\[member"),
        ("member = [1]", "must be a table"),
        ("[[member]\n", "line 1"),
        (PLAIN.encode("utf-16"), "utf-8"),
        (PLAIN + "epoch = 3", "Did you mean 'epochs'"),
        (PLAIN + 'epochs = "3"', "epochs of member 1: .*number"),
        (PLAIN + "epochs = nan", "epochs of member 1"),
        (PLAIN + "size = 0", "size of member 1: .*32"),
        (PLAIN + "batch = true", "batch_size of member 1: .*integer"),
        (PLAIN + 'loss = "dice"', "no loss for the dense head"),
        (PLAIN + 'head = "svm"', "no backbone for the svm"),
        (PLAIN + 'head = "unet"', "needs a classifier"),
        (PLAIN + 'augment = ["spin"]', "augment of member 1: .spin."),
        (PLAIN + "each = { size = 64 }", "list of values"),
        (PLAIN + f"each = {{ size = {[*range(64, 99)]}, batch = {[*range(2, 99)]} }}", "more than 200"),
        (PLAIN + 'name = "teacher"', "is taken"),
        (PLAIN * 2, "is taken"),
        (PLAIN.replace("resnet18", "inception_v3") + "size = 64", "size of 75"),
        ('task = "regression"\n' + PLAIN, "task: .regression."),
        (PLAIN + "[student]\nstart = 'imagnet'", r"student.*Did you mean 'imagenet'"),
        ("folds = 1\n" + PLAIN, "folds"),
        (PLAIN + "#" * 200_000, "larger than"),
        ("a = " + "[" * 5000, "Cannot use"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    with pytest.raises(RunError, match=cause):
        read(tmp_path, text)


def test_a_members_name_cannot_leave_the_run(tmp_path):
    assert "/" not in read(tmp_path, PLAIN + 'name = "../../x"').members[0].name


def test_an_unknown_recipe_lists_the_known_ones():
    with pytest.raises(RunError, match=r"default.*trio"):
        recipe_file("tiro")


def test_trio_finds_its_twelve_diseases_in_rfmids_table(shared_data, tmp_path):
    (table,) = (shared_data / "rfmid_labels").glob("*.csv")
    (tmp_path / table.name).write_bytes(table.read_bytes())
    for number in range(1, 1921):
        (tmp_path / f"{number}.png").write_bytes(SAMPLE_PHOTOGRAPH.read_bytes())
    trio = read_recipe_file(PAPERS["trio"])
    assert len(task_for(trio.task, trio.labels, read_cases([tmp_path])).labels) == 12

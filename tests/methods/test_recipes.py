"""Each published recipe, and one of a user's, from photographs to a bundle."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from training.clinic import needs_downloads, photograph, write_clinic

from fundus_edge import SAMPLE_PHOTOGRAPH, Screener, export, from_bgr, read_cases, train
from fundus_edge.cli import main
from fundus_runtime.errors import RunError
from fundus_training.models.backbones import BACKBONES
from fundus_training.recipes.teachers.recipe_file import read_recipe_file
from fundus_training.recipes.teachers.teacher import teacher_file
from fundus_training.recipes.teachers.trial import Outputs

EXAMPLE = Path(__file__).parents[2] / "examples" / "recipe.toml"
LIGHT = ("mobilenetv2", "small_cnn")
OWN = """
task = "labels"
student_steps = 10
[student]
backbone = "small_cnn"
[[member]]
backbone = "small_cnn"
size = 32
epochs = 2
sampler = "smote-tomek"
loss = "focal-correntropy"
"""


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    return write_clinic(tmp_path_factory.mktemp("data") / "clinic", 40)


@pytest.fixture
def few_members(monkeypatch):
    """A paper's file with one member of each kind, on light backbones. The others differ only in a name."""

    def read(path, published):
        method, kept = read_recipe_file(path, published=published), {}
        for member in method.members:
            light = {"backbone": "resnet18"} if member.head != "svm" and member.backbone not in LIGHT else {}
            kind = member.head, member.deploy, member.contest and member.name
            if member.deploy or member.flipped:
                kept.setdefault(kind, member.model_copy(update=light))
        return method.model_copy(update={"members": tuple(kept.values()), "folds": 0})

    monkeypatch.setattr("fundus_training.training.read_recipe_file", read)


def table(clinic, file, header, row):
    rows = [f"{clinic}/images/{number}.jpg,{row(number)}" for number in range(40)]
    file.write_text("\n".join([f"image,{header}", *rows]))
    return file


def trained(data, out, recipe, budget=0.05, **options):
    with needs_downloads():
        run = train(data, out, recipe=recipe, budget=budget, match_eyes=False, size=64, **options)
    return run, run.metrics["members"]


def student_has_learned(run, label):
    """From ImageNet's weights, which know no retina, to ranking held-out photographs."""
    (spec,), imagenet = run.plan.specs, BACKBONES["mobilenetv2"].imagenet.load()
    weights, first, last = run.weights(spec), "conv_stem/kernel", "blocks.4.2.conv_pwl/kernel"
    assert np.array_equal(weights[first], imagenet[first]) and not np.allclose(weights[last], imagenet[last])
    losses = [point["validation_loss"] for point in run.metrics["history"][spec.name] if "loss" not in point]
    assert min(losses) < 0.8 * losses[0]
    assert all(run.metrics[part]["findings"][label]["auc"]["value"] > 0.9 for part in ("validation", "test"))


def exported(run):
    report = export(run, run.folder / "student.fundus", method="float32")
    assert list(report.distillation) == ["teacher", "student"]
    return Screener(run.folder / "student.fundus")


def test_the_example_recipe_ends_in_a_gated_int8_bundle_that_has_learned(clinic, tmp_path):
    from skimage.data import coffee

    run, members = trained(clinic, tmp_path / "run", EXAMPLE, 0.4, paper_split=True, learning_rate=1.5e-3)
    assert members["teacher"]["test"]["auc"]["value"] > 0.9 and members["teacher"]["paper_split"]["test"]
    bundle = str(tmp_path / "mine.fundus")
    printed = CliRunner().invoke(
        main,
        ["export", str(run.folder), "--out", bundle, "--method", "post-training"],
        catch_exceptions=False,
    )
    assert "teacher" in printed.output and "student" in printed.output
    screener = Screener(bundle)
    results = [screener.screen(from_bgr(photograph(seed, seed % 2)[0])) for seed in range(100, 108)]
    assert [result.findings["scar"].positive for result in results] == [False, True] * 4
    assert screener.screen(coffee()).decision == "retake"
    assert "50% a teacher's" in screener.manifest.card["method"]


def test_toxoplasmosis_benchmark(few_members, clinic, tmp_path):
    run, members = trained(clinic, tmp_path / "run", "toxoplasmosis-benchmark", folds=2)
    assert {file.stem for file in run.folder.glob("pictures/*.png")} == members.keys() - {
        "teacher",
        "student",
    }
    assert members["mobilenetv2"]["parameters"] == 2_223_872 + 1281 * 512 + 513
    assert members["mobilenetv2"]["folds"]["auc"]["n"] == len(run.parts["train"]) + len(
        run.parts["validation"]
    )
    assert members["teacher"]["test"].keys() >= {"accuracy", "dice"}
    student_has_learned(run, "scar")


def test_focal_correntropy(few_members, clinic, tmp_path):
    data = table(clinic, tmp_path / "t.csv", "label", lambda n: "amd" if n % 2 else "healthy")
    run, members = trained(data, tmp_path / "run", "focal-correntropy")
    assert members["teacher"]["chosen"] in ("small_cnn", "densenet121")
    assert members["small_cnn-cross-entropy-flipped0.2"]["test"]["kappa"]
    student_has_learned(run, "amd")


def test_disc_fusion_finds_discs_and_takes_crops_as_given(few_members, tmp_path):
    sample = cv2.imread(str(SAMPLE_PHOTOGRAPH))
    for number in range(40):
        folder = tmp_path / "discs" / ("glaucoma" if number % 2 else "normal")
        folder.mkdir(parents=True, exist_ok=True)
        pixels = sample.copy()
        pixels[540 : 540 + 40 * (number % 2), 270:370] = (10, 10, 60)
        given = pixels[470 + number : 810 + number, 55:395] if number > 7 else pixels[::3, ::3]
        cv2.imwrite(str(folder / f"{number}.png"), (given * (1 - number / 200)).astype(np.uint8))
    run, members = trained(tmp_path / "discs", tmp_path / "run", "disc-fusion", batch_size=8)
    assert list(members["teacher"]["weights"]) == ["vgg16", "svm"] and len(run.fold.cases) == 40
    for case in run.parts["train"]:
        green = run.cache.load(case).pixels[..., 1]
        assert green[60:120, 60:120].mean() > green.mean() + 15
    student_has_learned(run, "glaucoma")


def test_trio_takes_rfmid(few_members, tmp_path):
    (data := tmp_path / "rfmid").mkdir()
    rows = ["ID,Disease_Risk,DR,ARMD,MH"]
    for number in range(40):
        cv2.imwrite(str(data / f"{number}.png"), photograph(number, number % 2)[0])
        rows.append(f"{number},{number % 2},{int(number % 4 == 1)},{number % 2},0")
    (data / "RFMiD_Training_Labels.csv").write_text("\n".join(rows))
    run, members = trained(data, tmp_path / "run", "trio")
    assert members["efficientnet_b3"]["chosen"] and members["teacher"]["test"]["auc amd"]["value"] > 0.9
    student_has_learned(run, "amd")
    assert run.metrics["test"]["findings"].keys() == {"amd", "diabetic_retinopathy"}


def test_dr_active(few_members, clinic, tmp_path):
    data = table(clinic, tmp_path / "t.csv", "dr_grade", lambda number: (0, 2, 0, 3)[number % 4])
    run, members = trained(data, tmp_path / "run", "dr-active")
    curves = [point for one in members.values() for point in one.get("learning_curve", ())]
    assert {point["picker"] for point in curves} == {"gradient-length", "random"}
    student_has_learned(run, "diabetic_retinopathy")
    assert run.plan.specs[0].masks == ("lesions",) and run.metrics["test"]["grades"]["dr_grade"]["n"]


def test_whole_networks_learn_from_fresh_views_as_the_papers_do(clinic, tmp_path):
    (recipe := tmp_path / "own.toml").write_text("""
    student_steps = 2
    student = { backbone = "small_cnn" }
    [defaults]
    backbone = "small_cnn"
    size = 48
    augment = ["flips"]
    [[member]]
    head = "flat"
    optimiser = "sgd"
    rate = 0.01
    decay = "plateau"
    [[member]]
    name = "unet"
    head = "unet"
    hidden = [16]
    rate = 0.003
    """)
    teacher = trained(clinic, tmp_path / "run", recipe, 1.0)[1]["teacher"]["test"]
    assert teacher["auc"]["value"] > 0.9 and teacher["dice"]["value"] > 0.6


def test_adding_a_disease_changes_no_other_detector(clinic, tmp_path):
    (recipe := tmp_path / "own.toml").write_text(OWN)
    found = []
    for header, row in (("myopia", lambda n: n % 2), ("amd,myopia", lambda n: f"{n // 2 % 2},{n % 2}")):
        cases = read_cases(table(clinic, tmp_path / "t.csv", header, row))
        run = trained({"train": cases[:30], "validation": cases[30:]}, tmp_path / header, recipe)[0]
        found.append(Outputs.load(teacher_file(run)).probabilities[:, -1])
    assert found[0] == pytest.approx(found[1], abs=1e-5) and found[0].std() > 0


def test_a_run_goes_on_only_with_the_same_recipe_and_exports_without_its_file(clinic, tmp_path):
    (recipe := tmp_path / "own.toml").write_text(OWN)
    run, members = trained(clinic, tmp_path / "run", recipe)
    run.metrics_file.unlink()
    assert trained(clinic, tmp_path / "run", recipe, callback=pytest.fail)[1] == members
    run.metrics_file.rename(tmp_path / "metrics.json")
    recipe.write_text(OWN + "gamma = 1")
    with pytest.raises(RunError, match="recipe file has changed"):
        trained(clinic, tmp_path / "run", recipe)
    (tmp_path / "metrics.json").rename(run.metrics_file)
    recipe.unlink()
    assert "scar" in exported(run).screen(SAMPLE_PHOTOGRAPH).findings

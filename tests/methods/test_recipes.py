"""Each published recipe, and one of a user's, from photographs to a bundle."""

import json
from pathlib import Path

import cv2
import pytest
from click.testing import CliRunner
from training.clinic import photograph, write_clinic

from fundus_edge import SAMPLE_PHOTOGRAPH, Screener, export, from_bgr, train
from fundus_edge.cli import main
from fundus_runtime.bench.cli import main as bench
from fundus_runtime.errors import RunError
from fundus_training.methods.experiment import method_of, teacher_file
from fundus_training.methods.rounds import run_round
from fundus_training.methods.study import Answers, Study
from fundus_training.methods.task import Task

EXAMPLE = Path(__file__).parents[2] / "examples" / "recipe.toml"
OWN = """
task = "labels"
student_steps = 10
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


def table(clinic, file, header, row):
    rows = [f"{clinic}/images/{number}.jpg,{row(number)}" for number in range(40)]
    file.write_text("\n".join([f"image,{header}", *rows]))
    return file


def trained(data, out, recipe, budget=0.05, **options):
    try:
        run = train(data, out, recipe=recipe, budget=budget, match_eyes=False, size=128, **options)
    except RunError as error:
        if not isinstance(error.__cause__, OSError):
            raise
        pytest.skip(str(error))  # the weights cannot be downloaded
    return run, json.loads(run.metrics_file.read_text())["members"]


def exported(run):
    report = export(run, run.folder / "student.fundus", method="float32")
    assert list(report.distillation) == ["teacher", "student"]
    return Screener(run.folder / "student.fundus")


def test_the_example_recipe_ends_in_a_gated_int8_bundle_that_has_learned(clinic, tmp_path):
    from skimage.data import coffee

    run, members = trained(clinic, tmp_path / "run", EXAMPLE, 1.0, paper_split=True)
    assert members["teacher"]["test"]["auc"]["value"] > 0.9 and members["teacher"]["paper_split"]["test"]
    bundle = str(tmp_path / "mine.fundus")
    printed = CliRunner().invoke(main, ["export", str(run.folder), "--out", bundle], catch_exceptions=False)
    assert "teacher" in printed.output and "student" in printed.output
    screener = Screener(bundle)
    decisions = [
        screener.screen(from_bgr(photograph(seed, seed % 2)[0])).decision for seed in range(100, 108)
    ]
    assert decisions == ["no_referral", "refer"] * 4
    assert screener.screen(coffee()).decision == "retake"
    assert "student: auc" in CliRunner().invoke(main, ["info", bundle]).output
    assert CliRunner().invoke(bench, ["run", "--model", bundle, "--quick"]).exit_code == 0


def test_toxoplasmosis_benchmark(clinic, tmp_path):
    run, members = trained(clinic, tmp_path / "run", "toxoplasmosis-benchmark", folds=2)
    assert len(members) == 5 + 4 + 8 + 1 and len(list(run.folder.glob("pictures/*.png"))) == 17
    assert members["mobilenetv2"]["parameters"] == 2_223_872 + 1281 * 512 + 513 * 2
    assert members["vgg16"]["folds"]["auc"]["n"] == len(run.parts["train"]) + len(run.parts["validation"])
    assert members["teacher"]["test"].keys() >= {"accuracy", "dice"}
    assert "scar" in exported(run).screen(SAMPLE_PHOTOGRAPH).regions


def test_focal_correntropy(clinic, tmp_path):
    classes = ("healthy", "scar", "healthy", "vitreous_haemorrhage")
    data = table(clinic, tmp_path / "t.csv", "label", lambda n: classes[n % 4])
    run, members = trained(data, tmp_path / "run", "focal-correntropy")
    assert members["teacher"]["chosen"] in ("small_cnn", "densenet121", "efficientnet_b0", "inception_v3")
    assert sum("flipped0.2" in name for name in members) == 6
    assert list(exported(run).screen(SAMPLE_PHOTOGRAPH).findings) == ["scar", "vitreous_haemorrhage"]


def test_disc_fusion_finds_discs_and_takes_crops_as_given(clinic, tmp_path):
    sample = cv2.imread(str(SAMPLE_PHOTOGRAPH))
    for number in range(24):
        folder = tmp_path / "discs" / ("glaucoma" if number % 2 else "normal")
        folder.mkdir(parents=True, exist_ok=True)
        given = sample[470 + number : 810 + number, 55:395] if number < 8 else photograph(number, False)[0]
        cv2.imwrite(str(folder / f"{number}.png"), given)
    run, members = trained(tmp_path / "discs", tmp_path / "run", "disc-fusion")
    assert list(members["teacher"]["weights"]) == ["vgg16", "resnet18", "inception_v3", "svm"]
    for case in run.parts["train"]:
        green = run.cache.load(case).pixels[..., 1]
        assert green[60:120, 60:120].mean() > green.mean() + 15
    result = exported(run).screen(SAMPLE_PHOTOGRAPH)
    assert list(result.findings) == ["glaucoma"] and 0 < result.cup_disc_ratio < 1


def test_trio_takes_rfmid(clinic, tmp_path):
    (data := tmp_path / "rfmid").mkdir()
    rows = ["ID,Disease_Risk,DR,ARMD,MH"]
    for number in range(40):
        cv2.imwrite(str(data / f"{number}.png"), photograph(number, number % 2)[0])
        rows.append(f"{number},{number % 2},{int(number % 4 == 1)},{number % 2},0")
    (data / "RFMiD_Training_Labels.csv").write_text("\n".join(rows))
    run, members = trained(data, tmp_path / "run", "trio")
    assert members["efficientnet_b3"]["chosen"] and members["teacher"]["test"]["auc amd"]["value"] > 0.9
    assert set(exported(run).screen(SAMPLE_PHOTOGRAPH).findings) == {"amd", "diabetic_retinopathy"}


def test_dr_active(clinic, tmp_path):
    data = table(clinic, tmp_path / "t.csv", "dr_grade", lambda number: (0, 2, 0, 3)[number % 4])
    run, members = trained(data, tmp_path / "run", "dr-active")
    curves = [point for one in members.values() for point in one.get("learning_curve", ())]
    assert {point["picker"] for point in curves} == {"gradient-length", "random"}
    result = exported(run).screen(SAMPLE_PHOTOGRAPH)
    assert result.dr_grade is not None and "lesions" in result.regions


def test_whole_networks_learn_from_fresh_views_as_the_papers_do(clinic, tmp_path):
    (recipe := tmp_path / "own.toml").write_text("""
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
    hidden = [8, 8]
    rate = 0.003
    """)
    teacher = trained(clinic, tmp_path / "run", recipe, 1.0)[1]["teacher"]["test"]
    assert teacher["auc"]["value"] > 0.9 and teacher["dice"]["value"] > 0.6


def test_adding_a_disease_changes_no_other_detector(clinic, tmp_path):
    (recipe := tmp_path / "own.toml").write_text(OWN)
    data = table(clinic, tmp_path / "t.csv", "amd,scar", lambda n: f"{n // 2 % 2},{n % 2}")
    run = trained(data, tmp_path / "run", recipe)[0]
    parts = [run.parts[part] for part in ("train", "validation", "test")]
    study = Study(Task("labels", ("scar",)), run.cache, *parts, tmp_path / "alone", 0, run.settings.budget)
    alone = run_round(method_of(run)[0], study)["teacher"].said[:, 0]
    assert alone == pytest.approx(Answers.load(teacher_file(run)).said[:, 1], abs=1e-5) and alone.std() > 0


def test_a_run_goes_on_only_with_the_same_recipe_and_exports_without_its_file(clinic, tmp_path):
    (recipe := tmp_path / "own.toml").write_text(OWN)
    run, members = trained(clinic, tmp_path / "run", recipe)
    run.metrics_file.unlink()
    assert trained(clinic, tmp_path / "run", recipe)[1] == members  # timings too, so nothing ran again
    run.metrics_file.rename(tmp_path / "metrics.json")
    recipe.write_text(OWN + "gamma = 1")
    with pytest.raises(RunError, match="recipe file has changed"):
        trained(clinic, tmp_path / "run", recipe)
    (tmp_path / "metrics.json").rename(run.metrics_file)
    recipe.unlink()
    assert list(exported(run).screen(SAMPLE_PHOTOGRAPH).findings) == ["scar"]

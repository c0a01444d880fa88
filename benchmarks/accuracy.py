"""The built-in model on a part of its run that it did not learn from, and on a camera that it never saw."""

import csv
from pathlib import Path

import numpy as np
from figures import arguments, report

from fundus_edge import Screener
from fundus_runtime.evaluation.metrics import (
    auc,
    confusion,
    estimate,
    estimate_auc,
    estimate_mean,
    estimate_share,
    quadratic_kappa,
)
from fundus_runtime.evaluation.predictions import predict
from fundus_runtime.evaluation.truth import true_label
from fundus_runtime.reporting import interval
from fundus_training.recipes.builtin.labels import MILD, PROLIFERATIVE, REFERABLE, quality_of
from fundus_training.recipes.builtin.sets import key, read_table
from fundus_training.run import open_run

DR = "diabetic_retinopathy"
FIVE = ("glaucoma", "cataract", "amd", "myopia", "hypertensive_retinopathy")
NAMES = {"odir": "ODIR", "eyepacs": "EyePACS", "idrid": "IDRiD", "aptos": "APTOS"}


def of(table, *sources):
    return table.where(lambda row: row.case.source in sources)


def having(table, label, present=True):
    return table.where(lambda row: row.case.labels.get(label) is present)


def normal(table, is_normal=True):
    return table.where(lambda row: row.case.normal is is_normal)


def rate(table, test):
    return estimate_share([bool(test(row.result)) for row in table], table.groups)


def decided(table, decision):
    return rate(table, lambda result: result.decision == decision)


def called(result, finding):
    return finding in result.findings and result.findings[finding].positive


def area(table, finding):
    column = table.column(finding)
    return estimate_auc(column.labels, column.probabilities, column.groups)


def mean_area(table):
    columns = [(table.labels(name), table.probabilities(name)) for name in FIVE]

    def statistic(weights):
        drawn = np.repeat(np.arange(len(table)), weights.astype(int))
        known = [drawn[np.isfinite(labels + said)[drawn]] for labels, said in columns]
        areas = [
            auc(labels[rows] == 1, said[rows]) for (labels, said), rows in zip(columns, known, strict=True)
        ]
        return None if None in areas else float(np.mean(areas))

    return estimate(statistic, table.groups)


def mean(table, values):
    known = np.isfinite(values := np.array(values, float))
    return estimate_mean(values[known], table.groups[known])


def kappa(table):
    graded = table.where(lambda row: row.is_read and row.case.grade("dr_grade") is not None)
    truth, said = [row.case.grade("dr_grade") for row in graded], [row.result.dr_grade for row in graded]
    return estimate(lambda weights: quadratic_kappa(confusion(truth, said, weights)), graded.groups)


def is_urgent(result):
    return result.urgency == "urgent"


def ratio_error(table):
    """Against estimates that a vision-language model made from enlarged crops, of test photographs only."""
    rows = csv.DictReader(Path(__file__).with_name("cup_ratios.csv").read_text().splitlines())
    ratios = {row["photograph"]: float(row["ratio"]) for row in rows}
    read = table.where(lambda row: key(row.case) in ratios and row.result.cup_disc_ratio is not None)
    return mean(read, [abs(row.result.cup_disc_ratio - ratios[key(row.case)]) for row in read])


def retinopathy(table, name):
    yield f"{name}: referable DR, AUC", area(table, DR)
    yield f"{name}: referable DR cleared", decided(having(table, REFERABLE), "no_referral")
    yield f"{name}: grade 0 referred", decided(having(table, MILD, False), "refer")


def sides(table):
    stated = table.where(lambda row: row.case.eye and row.result.eye_seen)
    right = estimate_share([row.result.eye_seen == row.case.eye for row in stated], stated.groups)
    yield "`eye_seen` given", rate(table, lambda result: result.eye_seen)
    yield "`eye_seen` right, where it is given", right


def unseen_figures(table):
    yield from retinopathy(table, "Unseen camera")
    yield "Unseen camera: macular oedema cleared", decided(having(table, "macular_oedema"), "no_referral")
    yield "Unseen camera: DR grade, quadratic kappa", kappa(table)
    yield "Unseen camera: retaken", decided(table, "retake")
    yield from ((f"Unseen camera: {measure}", value) for measure, value in sides(table))


def figures(table):
    fit = table.where(lambda row: row.case.gradable is not False)
    odir, otfid, jsiec, acrima = (of(fit, name) for name in ("odir", "otfid", "jsiec", "acrima"))
    for source in ("eyepacs", "idrid", "aptos"):
        yield from retinopathy(of(fit, source), NAMES[source])
    graded = of(fit, *NAMES)
    yield "DR grade on ODIR, EyePACS and IDRiD: quadratic kappa", kappa(of(fit, "odir", "eyepacs", "idrid"))
    yield "Proliferative DR marked urgent", rate(having(graded, PROLIFERATIVE), is_urgent)
    mild = having(graded, REFERABLE, False).where(lambda row: row.case.normal is not False)
    yield "Grades 0 and 1 marked urgent", rate(mild, is_urgent)
    yield "ODIR: referable DR, AUC", area(odir, DR)
    yield from ((f"ODIR: {name.replace('_', ' ')}, AUC", area(odir, name)) for name in FIVE)
    yield "ODIR: mean of those five AUCs", mean_area(odir)
    yield "ODIR: diseased eyes cleared", decided(normal(odir, False), "no_referral")
    yield "ODIR: normal eyes referred", decided(normal(odir), "refer")
    yield "ODIR: normal eyes retaken", decided(normal(odir), "retake")
    yield "ACRIMA disc crops: glaucoma, AUC", area(acrima, "glaucoma")
    yield "ACRIMA disc crops: glaucoma cleared", decided(normal(acrima, False), "no_referral")
    yield "ACRIMA disc crops: others referred", decided(normal(acrima), "refer")
    yield "JSIEC: diseased eyes cleared", decided(normal(jsiec, False), "no_referral")
    for label in ("cataract", "retinal_detachment", "macular_oedema"):
        yield f"All sets: {label.replace('_', ' ')} cleared", decided(having(fit, label), "no_referral")
    hits = [called(row.result, "toxoplasmosis") == row.case.labels["toxoplasmosis"] for row in otfid]
    yield "OTFID: toxoplasmosis, accuracy", estimate_share(hits, otfid.groups)
    others = normal(of(fit, "odir", "jsiec", "idrid"), False)
    yield "Other diseases called toxoplasmosis", rate(others, lambda result: called(result, "toxoplasmosis"))
    eyepacs = of(table, "eyepacs")
    rejects, good = (eyepacs.where(lambda row, fit=fit: row.case.gradable is fit) for fit in (False, True))
    yield "EyePACS: graders' rejects cleared", decided(rejects, "no_referral")
    yield "EyePACS: graders' good and usable photographs retaken", decided(good, "retake")
    unfit = fit.where(lambda row: quality_of(row.case) not in (None, "gradable", "doubtful"))
    yield "Model-labelled unfit photographs cleared", decided(unfit, "no_referral")
    yield from ((f"ODIR: {measure}", value) for measure, value in sides(odir))
    for name, source, masks in (
        ("OTFID", "otfid", ["toxoplasmosis"]),
        ("IDRiD", "idrid", ["exudates", "haemorrhages", "disc"]),
        ("DRISHTI-GS", "drishti_crops", ["disc", "cup"]),
    ):
        yield from (
            (f"{name}: {mask}, Dice", mean(of(fit, source), of(fit, source).dice(mask))) for mask in masks
        )
    yield "Cup-to-disc ratio: distance from model-labelled ones", ratio_error(fit)


def print_findings(table):
    """On whole photographs. A specificity is on eyes that need no referral."""
    whole = table.where(
        lambda row: row.case.view == "field" and row.case.gradable is not False and row.is_read
    )
    print("| Finding | Sensitivity | Not cleared | n | Specificity |\n|---|---|---|---|---|")
    for signal in table.manifest.findings:
        sick = whole.where(lambda row, signal=signal: true_label(signal, row.case))
        found = rate(sick, lambda result, name=signal.name: called(result, name))
        held = rate(sick, lambda result: result.decision != "no_referral")
        spared = rate(normal(whole), lambda result, name=signal.name: not called(result, name))
        if found:
            found, held, spared = (interval(one.to_dict()) for one in (found, held, spared))
            print(f"| {signal.words.capitalize()} | {found} | {held} | {len(sick)} | {spared} |")
    print(f"Specificity is on {len(normal(whole))} normal eyes.\n")


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--unseen", type=Path, required=True, help="Rahim's set, which no round trains on")
    given = parser.parse_args()
    screener, card_of = Screener(given.bundle), given.bundle if given.into_card else None
    held = predict(screener, open_run(given.run).parts[given.part])
    print_findings(held)
    report(unseen_figures(predict(screener, list(read_table(given.unseen)))), card_of, "unseen_camera")
    report(figures(held), card_of)

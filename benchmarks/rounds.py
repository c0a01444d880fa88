"""Measure one round of the builtin recipe in float32, to steer the next. It never reads the test part."""

import argparse
from dataclasses import replace
from pathlib import Path

from accuracy import decided, figures, print_findings, unseen_figures
from figures import report

from fundus_converters.pack import pack
from fundus_converters.tflite import to_tflite
from fundus_edge import Screener
from fundus_runtime.bundle import network_file
from fundus_runtime.evaluation.predictions import predict
from fundus_training.models.model import build_model
from fundus_training.recipes.builtin import recipe
from fundus_training.recipes.builtin.rounds import UNSEEN_DIAGNOSES
from fundus_training.recipes.builtin.sets import read_table
from fundus_training.run import open_run
from fundus_training.weights import load_weights


def float_bundle(run, weights):
    files = {
        network_file(spec.name, "tflite"): to_tflite(build_model(spec, own, folded=True))
        for spec, own in zip(run.plan.specs, weights, strict=True)
    }
    networks = [spec.network("float32") for spec in run.plan.specs]
    return pack("round", networks, files, run.plan.signals, run.plan.masks)


def is_left_out(case):
    return any(map(case.labels.get, UNSEEN_DIAGNOSES))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("weights", type=Path, nargs=2, help="the field's and the disc's, from RUN/work")
    parser.add_argument("--unseen", type=Path, required=True, help="Rahim's set")
    parser.add_argument("--left-out", action="store_true", help="for a round that leaves diagnoses out")
    given = parser.parse_args()
    run = open_run(given.run)
    bundle = float_bundle(run, [load_weights(file) for file in given.weights])
    cases = [case for case in run.parts["validation"] if not (given.left_out and is_left_out(case))]
    validation = predict(Screener(bundle), cases)
    manifest = recipe.calibrate(run, validation)
    screener = Screener(replace(bundle, manifest=manifest))
    print_findings(validation.under(manifest))
    report(unseen_figures(predict(screener, list(read_table(given.unseen)))))
    report(figures(validation.under(manifest)))
    if given.left_out:
        new = predict(screener, [*filter(is_left_out, [*run.parts["train"], *run.parts["validation"]])])
        report([("Diagnoses that were left out: cleared", decided(new, "no_referral"))])

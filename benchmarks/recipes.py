"""A recipe's teacher beside its student and the built-in model, or its members' costs."""

import argparse
from functools import partial
from pathlib import Path

from fundus_edge import Screener
from fundus_runtime.evaluation.observe import observe
from fundus_runtime.evaluation.seen import fingerprint
from fundus_training.methods.distillation import bundle_figures, teacher_figures
from fundus_training.methods.experiment import method_of
from fundus_training.methods.heads.classifier import classifier_top
from fundus_training.methods.heads.network import Network
from fundus_training.methods.heads.segmenter import unet_top
from fundus_training.methods.report import side_by_side
from fundus_training.run import open_run


def markdown(table):
    rows = [table[0], ["---"] * len(table[0]), *table[1:]]
    print("\n".join(f"| {' | '.join(row)} |" for row in rows) + "\n")


def models(run, bundles):
    """On the test photographs that none of the models learned from."""
    screeners = {path.stem: Screener(path) for path in bundles} | {"built-in": Screener()}
    seen = {mark for one in screeners.values() for mark in one.manifest.card["trained_on"]}
    cases = [case for case in run.parts["test"] if fingerprint(case.path) not in seen]
    task, masks = method_of(run)[1], run.plan.designs[0].masks
    figures = {
        name: bundle_figures(task, screener.manifest, observe(screener, cases), masks)
        for name, screener in screeners.items()
    }
    return side_by_side("Test part", {"teacher": teacher_figures(run, cases)} | figures)


def costs(run):
    """Timed again, because a run's own timings are taken while it may share the machine."""
    (method, task), table = method_of(run), [["Member", "Parameters", "ms"]]
    for member in method.members:
        if member.head not in ("svm", "patches"):
            top = partial(unet_top, member, 1) if member.head == "unet" else None
            cost = Network(member, top or partial(classifier_top, member, len(task.outputs))).cost(30)
            table.append([member.name, f"{cost['parameters']:,}", str(cost["latency_ms"])])
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("bundles", type=Path, nargs="*", help="its student, and any other model of the task")
    parser.add_argument("--costs", action="store_true", help="only time the members")
    given = parser.parse_args()
    markdown(costs(open_run(given.run)) if given.costs else models(open_run(given.run), given.bundles))

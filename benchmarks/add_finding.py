"""How well `add-finding` learns a disease from 10, 30 and 100 photographs of it.

    python benchmarks/add_finding.py DATA --model BUNDLE --finding NAME

The bundle's networks must never have been trained on that label. Each draw takes that many photographs with
the disease, and as many without, from the train part. Figures come from the test part.
"""

from collections.abc import Sequence
from dataclasses import replace

import click
import numpy as np

from fundus_runtime.data import Case, read_cases
from fundus_runtime.data.splits import Part, split_cases
from fundus_runtime.evaluation.add_finding import examples_of, network_for, with_finding
from fundus_runtime.evaluation.metrics import Estimate, auc, estimate, estimate_mean
from fundus_runtime.evaluation.predictions import Prediction, predict
from fundus_runtime.evaluation.probe import posed_features
from fundus_runtime.reporting import Table, interval, show
from fundus_runtime.screener import Screener

SIZES = (10, 30, 100)
POOL = 150  # training photographs of each class to draw from
NAME = "added"  # the bundle may hold an untrained output of the disease's own name


@click.command()
@click.argument("data")
@click.option("--model", required=True)
@click.option("--finding", required=True)
@click.option("--draws", default=5, show_default=True)
def main(data: str, model: str, finding: str, draws: int) -> None:
    random = np.random.default_rng(0)
    screener = Screener(model, keep_features=True)
    parts = split_cases(read_cases([data]))

    def examples(part: Part) -> list[Case]:
        cases = examples_of(finding, parts[part])
        return [replace(case, labels={NAME: case.labels[finding]}) for case in cases]

    train = examples("train")
    shuffled = [train[index] for index in random.permutation(len(train))]
    sides = [[case for case in shuffled if case.labels[NAME] == ill][:POOL] for ill in (True, False)]
    pool = predict(screener, [*sides[0], *sides[1]])
    network = network_for(screener.manifest, pool)

    def readable(predictions: Sequence[Prediction]) -> tuple[list[Prediction], np.ndarray]:
        read = [row for row in predictions if row.result.findings and network in row.result.features]
        return read, np.array([row.case.labels[NAME] for row in read])

    pool, labels = readable(pool)
    features = posed_features(screener, pool, network)
    test, truth = readable(predict(screener, examples("test")))
    test_features = np.array([row.result.features[network] for row in test])
    groups = np.array([row.case.group for row in test])

    rows = []
    for size in (size for size in SIZES if size <= min(labels.sum(), (~labels).sum())):
        scores, said, claimed = [], [], []
        for _ in range(draws):
            drawn = np.concatenate(
                [random.choice(np.flatnonzero(side), size, False) for side in (labels, ~labels)]
            )
            manifest, figures = with_finding(
                screener.manifest, NAME, network, [pool[i] for i in drawn], features[drawn]
            )
            probe, signal = manifest.network(network).probes[NAME], manifest.signals[-1]
            scores.append(test_features @ probe.weights + probe.bias)
            probabilities = [signal.readouts[0].probability({f"{network}/{NAME}": one}) for one in scores[-1]]
            said.append(np.array(probabilities) >= signal.threshold)
            claimed.append(figures["auc"]["value"])
        areas, hits = [auc(truth, one) or 0 for one in scores], np.mean(said, axis=0)
        measures = (
            mean_auc(truth, scores, groups),
            mean(hits, truth, groups),
            mean(1 - hits, ~truth, groups),
        )
        cells = [interval(one and one.to_dict()) for one in measures]
        rows.append([str(size), *cells, f"{min(areas):.3f}–{max(areas):.3f}", f"{np.mean(claimed):.3f}"])
    header = ["Examples", "AUC", "Sensitivity", "Specificity", "AUC of the draws", "Cross-validated AUC"]
    title = f"{finding}: means of {draws} draws on {truth.sum()} positives and {(~truth).sum()} negatives"
    print(show([Table(f"{title} (95% intervals by patient)", header, rows)]))


def mean(values: np.ndarray, among: np.ndarray, groups: np.ndarray) -> Estimate | None:
    return estimate_mean(values[among], groups[among])


def mean_auc(truth: np.ndarray, scores: Sequence[np.ndarray], groups: np.ndarray) -> Estimate | None:
    def statistic(weights: np.ndarray) -> float | None:
        areas = [auc(truth.repeat(weights), one.repeat(weights)) for one in scores]
        return None if None in areas else float(np.mean(np.array(areas)))

    return estimate(statistic, groups)


if __name__ == "__main__":
    main()

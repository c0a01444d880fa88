"""From a folder of labelled photographs to a bundle: python train_and_export.py DATA RUN BUNDLE"""

import sys

from fundus_edge import SAMPLE_PHOTOGRAPH, Screener, export, read_cases, train


def show_validation(progress):
    if progress.validation_loss is not None:
        print(f"step {progress.step} of {progress.steps}: validation loss {progress.validation_loss:.3f}")


data, folder, bundle = sys.argv[1:]
run = train(read_cases(data), folder, quick=True, learning_rate=3e-4, callback=show_validation)
for name, figures in run.metrics["validation"]["findings"].items():
    print(name, figures["auc"])
print(f"{run.model().count_params():,} parameters")

print(export(run, bundle))
print(Screener(bundle).screen(SAMPLE_PHOTOGRAPH).reasons)

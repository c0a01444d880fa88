"""Set a site's thresholds on most of its patients, and check them on the rest.

python examples/evaluate_and_calibrate.py DATA site.fundus report.html
"""

import sys

from fundus_edge import calibrate, evaluate, write_report
from fundus_runtime.data.splits import part_of
from fundus_runtime.evaluation.inputs import labelled_cases

if len(sys.argv) != 4:
    sys.exit(__doc__)
data, bundle, report = sys.argv[1:]

cases = labelled_cases(data)
tuning = [case for case in cases if part_of(case.group) == "train"]
checking = [case for case in cases if part_of(case.group) != "train"]

calibration = calibrate(tuning, bundle, sensitivity=0.9)
evaluation = evaluate(checking, bundle, prevalence=0.1)
write_report(evaluation, report)
print(calibration, evaluation, *calibration.warnings, *evaluation.warnings, sep="\n\n")

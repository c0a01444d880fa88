"""The built-in model's calibration and thresholds, all from validation patients."""

from dataclasses import replace

from fundus_runtime.evaluation.calibration import fit_readouts
from fundus_runtime.evaluation.predictions import Prediction, Predictions
from fundus_runtime.evaluation.thresholds import ENOUGH_PATIENTS, set_thresholds, with_thresholds
from fundus_runtime.manifest import CUP_SIZE, Manifest, Readout
from fundus_training.example import RIGHT_EYE
from fundus_training.recipes.builtin.labels import MILD, is_unfit, known_labels

SPECIFICITY = 0.84  # on gradable photographs of normal eyes
# How many times a set's photographs count, so that ODIR's many do not decide alone. APTOS's copies are too
# small to be screened, and count only for the grades.
_REPEATS = {"eyepacs": 2, "idrid": 3, "mexico": 2, "aptos": 0}
# How much a finding's evidence counts: more for what is common, or blinds unnoticed.
_WEIGHTS = {"diabetic_retinopathy": 5.0, "other_abnormality": 4.0, "hypertensive_retinopathy": 0.3}
_CEILING = 0.7
# Below this, a rare finding would give its name to eyes that have something else. The catch-all refers those.
_FLOOR = 0.04
_SCARCE = 0.3  # the threshold of a signal with too few validation patients to calibrate
_URGENT_SENSITIVITY = 0.75
_SURE_OF_SIDE = 0.7

# The ratio carries over to other cameras better than either score does.
_FIELD, _DISC, _CUP = "fundus/glaucoma", "disc/glaucoma", f"disc/{CUP_SIZE}"
_GLAUCOMA = ((_FIELD, _DISC, _CUP), (_FIELD, _DISC), (_DISC, _CUP), (_FIELD,), (_DISC,))


def with_referral_thresholds(validation: Predictions) -> Manifest:
    manifest = _with_cup(validation.manifest)
    table = Predictions(manifest, (_labelled(row) for row in validation if not is_unfit(row.case)))
    signals = [signal for signal in manifest.signals if signal.role in ("finding", "detail")]
    known = [one.name for one in signals if table.column(one.name).patients(True) >= ENOUGH_PATIENTS]
    fixed = {one.name: _SCARCE for one in signals if one.name not in known} | {RIGHT_EYE: _SURE_OF_SIDE}
    table = table.under(with_thresholds(Predictions(fit_readouts(table, known), table), fixed))

    whole = table.where(lambda row: row.case.view == "field")
    steering = (row for row in whole if not (row.case.normal and row.result.defects))
    evened = Predictions(table.manifest, (row for row in steering for _ in range(_repeats(row))))
    findings = [one.name for one in manifest.findings if one.name in known]
    chosen = set_thresholds(
        evened, specificity=SPECIFICITY, only=findings, weights=_WEIGHTS, ceiling=_CEILING
    )
    floored = {one.name: max(one.threshold, _FLOOR) for one in chosen.findings}
    # The sensitivities that a cleared patient is told of must hold for the photographs that can be screened.
    referring = with_thresholds(whole.where(_repeats), floored)
    details = [name for name in known if name not in findings]
    return set_thresholds(
        whole.under(referring), specificity=SPECIFICITY, only=details, urgent_sensitivity=_URGENT_SENSITIVITY
    )


def _with_cup(manifest: Manifest) -> Manifest:
    readouts = tuple(Readout(dict.fromkeys(names, 1 / len(names))) for names in _GLAUCOMA)
    signals = (replace(one, readouts=readouts) if one.name == "glaucoma" else one for one in manifest.signals)
    return replace(manifest, signals=tuple(signals))


def _labelled(row: Prediction) -> Prediction:
    """A set that only grades retinopathy has no better normal eyes than those of grade 0."""
    case = row.case
    normal = True if case.normal is None and case.labels.get(MILD) is False else case.normal
    return replace(row, case=replace(case, labels=known_labels(case), normal=normal))


def _repeats(row: Prediction) -> int:
    return _REPEATS.get(row.case.source, 1)

"""Offline eye screening from fundus photographs. Research software, not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import fundus_runtime  # noqa: F401  (turns off the libraries' telemetry before they load)

if TYPE_CHECKING:
    from fundus_converters.finish import finish as finish
    from fundus_converters.onnx import to_onnx as to_onnx
    from fundus_converters.pack import pack as pack
    from fundus_converters.quantize import quantize as quantize
    from fundus_converters.tflite import to_tflite as to_tflite
    from fundus_edge.converting import convert as convert
    from fundus_edge.patients import PatientResult as PatientResult
    from fundus_edge.patients import screen_patients as screen_patients
    from fundus_edge.training.export import export as export
    from fundus_edge.training.train import train as train
    from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH as SAMPLE_PHOTOGRAPH
    from fundus_runtime.bundle import load_bundle as load_bundle
    from fundus_runtime.bundle import save_bundle as save_bundle
    from fundus_runtime.card import model_card as model_card
    from fundus_runtime.data import Case as Case
    from fundus_runtime.data import Description as Description
    from fundus_runtime.data import read_cases as read_cases
    from fundus_runtime.data.check import check_data as check_data
    from fundus_runtime.dust import find_dust as find_dust
    from fundus_runtime.errors import FundusError as FundusError
    from fundus_runtime.errors import PhotographError as PhotographError
    from fundus_runtime.evaluation.add_finding import add_finding as add_finding
    from fundus_runtime.evaluation.calibrate import calibrate as calibrate
    from fundus_runtime.evaluation.calibration import fit_readouts as fit_readouts
    from fundus_runtime.evaluation.evaluate import evaluate as evaluate
    from fundus_runtime.evaluation.predictions import Predictions as Predictions
    from fundus_runtime.evaluation.predictions import predict as predict
    from fundus_runtime.evaluation.predictions_csv import write_predictions as write_predictions
    from fundus_runtime.evaluation.report import write_report as write_report
    from fundus_runtime.evaluation.suggest import suggest as suggest
    from fundus_runtime.evaluation.summary import compute_metrics as compute_metrics
    from fundus_runtime.evaluation.thresholds import set_thresholds as set_thresholds
    from fundus_runtime.overlay import draw_overlay as draw_overlay
    from fundus_runtime.patient import judge_patient as judge_patient
    from fundus_runtime.photograph import find_photographs as find_photographs
    from fundus_runtime.photograph import from_bgr as from_bgr
    from fundus_runtime.result import Result as Result
    from fundus_runtime.screener import Screener as Screener
    from fundus_training.loop import Progress as Progress
    from fundus_training.models import create_model as create_model
    from fundus_training.run import Run as Run
    from fundus_training.run import open_run as open_run

# Imported on first use, so that screening never loads TensorFlow.
_HOMES = {
    "Case": "fundus_runtime.data",
    "Description": "fundus_runtime.data",
    "FundusError": "fundus_runtime.errors",
    "PatientResult": "fundus_edge.patients",
    "PhotographError": "fundus_runtime.errors",
    "Predictions": "fundus_runtime.evaluation.predictions",
    "Progress": "fundus_training.loop",
    "Result": "fundus_runtime.result",
    "Run": "fundus_training.run",
    "SAMPLE_PHOTOGRAPH": "fundus_runtime.builtin",
    "Screener": "fundus_runtime.screener",
    "add_finding": "fundus_runtime.evaluation.add_finding",
    "calibrate": "fundus_runtime.evaluation.calibrate",
    "check_data": "fundus_runtime.data.check",
    "compute_metrics": "fundus_runtime.evaluation.summary",
    "convert": "fundus_edge.converting",
    "create_model": "fundus_training.models",
    "draw_overlay": "fundus_runtime.overlay",
    "evaluate": "fundus_runtime.evaluation.evaluate",
    "export": "fundus_edge.training.export",
    "find_dust": "fundus_runtime.dust",
    "find_photographs": "fundus_runtime.photograph",
    "finish": "fundus_converters.finish",
    "fit_readouts": "fundus_runtime.evaluation.calibration",
    "from_bgr": "fundus_runtime.photograph",
    "judge_patient": "fundus_runtime.patient",
    "load_bundle": "fundus_runtime.bundle",
    "model_card": "fundus_runtime.card",
    "open_run": "fundus_training.run",
    "pack": "fundus_converters.pack",
    "predict": "fundus_runtime.evaluation.predictions",
    "quantize": "fundus_converters.quantize",
    "read_cases": "fundus_runtime.data",
    "save_bundle": "fundus_runtime.bundle",
    "screen_patients": "fundus_edge.patients",
    "set_thresholds": "fundus_runtime.evaluation.thresholds",
    "suggest": "fundus_runtime.evaluation.suggest",
    "to_onnx": "fundus_converters.onnx",
    "to_tflite": "fundus_converters.tflite",
    "train": "fundus_edge.training.train",
    "write_predictions": "fundus_runtime.evaluation.predictions_csv",
    "write_report": "fundus_runtime.evaluation.report",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)

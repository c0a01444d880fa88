"""Offline eye screening from fundus photographs. Research software, not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import fundus_runtime  # noqa: F401  (turns off the libraries' telemetry before they load)

if TYPE_CHECKING:
    from fundus_converters.errors import ConversionError as ConversionError
    from fundus_converters.finish import finish as finish
    from fundus_converters.foreign import adapt as adapt
    from fundus_converters.foreign import open_model as open_model
    from fundus_converters.foreign import understand as understand
    from fundus_converters.onnx import to_onnx as to_onnx
    from fundus_converters.pack import pack as pack
    from fundus_converters.parity import ParityError as ParityError
    from fundus_converters.parity import ParityReport as ParityReport
    from fundus_converters.quantize import quantize as quantize
    from fundus_converters.tflite import to_tflite as to_tflite
    from fundus_edge.app.build import build_app as build_app
    from fundus_edge.comparison import Comparison as Comparison
    from fundus_edge.comparison import compare_with_builtin as compare_with_builtin
    from fundus_edge.converting import Conversion as Conversion
    from fundus_edge.converting import convert as convert
    from fundus_edge.patients import PatientResult as PatientResult
    from fundus_edge.patients import screen_patients as screen_patients
    from fundus_edge.porting import portable as portable
    from fundus_edge.station.server import serve as serve
    from fundus_edge.training.export import ExportReport as ExportReport
    from fundus_edge.training.export import export as export
    from fundus_edge.training.train import train as train
    from fundus_runtime.bench.measure import measure as measure
    from fundus_runtime.bench.plan import QUICK as QUICK
    from fundus_runtime.bench.plan import Trial as Trial
    from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH as SAMPLE_PHOTOGRAPH
    from fundus_runtime.bundle import Bundle as Bundle
    from fundus_runtime.bundle import load_bundle as load_bundle
    from fundus_runtime.bundle import save_bundle as save_bundle
    from fundus_runtime.cameras import Camera as Camera
    from fundus_runtime.cameras import Guidance as Guidance
    from fundus_runtime.cameras import screen_best as screen_best
    from fundus_runtime.card import model_card as model_card
    from fundus_runtime.data import Case as Case
    from fundus_runtime.data import Description as Description
    from fundus_runtime.data import load_mask as load_mask
    from fundus_runtime.data import read_cases as read_cases
    from fundus_runtime.data.check import check_data as check_data
    from fundus_runtime.data.same_eye import find_same_eyes as find_same_eyes
    from fundus_runtime.data.same_eye import group_cases as group_cases
    from fundus_runtime.data.splits import split_cases as split_cases
    from fundus_runtime.decision import NOTICE as NOTICE
    from fundus_runtime.dust import Dust as Dust
    from fundus_runtime.dust import find_dust as find_dust
    from fundus_runtime.errors import BackendError as BackendError
    from fundus_runtime.errors import BundleError as BundleError
    from fundus_runtime.errors import CameraError as CameraError
    from fundus_runtime.errors import DataError as DataError
    from fundus_runtime.errors import FundusError as FundusError
    from fundus_runtime.errors import PhotographError as PhotographError
    from fundus_runtime.errors import RunError as RunError
    from fundus_runtime.evaluation.add_finding import add_finding as add_finding
    from fundus_runtime.evaluation.calibrate import calibrate as calibrate
    from fundus_runtime.evaluation.calibration import fit_readouts as fit_readouts
    from fundus_runtime.evaluation.evaluate import Evaluation as Evaluation
    from fundus_runtime.evaluation.evaluate import evaluate as evaluate
    from fundus_runtime.evaluation.inputs import labelled_cases as labelled_cases
    from fundus_runtime.evaluation.predictions import Predictions as Predictions
    from fundus_runtime.evaluation.predictions import predict as predict
    from fundus_runtime.evaluation.predictions_csv import write_predictions as write_predictions
    from fundus_runtime.evaluation.report import write_report as write_report
    from fundus_runtime.evaluation.suggest import suggest as suggest
    from fundus_runtime.evaluation.summary import compute_metrics as compute_metrics
    from fundus_runtime.evaluation.thresholds import set_thresholds as set_thresholds
    from fundus_runtime.manifest import Manifest as Manifest
    from fundus_runtime.manifest import Mask as Mask
    from fundus_runtime.manifest import Network as Network
    from fundus_runtime.manifest import Readout as Readout
    from fundus_runtime.manifest import Signal as Signal
    from fundus_runtime.overlay import draw_overlay as draw_overlay
    from fundus_runtime.patient import judge_patient as judge_patient
    from fundus_runtime.photograph import find_photographs as find_photographs
    from fundus_runtime.photograph import from_bgr as from_bgr
    from fundus_runtime.photograph import open_photograph as open_photograph
    from fundus_runtime.progress import progress_bar as progress_bar
    from fundus_runtime.result import Result as Result
    from fundus_runtime.screener import Screener as Screener
    from fundus_training.loop import Progress as Progress
    from fundus_training.models import create_model as create_model
    from fundus_training.run import Run as Run
    from fundus_training.run import open_run as open_run

# Imported on first use, so that screening never loads TensorFlow.
_HOMES = {
    "BackendError": "fundus_runtime.errors",
    "Bundle": "fundus_runtime.bundle",
    "BundleError": "fundus_runtime.errors",
    "Camera": "fundus_runtime.cameras",
    "CameraError": "fundus_runtime.errors",
    "Case": "fundus_runtime.data",
    "Comparison": "fundus_edge.comparison",
    "Conversion": "fundus_edge.converting",
    "ConversionError": "fundus_converters.errors",
    "DataError": "fundus_runtime.errors",
    "Description": "fundus_runtime.data",
    "Dust": "fundus_runtime.dust",
    "Evaluation": "fundus_runtime.evaluation.evaluate",
    "ExportReport": "fundus_edge.training.export",
    "FundusError": "fundus_runtime.errors",
    "Guidance": "fundus_runtime.cameras",
    "Manifest": "fundus_runtime.manifest",
    "Mask": "fundus_runtime.manifest",
    "NOTICE": "fundus_runtime.decision",
    "Network": "fundus_runtime.manifest",
    "ParityError": "fundus_converters.parity",
    "ParityReport": "fundus_converters.parity",
    "PatientResult": "fundus_edge.patients",
    "PhotographError": "fundus_runtime.errors",
    "Predictions": "fundus_runtime.evaluation.predictions",
    "Progress": "fundus_training.loop",
    "QUICK": "fundus_runtime.bench.plan",
    "Readout": "fundus_runtime.manifest",
    "Result": "fundus_runtime.result",
    "Run": "fundus_training.run",
    "RunError": "fundus_runtime.errors",
    "SAMPLE_PHOTOGRAPH": "fundus_runtime.builtin",
    "Screener": "fundus_runtime.screener",
    "Signal": "fundus_runtime.manifest",
    "Trial": "fundus_runtime.bench.plan",
    "adapt": "fundus_converters.foreign",
    "add_finding": "fundus_runtime.evaluation.add_finding",
    "build_app": "fundus_edge.app.build",
    "calibrate": "fundus_runtime.evaluation.calibrate",
    "check_data": "fundus_runtime.data.check",
    "compare_with_builtin": "fundus_edge.comparison",
    "compute_metrics": "fundus_runtime.evaluation.summary",
    "convert": "fundus_edge.converting",
    "create_model": "fundus_training.models",
    "draw_overlay": "fundus_runtime.overlay",
    "evaluate": "fundus_runtime.evaluation.evaluate",
    "export": "fundus_edge.training.export",
    "find_dust": "fundus_runtime.dust",
    "find_photographs": "fundus_runtime.photograph",
    "find_same_eyes": "fundus_runtime.data.same_eye",
    "finish": "fundus_converters.finish",
    "fit_readouts": "fundus_runtime.evaluation.calibration",
    "from_bgr": "fundus_runtime.photograph",
    "group_cases": "fundus_runtime.data.same_eye",
    "judge_patient": "fundus_runtime.patient",
    "labelled_cases": "fundus_runtime.evaluation.inputs",
    "load_bundle": "fundus_runtime.bundle",
    "load_mask": "fundus_runtime.data",
    "measure": "fundus_runtime.bench.measure",
    "model_card": "fundus_runtime.card",
    "open_model": "fundus_converters.foreign",
    "open_photograph": "fundus_runtime.photograph",
    "open_run": "fundus_training.run",
    "pack": "fundus_converters.pack",
    "portable": "fundus_edge.porting",
    "predict": "fundus_runtime.evaluation.predictions",
    "progress_bar": "fundus_runtime.progress",
    "quantize": "fundus_converters.quantize",
    "read_cases": "fundus_runtime.data",
    "save_bundle": "fundus_runtime.bundle",
    "screen_best": "fundus_runtime.cameras",
    "screen_patients": "fundus_edge.patients",
    "serve": "fundus_edge.station.server",
    "set_thresholds": "fundus_runtime.evaluation.thresholds",
    "split_cases": "fundus_runtime.data.splits",
    "suggest": "fundus_runtime.evaluation.suggest",
    "to_onnx": "fundus_converters.onnx",
    "to_tflite": "fundus_converters.tflite",
    "train": "fundus_edge.training.train",
    "understand": "fundus_converters.foreign",
    "write_predictions": "fundus_runtime.evaluation.predictions_csv",
    "write_report": "fundus_runtime.evaluation.report",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)

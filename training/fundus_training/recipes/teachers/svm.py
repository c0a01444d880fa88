"""A support-vector machine with a radial kernel, on hand-designed descriptors of a crop."""

from functools import cache

import cv2
import numpy as np
from scipy import fft
from scipy.special import softmax
from skimage import feature, filters
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from fundus_training.recipes.teachers.member import Member
from fundus_training.recipes.teachers.trial import Outputs, Trial
from fundus_training.recipes.teachers.views import Arrays, Views

# These give both descriptors 900 features. Once each feature is standardised, a descriptor's weight in a
# distance is its number of features, so equal numbers keep either from swamping the other.
_SIDE = 120
_HOG_CELL = 20
_WAVELENGTHS, _ORIENTATIONS, _GRID = (4, 8, 16), 6, 5
_MARGIN = 30  # more than the widest Gabor kernel's radius


def _green(pixels: np.ndarray) -> np.ndarray:
    """The standardised green channel. Red is often saturated on the disc, and blue is dark."""
    plane = cv2.resize(pixels[..., 1].astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    plane = np.round(plane * 256) / 256  # or HOG would normalise a flat area's rounding errors into edges
    return (plane - plane.mean()) / max(float(plane.std()), 1.0)


@cache
def _gabor_bank() -> np.ndarray:
    """The spectra of complex Gabor kernels one octave wide."""
    side = _SIDE + 2 * _MARGIN
    spectra = []
    for wavelength in _WAVELENGTHS:
        for angle in np.arange(_ORIENTATIONS) * np.pi / _ORIENTATIONS:
            kernel = filters.gabor_kernel(1 / wavelength, angle)
            height, width = kernel.shape
            padded = np.pad(kernel, ((0, side - height), (0, side - width)))
            spectra.append(fft.fft2(np.roll(padded, (-(height // 2), -(width // 2)), (0, 1))))
    return np.array(spectra, np.complex64)


def hog(pixels: np.ndarray) -> np.ndarray:
    return feature.hog(
        _green(pixels), orientations=9, pixels_per_cell=(_HOG_CELL, _HOG_CELL), cells_per_block=(2, 2)
    ).astype(np.float32)


def gabor(pixels: np.ndarray) -> np.ndarray:
    """The mean, then the deviation, of each response's magnitude in each cell of a grid."""
    spectrum = fft.fft2(np.pad(_green(pixels), _MARGIN, "symmetric"))
    responses = fft.ifft2(spectrum * _gabor_bank(), overwrite_x=True)[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    cell = _SIDE // _GRID
    cells = np.abs(responses).reshape(-1, _GRID, cell, _GRID, cell).swapaxes(2, 3).reshape(-1, cell * cell)
    return np.concatenate([cells.mean(axis=1), cells.std(axis=1)]).astype(np.float32)


def hog_gabor(pixels: np.ndarray) -> np.ndarray:
    """Both, each of unit length, so that they also weigh the same without standardisation."""
    parts = hog(pixels), gabor(pixels)
    return np.concatenate([part / max(float(np.linalg.norm(part)), 1e-6) for part in parts])


DESCRIPTORS = {"hog": hog, "gabor": gabor, "hog_gabor": hog_gabor}


def train_svm(member: Member, trial: Trial) -> Outputs:
    def describe(pixels: np.ndarray) -> Arrays:
        return [np.stack([DESCRIPTORS[member.backbone](one) for one in pixels])]

    rows, classes = trial.labelled("train")
    cases, views = [trial.train[row] for row in rows], max(1, member.views)
    encoded = Views(trial, member, member.backbone, describe)
    encoded.fill(cases, views)
    encoded.fill(trial.cases, 1)
    machine = SVC(class_weight=None if member.sampler == "uniform" else "balanced")
    model = make_pipeline(StandardScaler(), machine)
    model.fit([encoded.load(case, n)[0] for case in cases for n in range(views)], np.repeat(classes, views))

    features = np.array([encoded.load(case)[0] for case in trial.cases])
    margins = model.decision_function(features)
    logits = np.full((len(features), len(trial.task.outputs)), -np.inf)
    logits[:, machine.classes_] = margins if margins.ndim > 1 else np.column_stack([-margins, margins])
    return Outputs(softmax(logits, axis=1), features, facts={"parameters": machine.support_vectors_.size})

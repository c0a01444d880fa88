"""What a picture's finest detail says of the photograph from which a host drew it.

A host that never enlarges shows a small retina at its true size. This is the guard against one that does.
"""

from dataclasses import dataclass

import numpy as np

from fundus_converters.portable.finder import Field
from fundus_converters.portable.picture import Picture
from fundus_converters.portable.tensors import Tensor, concatenate, minimum, where

_LINES, _LENGTH = 16, 192  # the rows, and as many columns, whose spectrum is measured
_ROUNDING = 1 / 36  # the power that rounding to bytes adds to the mean of three channels, at any frequency
# Measured on ODIR, JSIEC and Rahim's photographs, as they are and enlarged from 160 to 512 pixels.
_LEAST_POWER, _LEAST_SHARE = 0.015, 0.012
_SHARP_SHARE, _GRAIN = 0.2, 0.55  # enlarging leaves less than either at the highest frequencies
_BLUR_AFTER_SHRINKING, _BLUR_AFTER_ENLARGING = 0.85, -0.25


@dataclass(frozen=True)
class Resolution:
    is_too_small: Tensor  # it holds no detail finer than a field of `min_field` pixels would
    blur: Tensor  # the share of the SDK's blur to apply, since the host's own resampling has added some


def estimate_resolution(picture: Picture, field: Field, min_field: int, always_scaled: bool) -> Resolution:
    along, across = np.arange(_LENGTH) - _LENGTH / 2, np.linspace(-0.5, 0.5, _LINES)[:, None] * _LENGTH
    xs, ys = np.broadcast_arrays(along, across)
    lines = picture.at(field.x + np.vstack([xs, ys]), field.y + np.vstack([ys, xs])).mean(0)
    window, frequencies = np.hanning(_LENGTH), np.fft.rfftfreq(_LENGTH)
    waves = np.exp(2j * np.pi * np.outer(along, frequencies)) * window[:, None] / np.linalg.norm(window)
    parts = (lines - lines.mean()).reshape(-1, _LENGTH) @ np.hstack([waves.real, waves.imag])
    powers = (parts * parts).mean(0).reshape(2, -1).sum(0).reshape(-1) - _ROUNDING

    finest = max(min_field, 1) / 2 / field.side  # cycles a pixel
    lows = concatenate([finest * np.array([0.43, 1.07]), np.array([0.2, 0.35])]).reshape(-1, 1)
    highs = concatenate([finest * np.array([0.57, 1.5]), np.array([0.25, 0.5])]).reshape(-1, 1)
    bands = (lows < frequencies) * (highs >= frequencies)
    below, beyond, middle, top = powers.mean(weights=bands).reshape(-1).columns()
    # Unless a host always scales the photograph, only a field that fills the picture was scaled to fit it.
    is_scaled = field.side > (1.2 * min_field if always_scaled else 0.9 * picture.size)
    is_too_small = is_scaled * bands[1].max().reshape(1) * (beyond < _LEAST_POWER + _LEAST_SHARE * below)
    blur = where(top > minimum(_SHARP_SHARE * middle, _GRAIN), _BLUR_AFTER_SHRINKING, _BLUR_AFTER_ENLARGING)
    return Resolution(is_too_small, where(is_scaled, blur, 1))

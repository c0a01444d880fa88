"""Screening: a photograph in, a decision out."""

import math
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from fundus_runtime.backends import Session, choose_backend, open_session
from fundus_runtime.bundle import Bundle, load_bundle
from fundus_runtime.decision import Verdict, decide, no_retina
from fundus_runtime.disc import DiscMeasures, cup_size, measure_disc
from fundus_runtime.errors import BundleError, PhotographError
from fundus_runtime.field import second_fields
from fundus_runtime.manifest import CUP_SIZE
from fundus_runtime.parallel import map_in_order
from fundus_runtime.photograph import Eye, Source, parse_eye, source_name
from fundus_runtime.reading import Reading
from fundus_runtime.regions import Region
from fundus_runtime.result import Result
from fundus_runtime.stopwatch import Stopwatch
from fundus_runtime.view import Retouch, View, frame_field, frame_picture, frame_square, load_view

_MIN_DISC = 1 / 24  # of the field's diameter; a real disc is about 1/7 of a 45° field
_MIN_DISC_IN_CROP = 1 / 5  # of the crop's side
_MIN_RETINA = 100  # pixels across; anything smaller may be the red pupil of an outer eye
_MAX_THREADS = 4  # for one photograph's networks
_MIN_CROP = 48  # pixels across a disc crop


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Screener:
    """Screens photographs with one bundle. Several threads may share it.

    Args:
        model: A bundle or its path. Default: the built-in model.
        backend: The library that runs the networks, such as "litert" or "onnx". "auto" takes the first of
            those two that can. One that is named and cannot run is an error.
        threads: `screen` runs a network on this many, by default one: more are slower unless the cores are
            idle. `screen_many` screens this many photographs at once, by default one a core.
        keep_features: Keep each network's averaged features in `Result.features`.
        keep_slopes: Keep what `suggest` ranks photographs by in `Result.slopes`.
        **backend_options: For LiteRT, `delegate` and `delegate_options`.

    Raises:
        BundleError: The bundle cannot be read.
        BackendError: The backend cannot run here.

    Example:
        >>> screener = Screener("clinic.fundus", backend="onnx")
        >>> [result.decision for result in screener.screen_many(find_photographs(["clinic/"]))]
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Bundle | None = None,
        backend: str = "auto",
        threads: int | None = None,
        *,
        keep_features: bool = False,
        keep_slopes: bool = False,
        **backend_options: Any,
    ) -> None:
        if threads is not None and threads < 1:
            raise ValueError(f"threads must be 1 or more, not {threads}.")
        self.bundle = model if isinstance(model, Bundle) else load_bundle(model)
        self.manifest = self.bundle.manifest
        self.backend = choose_backend(backend, self.bundle)
        self.threads = threads
        self._keep = keep_features, keep_slopes
        self._backend_options = backend_options
        self._idle: dict[int, deque[dict[str, Session]]] = {}
        self._model = {"name": self.manifest.name, "checksum": self.bundle.checksum, "backend": self.backend}
        self._masks = [mask.name for mask in self.manifest.masks]
        self._reads_only_disc = all(
            self.manifest.network(name).view == "disc"
            for finding in self.manifest.findings
            for name in finding.networks
        )
        # A backend that cannot run fails here, not at the first patient.
        with self.sessions() as sessions:
            for network in self.manifest.networks:
                if (shape := sessions[network.name].inputs[0].shape[1:]) != (network.size, network.size, 3):
                    raise BundleError(
                        f"The network {network.name} takes pictures of shape {shape}, but the bundle's "
                        f"manifest gives its size as {network.size}. Export the bundle again."
                    )

    @property
    def workers(self) -> int:
        """How many photographs `screen_many` screens at once."""
        return self.threads or usable_cores()

    def screen(
        self, photo: Source, *, eye: str | None = None, inverted: bool = False, retouch: Retouch | None = None
    ) -> Result:
        """Screen one photograph.

        Args:
            photo: A path, encoded bytes, a binary file, a Pillow image or an RGB array.
            eye: "left" or "right" ("OS" and "OD" too). It settles which rim is nasal.
            inverted: Turn an indirect lens's image upright first.
            retouch: Changes the decoded photograph before the networks read it, as `Dust.remove` does.

        Raises:
            PhotographError: The photograph cannot be read.

        Example:
            >>> Screener().screen(SAMPLE_PHOTOGRAPH).decision
            'no_referral'
        """
        return self._screen(photo, False, parse_eye(eye), inverted, self.threads or 1, retouch)

    def screen_disc(self, crop: Source, *, eye: str | None = None, inverted: bool = False) -> Result:
        """Screen a crop of the optic disc, for the findings that the disc alone can show.

        The disc should span half to three quarters of the crop. The arguments are those of `screen`.
        """
        return self._screen(crop, True, parse_eye(eye), inverted, self.threads or 1)

    def try_screen(
        self,
        photo: Source,
        *,
        disc: bool = False,
        eye: str | None = None,
        inverted: bool = False,
        retouch: Retouch | None = None,
        threads: int = 1,
    ) -> Result:
        """As `screen`, but a photograph that cannot be read gets the decision "error"."""
        try:
            return self._screen(photo, disc, parse_eye(eye), inverted, threads, retouch)
        except PhotographError as error:
            return Result("error", (str(error),), source=source_name(photo), model=self._model)

    def screen_many(
        self,
        photos: Iterable[Source],
        *,
        disc: bool = False,
        eye: str | None = None,
        inverted: bool = False,
        retouch: Retouch | None = None,
    ) -> Iterator[Result]:
        """Screen photographs on all cores, and yield the results in the order given.

        Args:
            photos: Any that `screen` takes. One that cannot be read gets the decision "error".
            disc: They are crops of the optic disc.
            eye: The eye that all of them show.
            inverted: Turn each upright first.
            retouch: As in `screen`.
        """
        rest = iter(photos)
        first = list(islice(rest, self.workers))
        screen = partial(
            self.try_screen,
            disc=disc,
            eye=parse_eye(eye),
            inverted=inverted,
            retouch=retouch,
            threads=self.threads_each(len(first)),
        )
        return map_in_order(screen, chain(first, rest), self.workers)

    def threads_each(self, photographs: int) -> int:
        """The threads that each photograph's networks get when this many are screened at once."""
        return min(max(self.workers // max(photographs, 1), 1), _MAX_THREADS)

    @contextmanager
    def sessions(self, threads: int | None = None) -> Iterator[dict[str, Session]]:
        """Borrow the loaded networks, by name. Each caller at one time gets its own set."""
        threads = threads or self.threads or 1
        idle = self._idle.setdefault(threads, deque())
        try:
            sessions = idle.pop()
        except IndexError:
            sessions = {
                net.name: open_session(self.bundle, net.name, self.backend, threads, **self._backend_options)
                for net in self.manifest.networks
            }
        try:
            yield sessions
        finally:
            idle.append(sessions)

    def _screen(
        self,
        photo: Source,
        crop: bool,
        eye: Eye | None,
        inverted: bool,
        threads: int,
        retouch: Retouch | None = None,
    ) -> Result:
        stopwatch = Stopwatch()
        detail = max(network.size for network in self.manifest.networks)
        view = load_view(photo, detail, stopwatch, whole=crop, inverted=inverted)
        if retouch:
            view = retouch(view)
            stopwatch.lap("preprocess")
        with self.sessions(threads) as sessions:
            reading = Reading(self.manifest, sessions, stopwatch, *self._keep)
            defects = self._read(view, reading, crop)
        has_disc = "no_disc" not in defects
        measures = self._measure_discs(view, reading, eye or view.eye) if has_disc else None
        if reading.scores:
            verdict = decide(self.manifest, reading.scores, defects)
        else:
            verdict = no_retina(defects[0] if defects else "not_retina")
        outlines = reading.outlines(has_disc) if verdict.findings else dict.fromkeys(self._masks)
        result = Result(
            **vars(verdict),
            source=source_name(photo),
            size=view.size,
            inverted=inverted,
            field_circle=view.circle,
            disc=measures if verdict.findings else None,
            model=self._model,
            scores=reading.scores,
            features=reading.features,
            slopes=reading.slopes,
            regions=self._regions(outlines, verdict),
            outlines=outlines,
            pixel_defects=tuple(defects),
            activations={
                finding.name: activation
                for finding in self.manifest.findings
                if finding.name in verdict.findings and (activation := reading.activation(finding))
            },
            timings=stopwatch.milliseconds,
        )
        stopwatch.lap("postprocess")
        return result

    def _read(self, view: View, reading: Reading, crop: bool) -> list[str]:
        """Run the networks, unless the pixels show that there is no retina. Returns the pixels' defects."""
        if view.field is None:
            return ["no_field"]
        if view.grey and self.manifest.needs_colour:
            return ["grey"]
        if crop or (self._reads_only_disc and view.filled):
            return self._read_crop(view, reading)
        others = second_fields(view.pixels, view.field)
        if others and all(self._shows_an_eye(replace(view, field=other), reading) for other in others):
            return ["two_eyes"]
        return self._read_field(view, reading)

    def _shows_an_eye(self, view: View, reading: Reading) -> bool:
        aside = Reading(self.manifest, reading.sessions, reading.stopwatch)
        defects = self._read_field(view, aside)
        return "no_disc" not in defects and bool(decide(self.manifest, aside.scores).findings)

    def _read_field(self, view: View, reading: Reading) -> list[str]:
        assert view.circle is not None
        diameter = min(2 * view.circle[2], max(view.size))
        defects = ["too_small"] if diameter < self.manifest.min_field else []
        if diameter < min(_MIN_RETINA, self.manifest.min_field / 2):
            return defects
        networks = self.manifest.networks
        frames = {size: frame_field(view, size) for size in {n.size for n in networks if n.view == "field"}}
        for network in networks:
            if network.view == "field":
                reading.run(network, frames[network.size])
            elif network.view == "picture":
                reading.run(network, frame_picture(view, network.size))
        needs_disc = self.manifest.needs_disc or self._reads_only_disc
        if not self._read_disc(view, reading, diameter) and needs_disc:
            defects.append("no_disc")
        return defects

    def _read_disc(self, view: View, reading: Reading, field_diameter: float) -> bool:
        """Run the disc's networks where the field's found one. False if either sees no disc."""
        x, y, across = reading.disc_circle()
        reading.stopwatch.lap("postprocess")
        if across < _MIN_DISC * field_diameter:
            return False
        networks = [network for network in self.manifest.networks if network.view == "disc"]
        side = across * self.manifest.disc_crop
        for network in networks:
            reading.run(network, frame_square(view, x, y, side, network.size))
        if reading.disc_circle()[2] >= _MIN_DISC_IN_CROP * side:
            return True
        for network in networks:
            reading.discard_scores(network)
        return False

    def _read_crop(self, view: View, reading: Reading) -> list[str]:
        for network in self.manifest.networks:
            if network.view == "disc":
                reading.run(network, frame_field(view, network.size))
        if not any(finding.readout(reading.scores) for finding in self.manifest.findings):
            raise BundleError(f"The model {self.manifest.name} reads no finding from a crop of the disc.")
        defects = ["too_small"] if min(view.size) < _MIN_CROP else []
        if reading.disc_circle()[2] < _MIN_DISC_IN_CROP * min(view.size):
            defects.append("no_disc")
        return defects

    def _measure_discs(self, view: View, reading: Reading, eye: Eye | None) -> DiscMeasures | None:
        """Give each network that outlines disc and cup its `cup_size`. Returns the measures to report."""
        found: dict[str | None, DiscMeasures] = {}
        for network in self.manifest.networks:
            disc, cup = reading.disc_and_cup(network.name) if network.measures_cup else (None, None)
            if disc and cup and not _is_cut(disc, view):
                found[network.name] = measures = measure_disc(disc, cup, eye)
                reading.scores[f"{network.name}/{CUP_SIZE}"] = cup_size(measures.cup_disc_ratio)
        return found.get(reading.source("cup", measuring=True))

    def _regions(self, outlines: Mapping[str, Region | None], verdict: Verdict) -> dict[str, Region | None]:
        """A lesion's mask goes with its finding."""
        parents = {None, *(name for name, answer in verdict.findings.items() if answer.positive)}
        return {
            mask.name: outlines[mask.name] if mask.of in parents else None for mask in self.manifest.masks
        }


def _is_cut(disc: Region, view: View) -> bool:
    """Whether the disc reaches the field's rim, so that part of it may lie beyond."""
    assert view.circle is not None
    (x, y, across), (field_x, field_y, radius) = disc.circle(), view.circle
    return not view.filled and math.hypot(x - field_x, y - field_y) + across / 2 > 0.95 * radius

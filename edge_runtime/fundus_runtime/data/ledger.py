"""Collects what tables, folders and mask files say, into one case for each photograph."""

import os
from collections.abc import Sequence
from dataclasses import replace

from fundus_runtime.data.case import Case, Interpretation, Part, Problem, ProblemKind


def is_diagnosed(case: Case) -> bool:
    return bool(case.labels) or case.normal is not None


def is_labelled(case: Case) -> bool:
    return is_diagnosed(case) or bool(case.masks) or case.gradable is not None


def identity(path: os.PathLike[str]) -> str:
    """Links are not followed: two links to one file are two photographs."""
    return os.path.abspath(path)  # noqa: PTH100


class Ledger:
    def __init__(self) -> None:
        self.cases: dict[str, Case] = {}
        self.problems: list[Problem] = []
        self.interpretations: list[Interpretation] = []
        self.questions = 0
        self.implied_parts: dict[str, Part] = {}  # by the name of a folder or a table
        self._places: dict[str, str] = {}

    def report(self, kind: ProblemKind, message: str, blocking: bool = True) -> None:
        self.problems.append(Problem(kind, message, blocking))

    def ask(self, kind: ProblemKind, message: str) -> None:
        """Reports something that a description can settle."""
        self.questions += 1
        self.report(kind, message)

    def absorb(self, other: "Ledger") -> None:
        """Takes over all but its cases."""
        self.problems += other.problems
        self.interpretations += other.interpretations
        self.questions += other.questions
        self.implied_parts |= other.implied_parts

    def add(self, case: Case, place: str) -> None:
        """`place` is the file and row that say this. After a contradiction the earlier statement stays."""
        key = identity(case.path)
        old = self.cases.get(key)
        if old is None:
            self.cases[key], self._places[key] = case, place
        elif disputed := _disputed(old, case):
            self.report(
                "conflict",
                f"{place} and {self._places[key]} disagree about {case.name} ({', '.join(disputed)}). "
                "Correct one of them; a photograph with several findings takes one row.",
            )
        else:
            self.cases[key] = _merged(old, case)


def _has_patient(case: Case) -> bool:
    return case.group != f"{case.source}/{case.name}"


def _disputed(old: Case, new: Case) -> list[str]:
    disputed = [label for label, value in new.labels.items() if old.labels.get(label, value) != value]
    if old.source == new.source and _has_patient(old) and _has_patient(new) and old.group != new.group:
        disputed.append("patient")
    if old.labels.keys() == new.labels.keys() and {old.normal, new.normal} == {True, False}:
        disputed.append("normal")
    if {old.eye, new.eye} == {"left", "right"}:
        disputed.append("eye")
    if old.split and new.split and old.split != new.split:
        disputed.append("split")
    return disputed


def _merged(old: Case, new: Case) -> Case:
    verdicts = [case.normal for case in (old, new) if is_diagnosed(case)]
    return replace(
        old,
        group=new.group if _has_patient(new) and not _has_patient(old) else old.group,
        labels={**old.labels, **new.labels},
        masks={
            name: tuple(dict.fromkeys((*old.masks.get(name, ()), *new.masks.get(name, ()))))
            for name in {**old.masks, **new.masks}
        },
        normal=overall(verdicts),
        camera=old.camera or new.camera,
        eye=old.eye or new.eye,
        view="disc" if new.view == "disc" else old.view,
        split=old.split or new.split,
        gradable=overall([case.gradable for case in (old, new) if case.gradable is not None]),
        patient=new.patient if _has_patient(new) and not _has_patient(old) else old.patient,
    )


def overall(verdicts: Sequence[bool | None]) -> bool | None:
    """An eye is normal if everything said of it is, and needs a referral if anything does."""
    return False if False in verdicts else True if verdicts and all(verdicts) else None

"""Makes data folders for the readers' tests. Readers open no photograph, so most files are empty."""

import numpy as np
from PIL import Image


def make(root, *photographs, **texts):
    """`labels_csv="..."` writes labels.csv."""
    for name in photographs:
        write(root / name, "")
    for name, text in texts.items():
        write(root / ".".join(name.rsplit("_", 1)), text)
    return root


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())
    return file


def picture(file, pixels=None, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.full((60, 80, 3), 90, np.uint8) if pixels is None else pixels).save(file, **options)
    return file


def patch(value=255, dtype=np.uint8):
    pixels = np.zeros((60, 80), dtype)
    pixels[16:32, 24:56] = value
    return pixels


def positives(cases):
    """{name: (the labels that are true, normal)}"""
    return {case.name: ({label for label, yes in case.labels.items() if yes}, case.normal) for case in cases}


def confirm(folder, *corrections):
    """Does to a drafted labels.toml what a user would: each correction is an old text and a new one."""
    text = (folder / "labels.toml").read_text("utf-8")
    for old, new in [("confirmed = false", "confirmed = true"), *corrections]:
        assert old in text
        text = text.replace(old, new)
    write(folder / "labels.toml", text)


def summary(case):
    """Such as "refer amd grade=2": the verdict, the findings that are present, and an exact grade of DR."""
    verdict = {True: "normal", False: "refer", None: "-"}[case.normal]
    findings = sorted(label for label, yes in case.labels.items() if yes and ">=" not in label)
    grade = [f"grade={grade}"] if (grade := case.grade("dr_grade")) else []
    return " ".join([verdict, *findings, *grade, *(["unfit"] if case.gradable is False else [])])

"""A support-vector machine with a radial kernel, on descriptors such as HOG."""

import time

import numpy as np
from scipy.special import softmax
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from fundus_training.methods.inputs import Arrays, Encoded
from fundus_training.methods.member import Member
from fundus_training.methods.parts.descriptors import DESCRIPTORS
from fundus_training.methods.study import Answers, Study


def train_svm(member: Member, study: Study) -> Answers:
    def describe(pixels: np.ndarray) -> Arrays:
        return [np.stack([DESCRIPTORS[member.backbone](one) for one in pixels])]

    rows, classes = study.labelled("train")
    cases, views = [study.train[row] for row in rows], max(1, member.views)
    encoded = Encoded(study.cache, member, member.backbone, describe, study.seed)
    encoded.fill(cases, views)
    encoded.fill(study.cases, 1)
    machine = SVC(class_weight=None if member.sampler == "uniform" else "balanced")
    model = make_pipeline(StandardScaler(), machine)
    model.fit(
        [encoded.load(case, view)[0] for case in cases for view in range(views)], np.repeat(classes, views)
    )

    features = np.array([encoded.load(case)[0] for case in study.cases])
    margins = model.decision_function(features)
    logits = np.full((len(features), len(study.task.outputs)), -np.inf)
    logits[:, machine.classes_] = margins if margins.ndim > 1 else np.column_stack([-margins, margins])
    pixels, start = encoded.example(cases[0]).pixels[None], time.perf_counter()
    model.predict(describe(pixels)[0])
    facts = {
        "parameters": machine.support_vectors_.size,
        "latency_ms": round(1000 * (time.perf_counter() - start), 1),
    }
    return Answers(softmax(logits, axis=1), features, facts=facts)

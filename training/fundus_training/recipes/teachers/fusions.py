"""How a recipe's classifiers become one answer."""

from collections.abc import Mapping

import numpy as np
from imblearn.over_sampling import RandomOverSampler
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from fundus_training.recipes.teachers.task import likeliest
from fundus_training.recipes.teachers.trial import Outputs, Trial

_COMPONENTS = 16


def best(members: Mapping[str, Outputs], trial: Trial) -> Outputs:
    """The one that does best on the validation part."""
    rows = trial.rows("validation")
    name = max(members, key=lambda one: trial.validation_score(members[one].probabilities[rows]))
    return Outputs(members[name].probabilities, facts={"chosen": name})


def mean(members: Mapping[str, Outputs], trial: Trial) -> Outputs:
    return Outputs(np.mean([outputs.probabilities for outputs in members.values()], axis=0))


def accuracy_vote(members: Mapping[str, Outputs], trial: Trial) -> Outputs:
    """Each vote weighs its member's validation accuracy. The weight that members lack goes to normal."""
    rows, classes = trial.labelled("validation")
    votes = {name: likeliest(outputs.probabilities) for name, outputs in members.items()}
    weights = {n: float(np.mean(vote[rows] == classes)) if len(rows) else 1.0 for n, vote in votes.items()}
    one_hot = np.eye(len(trial.task.outputs))
    shares = np.mean([weights[name] * one_hot[vote] for name, vote in votes.items()], axis=0)
    shares[:, 0] = 1 - shares[:, 1:].sum(axis=1)
    return Outputs(shares, facts={"weights": weights})


def pca_vote(members: Mapping[str, Outputs], trial: Trial) -> Outputs:
    """The members' features are joined and reduced, and five classifiers vote on them."""
    rows, classes = trial.labelled("train")
    blocks = [one.features if one.features.size else one.probabilities for one in members.values()]
    joined = np.hstack([StandardScaler().fit(b[rows]).transform(b) / np.sqrt(b.shape[1]) for b in blocks])
    reduce = PCA(min(_COMPONENTS, len(rows), joined.shape[1]), random_state=trial.seed)
    points = reduce.fit(joined[rows]).transform(joined)
    x, y = RandomOverSampler(random_state=trial.seed).fit_resample(points[rows], classes)
    linear = LogisticRegression(max_iter=500)
    voters = (
        DecisionTreeClassifier(max_depth=6, random_state=trial.seed),
        RandomForestClassifier(random_state=trial.seed),
        linear,
        SVC(),
        KNeighborsClassifier(min(5, len(y))),
    )
    votes = np.sum([np.eye(len(trial.task.outputs))[v.fit(x, y).predict(points)] for v in voters], axis=0)
    # Less than one vote's worth of probability ranks photographs with the same count, and overturns none.
    votes[:, linear.classes_] += 0.9 * linear.predict_proba(points)
    return Outputs(votes / votes.sum(axis=1, keepdims=True))


FUSIONS = {"best": best, "mean": mean, "accuracy-vote": accuracy_vote, "pca-vote": pca_vote}

"""How a recipe's classifiers become one answer."""

from collections.abc import Callable, Mapping

import numpy as np
from imblearn.over_sampling import RandomOverSampler
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from fundus_training.methods.figures import chosen, merit
from fundus_training.methods.study import Answers, Study

_COMPONENTS = 16


def best(members: Mapping[str, Answers], study: Study) -> Answers:
    """The one that does best on the validation part."""
    rows = study.rows("validation")
    name = max(members, key=lambda one: merit(study.task, study.validation, members[one].said[rows]))
    return Answers(members[name].probabilities, members[name].features, facts={"chosen": name})


def mean(members: Mapping[str, Answers], study: Study) -> Answers:
    return Answers(np.mean([answers.said for answers in members.values()], axis=0))


def accuracy_vote(members: Mapping[str, Answers], study: Study) -> Answers:
    """Each vote weighs its member's validation accuracy. The weight that members lack goes to normal."""
    rows, classes = study.labelled("validation")
    votes = {name: chosen(answers.said) for name, answers in members.items()}
    weights = {
        name: float(np.mean(vote[rows] == classes)) if len(rows) else 1.0 for name, vote in votes.items()
    }
    one_hot = np.eye(len(study.task.outputs))
    shares = np.mean([weights[name] * one_hot[vote] for name, vote in votes.items()], axis=0)
    shares[:, 0] = 1 - shares[:, 1:].sum(axis=1)
    return Answers(shares, facts={"weights": weights})


def pca_vote(members: Mapping[str, Answers], study: Study) -> Answers:
    """The members' features are joined and reduced, and five classifiers vote on them."""
    rows, classes = study.labelled("train")
    blocks = [answers.said if answers.features is None else answers.features for answers in members.values()]
    joined = np.hstack([StandardScaler().fit(b[rows]).transform(b) / np.sqrt(b.shape[1]) for b in blocks])
    reduce = PCA(min(_COMPONENTS, len(rows), joined.shape[1]), random_state=study.seed)
    points = reduce.fit(joined[rows]).transform(joined)
    x, y = RandomOverSampler(random_state=study.seed).fit_resample(points[rows], classes)
    linear = LogisticRegression(max_iter=500)
    voters = (
        DecisionTreeClassifier(max_depth=6, random_state=study.seed),
        RandomForestClassifier(random_state=study.seed),
        linear,
        SVC(),
        KNeighborsClassifier(min(5, len(y))),
    )
    votes = np.sum([np.eye(len(study.task.outputs))[v.fit(x, y).predict(points)] for v in voters], axis=0)
    # Less than one vote's worth of probability ranks photographs with the same count, and overturns none.
    votes[:, linear.classes_] += 0.9 * linear.predict_proba(points)
    return Answers(votes / votes.sum(axis=1, keepdims=True))


FUSIONS: dict[str, Callable[[Mapping[str, Answers], Study], Answers]] = {
    "best": best,
    "mean": mean,
    "accuracy-vote": accuracy_vote,
    "pca-vote": pca_vote,
}

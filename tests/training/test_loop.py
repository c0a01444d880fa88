import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
from training.clinic import write_clinic

from fundus_training.framework import keras, tf
from fundus_training.loop import Schedule, optimise


def line_fit(checkpoint=None, schedule=Schedule(40, 0.1), validate=None, callback=None):  # noqa: B008
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(2), keras.layers.Dense(1)])
    line_fit.history = optimise(
        model,
        lambda done, x: (model(x)[:, 0] - tf.reduce_sum(x * [2.0, -1.0], 1)) ** 2,
        lambda random, count: (random.standard_normal((count, 2), np.float32),),
        schedule,
        title="line",
        seed=3,
        checkpoint=checkpoint,
        validate=validate and (lambda: validate(model)),
        callback=callback,
    )
    return model.get_weights()[0].ravel()


def test_an_interrupted_run_ends_with_the_same_weights(tmp_path):
    losses = iter([9, 8, 7, 6])  # the fifth check raises
    with pytest.raises(StopIteration):
        line_fit(tmp_path / "checkpoint", validate=lambda model: next(losses))
    later = iter(range(5, -10, -1))
    resumed = line_fit(tmp_path / "checkpoint", validate=lambda model: next(later))
    assert next(later) == -2  # seven of the ten checks were left
    curve = [point["validation_loss"] for point in line_fit.history if "validation_loss" in point]
    assert curve == [9, 8, 7, 6, 5, 4, 3, 2, 1, 0, -1]
    np.testing.assert_array_equal(resumed, line_fit())
    np.testing.assert_allclose(resumed, [2, -1], atol=0.4)


def test_early_stopping_keeps_the_best_weights():
    seen, losses = [], [5, 3, 1, 2, 4, 0]

    def validate(model):
        seen.append(model.get_weights()[0].ravel())
        return losses[len(seen) - 1]

    kept = line_fit(schedule=Schedule(40, 0.1, patience=2), validate=validate)
    assert len(seen) == 5
    np.testing.assert_array_equal(kept, seen[2])


def test_a_callback_sees_every_step_and_only_true_stops():
    seen = []
    line_fit(callback=lambda progress: seen.append(progress) or progress.step == 7 or 1)
    assert [progress.step for progress in seen] == [*range(1, 8)]
    assert seen[-1].steps == 40 and seen[-1].learning_rate > 0 and seen[-1].validation_loss is None


def test_the_rate_drops_tenfold_at_each_plateau_down_to_its_floor():
    schedule = Schedule(1000, 0.01, 1e-4, decay="plateau")
    assert [schedule.rate_at(500, count) for count in range(4)] == pytest.approx([1e-2, 1e-3, 1e-4, 1e-4])


def test_two_workers_on_loopback_train_one_model(tmp_path):
    clinic = write_clinic(tmp_path / "clinic", 24)
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (one, two)]}
    script = f"""
from fundus_edge import train
from fundus_training import fitting, loop
fit = fitting.fit
def report(*arguments):
    found = fit(*arguments)
    sums = found["score/scar/kernel"].sum(), found["conv_head/mean"].sum()
    print(loop.strategy().num_replicas_in_sync, sums)
    return found
fitting.fit = report
train({str(clinic)!r}, {str(tmp_path / "run")!r}, size=64, budget=0.05, tuned=1, match_eyes=False)
"""
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", script],
            env=os.environ
            | {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})},
            stdout=subprocess.PIPE,
            text=True,
        )
        for index in range(2)
    ]
    try:
        said = [worker.communicate(timeout=400)[0] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.returncode for worker in workers] == [0, 0]
    assert said[0] == said[1] and said[0].startswith("2 ")
    assert (tmp_path / "run" / "metrics.json").exists()

import cv2
import numpy as np
import pytest
from scipy.special import softmax
from skimage.data import chelsea

from fundus_runtime.errors import RunError
from fundus_training.backbones import BACKBONES, build_backbone, parameters
from fundus_training.framework import keras

VGG_DENSE = (512 * 7 * 7 + 1) * 4096 + 4097 * 4096 + 4097 * 1000
# The final channels, and the published parameters of the whole ImageNet model.
PUBLISHED = {
    "mobilenetv2": (1280, 3_504_872),
    "resnet18": (512, 11_689_512),
    "resnet34": (512, 21_797_672),
    "resnet50": (2048, 25_557_032),
    "resnet101": (2048, 44_549_160),
    "densenet121": (1024, 7_978_856),
    "densenet169": (1664, 14_149_480),
    "efficientnet_b0": (1280, 5_288_548),
    "efficientnet_b3": (1536, 12_233_232),
    "efficientnet_b7": (2560, 66_347_960),
    "inception_v3": (2048, 23_834_568),
    "vgg16": (512, 138_357_544),
    "vgg19": (512, 143_667_240),
}
SIDES_AT_199 = {
    "densenet": [100, 50, 25, 12, 6],
    "inception": [97, 46, 22, 10, 4],
    "vgg": [99, 49, 24, 12, 6],
    "small": [98, 48, 23],
}
FAMILIES = ["mobilenetv2", "resnet18", "densenet121", "efficientnet_b0", "inception_v3", "vgg16", "small_cnn"]


def run(stages, x, training=False):
    for stage in stages:
        x = stage(x, training=training)
    return np.asarray(x)


def pretrained(name, size, tuned=0):
    try:
        return build_backbone(name, size, tuned=tuned)
    except RunError as error:
        if not isinstance(error.__cause__, OSError):
            raise
        pytest.skip(str(error))


def cat(size):
    return cv2.resize(chelsea()[:, 75:375], (size, size), interpolation=cv2.INTER_AREA)[None].astype("f4")


def classify(name, features):
    stored = BACKBONES[name].source.open()

    def dense(x, layer):
        return stored.get_tensor(f"{layer}.weight").reshape(-1, x.size) @ x + stored.get_tensor(
            f"{layer}.bias"
        )

    if name.startswith("vgg"):
        x = features.transpose(2, 0, 1).ravel()
        for layer in ("pre_logits.fc1", "pre_logits.fc2"):
            x = dense(x, layer).clip(0)
        return softmax(dense(x, "head.fc"))
    layer = "fc" if name.startswith(("resnet", "inception")) else "classifier"
    return softmax(dense(features.mean(axis=(0, 1)), layer))


@pytest.mark.parametrize("name", PUBLISHED)
def test_each_port_sees_a_cat(name):
    size = {"inception_v3": 299, "efficientnet_b3": 288, "efficientnet_b7": 600}.get(name, 224)
    chances = classify(name, run(pretrained(name, size), cat(size))[0])
    cats = chances[281:286].sum()
    print(f"{name}: class {chances.argmax()}, cats {cats:.3f}")
    assert 281 <= chances.argmax() <= 285
    assert cats > max(0.6, 10 * np.delete(chances, range(281, 286)).max())


@pytest.mark.parametrize("name", BACKBONES)
def test_shapes_and_parameters_are_the_published_ones(name):
    stages = build_backbone(name, 199, tuned=BACKBONES[name].stages, weights=False)
    sides = next((s for family, s in SIDES_AT_199.items() if name.startswith(family)), [100, 50, 25, 13, 7])
    assert len(stages) == BACKBONES[name].stages
    assert [stage.output_shape[1:3] for stage in stages] == [(side, side) for side in sides]
    assert [stage.input_shape for stage in stages[1:]] == [stage.output_shape for stage in stages[:-1]]
    if name == "small_cnn":
        channels, trunk = 512, (9 * 3 + 1) * 32 + (9 * 32 + 1) * 128 + (9 * 128 + 1) * 512
    else:
        channels, whole = PUBLISHED[name]
        trunk = whole - (VGG_DENSE if name.startswith("vgg") else (channels + 1) * 1000)
    assert stages[-1].output_shape[-1] == channels
    assert sum(np.prod(v.shape) for stage in stages for v in stage.trainable_weights) == trunk


@pytest.mark.parametrize("name", FAMILIES)
def test_only_tuned_stages_change_in_training_even_at_the_smallest_size(name):
    size = BACKBONES[name].smallest
    *frozen, last = build_backbone(name, size, tuned=1, weights=False)
    pixels = np.random.default_rng(0).uniform(0, 255, (2, size, size, 3)).astype("f4")
    before = [stage.get_weights() for stage in frozen]
    features = run(frozen, pixels, training=True)
    np.testing.assert_array_equal(features, run(frozen, pixels))
    np.testing.assert_equal([stage.get_weights() for stage in frozen], before)
    assert not any(stage.trainable_weights for stage in frozen)
    assert last.trainable_weights
    assert run([last], features, training=True).size
    norms = [layer for layer in last.layers if isinstance(layer, keras.layers.BatchNormalization)]
    assert all(norm.momentum == 0.9 and (norm.moving_variance.numpy() != 1).any() for norm in norms)


@pytest.mark.parametrize("name", ["mobilenetv2", "resnet18", "inception_v3"])
def test_folding_changes_no_output(name):
    folded, live = (run(pretrained(name, 99, tuned), cat(99)) for tuned in (0, 5))
    np.testing.assert_allclose(folded, live, atol=2e-3)


def test_parameters_counts_the_unfolded_trunk():
    assert parameters("resnet18") == PUBLISHED["resnet18"][1] - 513 * 1000


@pytest.mark.parametrize(
    ("name", "sibling"),
    [
        ("resnet101", "resnet50"),
        ("densenet169", "densenet121"),
        ("efficientnet_b7", "efficientnet_b3"),
        ("vgg19", "vgg16"),
    ],
)
def test_missing_weights_name_their_repository_and_a_sibling(name, sibling, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(RunError, match=f"timm/.*{name}.*{sibling}"):
        build_backbone(name, 64)


@pytest.mark.parametrize(
    ("name", "size", "tuned", "message"),
    [("alexnet", 64, 0, "resnet18"), ("inception_v3", 74, 0, "75 or more"), ("vgg16", 64, -1, "0 to 5")],
)
def test_a_bad_request_says_what_would_work(name, size, tuned, message):
    with pytest.raises(RunError, match=message):
        build_backbone(name, size, tuned=tuned)

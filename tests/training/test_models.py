"""One suite over every backbone, and the choices of `create_model`."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import cv2
import numpy as np
import pytest
from scipy.special import softmax
from skimage.data import chelsea
from training.clinic import needs_downloads

from fundus_edge import create_model
from fundus_runtime.errors import RunError
from fundus_training.models.backbones import BACKBONES
from fundus_training.models.imagenet import TimmWeights
from fundus_training.models.model import build_model, split_frozen
from fundus_training.spec import Head, ModelSpec

VGG_DENSE = (512 * 7 * 7 + 1) * 4096 + 4097 * 4096 + 4097 * 1000
# The published parameters of the whole ImageNet model.
PUBLISHED = {
    "mobilenetv2": 3_504_872,
    "resnet18": 11_689_512,
    "resnet34": 21_797_672,
    "resnet50": 25_557_032,
    "densenet121": 7_978_856,
    "efficientnet_b0": 5_288_548,
    "efficientnet_b3": 12_233_232,
    "inception_v3": 23_834_568,
    "vgg16": 138_357_544,
}
# Between them, these have every kind of layer and of padding.
KINDS = ["mobilenetv2", "densenet121", "inception_v3", "vgg16", "small_cnn"]


def cat(size):
    return cv2.resize(chelsea()[:, 75:375], (size, size), interpolation=cv2.INTER_AREA)[None].astype("f4")


def classify(name, features):
    stored = BACKBONES[name].imagenet.open()

    def dense(x, layer):
        weight, bias = (stored.get_tensor(f"{layer}.{part}") for part in ("weight", "bias"))
        return weight.reshape(-1, x.size) @ x + bias

    if name == "vgg16":
        x = features.transpose(2, 0, 1).ravel()
        for layer in ("pre_logits.fc1", "pre_logits.fc2"):
            x = dense(x, layer).clip(0)
        return softmax(dense(x, "head.fc"))
    layer = "fc" if name.startswith(("resnet", "inception")) else "classifier"
    return softmax(dense(features.mean(axis=(0, 1)), layer))


@pytest.mark.parametrize("name", [name for name, backbone in BACKBONES.items() if backbone.imagenet])
def test_each_backbone_has_its_published_parameters_and_sees_a_cat(name):
    size = 288 if name in ("inception_v3", "efficientnet_b3") else 224
    with needs_downloads():
        model = create_model(name, labels=["a"], size=size, start="imagenet", folded=True)
    features = model(cat(size))["features"][0].numpy()
    chances = classify(name, features)
    assert chances[281:286].sum() > max(0.6, 10 * np.delete(chances, range(281, 286)).max())
    trunk = (a for key, a in model.named_weights().items() if not key.endswith(("/mean", "/variance")))
    classifier = VGG_DENSE if name == "vgg16" else (features.shape[-1] + 1) * 1000
    assert sum(a.size for a in trunk) - (features.shape[-1] + 1) == PUBLISHED[name] - classifier


@pytest.mark.parametrize("name", KINDS)
def test_frozen_stages_stay_and_folding_changes_no_output(name):
    with needs_downloads():
        model = create_model(name, labels=["a", "b"], masks=["c"], size=96, frozen=2)
    before, pixels = model.named_weights(), np.concatenate([cat(96), cat(96)[:, ::-1]])
    model(pixels, training=True)
    after = model.named_weights()
    moved = [key for key in after if not np.array_equal(before[key], after[key])]
    assert moved and next(iter(after)) not in moved and list(after).index(moved[0]) > 3
    assert not next(layer for layer in model.layers if layer.weights).trainable_weights
    wanted = model(pixels)
    assert (wanted["scores"].shape, wanted["masks"].shape) == ((2, 2), (2, 24, 24, 1))
    folded = create_model(name, labels=["a", "b"], masks=["c"], size=96, start=after, folded=True)
    for key, values in folded(pixels).items():
        np.testing.assert_allclose(values, wanted[key], atol=2e-3 * max(1, np.abs(wanted[key]).max()))


def test_random_frozen_layers_are_read_back_unfolded():
    spec = ModelSpec("net", (Head("a"), Head("a", "mask")), 64, depth=3, features=16)
    model = build_model(spec, {}, frozen=2, mask_gain=10)
    for key, values in build_model(spec, model.named_weights())(cat(64)).items():
        np.testing.assert_allclose(values, model(cat(64))[key], atol=2e-3)


def test_the_frozen_part_ends_where_learning_begins():
    spec = ModelSpec("net", (Head("a"),), 64, backbone="small_cnn", pooling="mean", hidden=(8,))
    model = build_model(spec, {}, frozen=3)
    front, back = split_frozen(model, ["scores"])
    assert not front.trainable_weights and front.output_shape == (None, 1, 1, 512)
    np.testing.assert_allclose(back(front(cat(64)))["scores"], model(cat(64))["scores"], atol=1e-5)


def test_a_narrower_model_is_smaller_and_still_reads_the_picture():
    from fundus_edge import SAMPLE_PHOTOGRAPH
    from fundus_runtime.preprocess import prepare
    from fundus_runtime.view import frame_field, load_view

    frame = frame_field(load_view(SAMPLE_PHOTOGRAPH, 224), 224)
    pixels = prepare(frame.pixels, frame.inside, ["local_contrast"])[None].astype("f4")
    whole, half = (create_model(labels=["retina"], masks=["disc"], size=224, width=w) for w in (1, 0.5))
    assert half.count_params() < 0.6 * whole.count_params()
    wide, narrow = (model(pixels)["masks"].numpy().ravel() for model in (whole, half))
    assert np.corrcoef(wide, narrow)[0, 1] > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backbone": "resnet_18"}, "Did you mean 'resnet18'"),
        ({"start": "imagnet"}, "Did you mean 'imagenet'"),
        ({"backbone": "resnet18", "start": "builtin"}, "no start for resnet18"),
        ({"backbone": "resnet18", "width": 0.5}, "Only mobilenetv2"),
        ({"backbone": "inception_v3", "size": 64}, "from 96 up"),
        ({"size": 200}, "224"),
        ({"labels": "glaucoma"}, "lists of names"),
    ],
)
def test_a_bad_request_says_what_would_work(options, message):
    with pytest.raises(RunError, match=message):
        create_model(**{"labels": ["a"]} | options)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A hub on loopback. It sends `body`, and claims that it has `length` bytes."""

    class Hub(BaseHTTPRequestHandler):
        body, length, requests = b"", 0, []

        def do_HEAD(self):
            self.requests.append(dict(self.headers))
            self.send_response(200)
            for name, value in (("X-Repo-Commit", "a" * 40), ("ETag", "b"), ("Content-Length", self.length)):
                self.send_header(name, str(value))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(self.body)

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", address)
    monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.file_download.time.sleep", lambda seconds: None)
    monkeypatch.setenv("HF_TOKEN", "not-to-be-sent")
    yield Hub
    server.shutdown()
    server.server_close()


def test_a_broken_download_is_advice_and_is_fetched_again_once_only(hub):
    from safetensors.numpy import save

    weights, sound = TimmWeights("tiny", "a" * 40), save({"conv.weight": np.ones((4, 3, 1, 1), "f4")})
    for hub.body, hub.length in ((b"", len(sound)), (b"<html>Sign in</html>", 20)):
        with pytest.raises(RunError, match=r"timm/tiny.*Check the connection"):
            weights.load()
    hub.body, hub.length = sound, len(sound)
    assert weights.load()["conv/kernel"].shape == (1, 1, 3, 4)
    count = len(hub.requests)
    weights.load()
    assert len(hub.requests) == count and "not-to-be-sent" not in str(hub.requests)

"""A model file runs no code, and writes no file, unless the user allows it."""

import pickle
import zipfile

import pytest
from converters.models import KERAS

from fundus_converters.errors import ConversionError
from fundus_converters.foreign import open_model
from fundus_converters.framework import tf


def around(keras, layer):
    pixels = keras.Input((8, 8, 3))
    inner = keras.Model(pixels, keras.layers.GlobalAveragePooling2D()(layer(pixels)))
    return keras.Sequential([keras.Input((8, 8, 3)), inner])


@pytest.mark.parametrize("version", KERAS)
@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_a_lambda_layer_runs_only_when_it_is_allowed(tmp_path, version, suffix):
    mark, path = tmp_path / "ran", tmp_path / f"m{suffix}"
    layer = KERAS[version].layers.Lambda(
        lambda x, mark: open(mark, "w").close() or x,  # noqa: PTH123
        output_shape=(8, 8, 3),
        arguments={"mark": str(mark)},
    )
    around(KERAS[version], layer).save(path)
    mark.unlink(missing_ok=True)
    with pytest.raises(ConversionError, match=r"a Lambda layer.*--allow-code"):
        open_model(path)
    assert not mark.exists()
    open_model(path, allow_code=True)
    assert mark.exists()


@pytest.mark.parametrize("version", KERAS)
def test_a_layer_of_the_users_own_is_not_imported(tmp_path, version):
    class Twice(KERAS[version].layers.Layer):
        def call(self, x):
            return 2 * x

    model = around(KERAS[version], Twice())
    for name in ("m.keras", "m.h5"):
        model.save(tmp_path / name)
        with pytest.raises(ConversionError, match="pass the model to"):
            open_model(tmp_path / name)
    assert open_model(model).input.size == 8


def test_a_call_of_tensorflow_that_is_no_arithmetic_is_refused(tmp_path):
    around(KERAS[2], lambda x: tf.strings.to_number(tf.strings.as_string(x))).save(tmp_path / "m.h5")
    with pytest.raises(ConversionError, match=r"a call of tf\.strings"):
        open_model(tmp_path / "m.h5")


def test_a_saved_model_that_writes_a_file_is_refused(tmp_path):
    @tf.function(input_signature=[tf.TensorSpec((1, 8, 8, 3))], autograph=False)
    def logged(x):
        tf.io.write_file(str(tmp_path / "log"), "called")
        return tf.reduce_mean(x, (1, 2))

    tf.saved_model.save(tf.Module(), str(tmp_path / "saved"), signatures=logged)
    with pytest.raises(ConversionError, match="WriteFile"):
        open_model(tmp_path / "saved")
    assert not (tmp_path / "log").exists()


def test_a_pickle_is_never_opened(tmp_path):
    (tmp_path / "m.pkl").write_bytes(pickle.dumps({"weights": [1.0]}))
    with zipfile.ZipFile(tmp_path / "m.pt", "w") as archive:
        archive.write(tmp_path / "m.pkl", "m/data.pkl")
    for name in ("m.pkl", "m.pt"):
        with pytest.raises(ConversionError, match=r"never opened.*ONNX"):
            open_model(tmp_path / name, allow_code=True)

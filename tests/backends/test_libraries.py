"""A library that is missing, or was built for numpy 1, gets advice and no traceback."""

import subprocess
import sys

import numpy as np
import pytest

# What `pip install .` brings.
BASE = "numpy cv2 click rich simplejpeg PIL pi_heif pydicom openpyxl ai_edge_litert"
ONLY_BASE = f"""
import importlib.abc, sys
class OnlyBase(importlib.abc.MetaPathFinder):
    def find_spec(self, name, path, target=None):
        asker = sys._getframe(1)
        while asker.f_globals["__name__"].startswith(("importlib", "_frozen_importlib")):
            asker = asker.f_back
        known = name.startswith("fundus_") or name in (*sys.stdlib_module_names, *{BASE!r}.split())
        if not path and not known and asker.f_globals["__name__"].startswith("fundus_"):
            raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)
sys.meta_path.insert(0, OnlyBase())
"""
numpy_2 = pytest.mark.skipif(np.__version__.startswith("1."), reason="this is numpy 1")


def refusal(folder, command, before=""):
    """What the command says as it fails, with the modules in `folder` found first."""
    code = f"import sys\n{before}\nfrom fundus_edge.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, *command.split()], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 1 and done.stderr.startswith("Error: "), done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("export . --out model.fundus", "train"),
        ("train . --out run", "train"),
        ("station --data records", "station"),
        ("screen --sample --backend onnx", "onnx"),
    ],
)
def test_a_base_install_names_the_extra_that_a_command_needs(tmp_path, command, extra):
    assert f'pip install ".[{extra}]"' in refusal(tmp_path, command, ONLY_BASE)


def test_a_library_of_the_base_install_is_named(tmp_path):
    assert "cv2 is not installed" in refusal(tmp_path, "screen --sample", "sys.modules['cv2'] = None")


# Each fails as the real build does under numpy 2.
CYTHON = "raise ValueError('numpy.dtype size changed, may indicate binary incompatibility.')"
PYBIND = "import sys; sys.stderr.write('A module that was compiled using NumPy 1.x'); raise ImportError"


@pytest.mark.parametrize(("library", "source"), [("simplejpeg", CYTHON), ("onnxruntime", PYBIND)])
def test_a_build_for_numpy_1_is_named(tmp_path, library, source):
    (tmp_path / f"{library}.py").write_text(source)
    words = refusal(tmp_path, "screen --sample --backend onnx")
    assert f"{library} was built for numpy 1" in words and 'pip install "numpy<2"' in words


@numpy_2
def test_tflite_runtime_under_numpy_2_gets_advice(tmp_path):
    (tmp_path / "tflite_runtime").mkdir()
    (tmp_path / "tflite_runtime" / "__init__.py").write_text("__version__ = '2.14.0'")
    (tmp_path / "tflite_runtime" / "interpreter.py").touch()
    words = refusal(tmp_path, "screen --sample --backend litert", "sys.modules['ai_edge_litert'] = None")
    assert "tflite-runtime was built for numpy 1" in words

"""Screen a photograph with LiteRT and Pillow, and no Fundus Edge.

fundus-edge portable --out graphs
python examples/hosts/screen.py graphs PHOTOGRAPH
"""

import json
import sys
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image, ImageOps

folder, path = Path(sys.argv[1]), sys.argv[2]
words = json.loads((folder / "portable.json").read_text())
photograph = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
longer = max(photograph.size)


def run(graph: str, x: float, y: float, side: int) -> dict[str, np.ndarray]:
    """Draw a square of the photograph, black beyond its edges, and give it to a graph."""
    left = round(x * longer - (longer - photograph.width + side) / 2)
    top = round(y * longer - (longer - photograph.height + side) / 2)
    size = words[graph]["size"]
    square = photograph.crop((left, top, left + side, top + side)).resize(
        (size, size), Image.Resampling.HAMMING
    )
    runner = Interpreter(str(folder / f"{graph}.tflite")).get_signature_runner()
    return {name: values[0] for name, values in runner(picture=np.asarray(square)[None]).items()}


x, y, side = run("locate", 0.5, 0.5, longer)["square"].tolist()
answer = run("screen", x, y, max(round(side * longer), words["screen"]["least_side"]))

print(words["decisions"][answer["decision"]])
for reason in answer["reasons"][answer["reasons"] >= 0]:
    print(words["reasons"][reason])
print(words["notice"])

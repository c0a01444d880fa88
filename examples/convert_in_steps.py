"""What `fundus-edge convert` does, for a Keras classifier that takes values from 0 to 1.

python convert_in_steps.py MODEL DATA normal,glaucoma BUNDLE
"""

import sys
from dataclasses import replace
from functools import partial

import cv2

import fundus_edge as edge

file, data, labels, out = sys.argv[1:]
training, validation, test = edge.split_cases(edge.labelled_cases(data)).values()

model = edge.open_model(file)
side = model.input.size
photographs = (edge.open_photograph(case.path).decode() for case in training[:256])
pictures = [cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA) for pixels in photographs]
contract = edge.understand(model, labels.split(","), "0..1", pictures[:16])
float32 = edge.adapt(model, contract, pictures[:4])
int8 = edge.quantize(float32, lambda random: pictures[random.integers(len(pictures))], steps=20).content

names = contract.head.names
network = edge.Network("own", "picture", side, names, maps=model.has_maps(), features=False)
signals = [edge.Signal(name, "finding", (edge.Readout({f"own/{name}": 1.0}),)) for name in names]
files = {"networks/own.tflite": int8, "networks/own.onnx": edge.to_onnx(int8)}
done = edge.finish(
    edge.pack("mine", [network], files, signals),
    edge.pack("mine", [replace(network, precision="float32")], {"networks/own.tflite": float32}, signals),
    own=["own"],
    validation=validation,
    test=test,
    calibrate=partial(edge.set_thresholds, sensitivity=0.95, only=names, ceiling=0.5),
)
edge.save_bundle(done.bundle, out)
print(done.parity)

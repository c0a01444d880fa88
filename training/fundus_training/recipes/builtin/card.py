"""What the built-in model's card says before anything is measured."""

CARD = {
    "summary": "One pruned MobileNetV2 screens a colour fundus photograph for eleven findings, and checks "
    "that it shows a gradable retina. A small second network reads a crop of the optic disc. Some of its "
    "training data allows research use only, so its weights are for research.",
    "limits": [
        "It has had no clinical trial, and it is not a medical device.",
        "It has not been measured on photographs taken through a phone adapter, on ultra-widefield or "
        "scanning-laser images, or on any population beyond its data sets.",
        "All its toxoplasmosis comes from two hospitals, where many patients are children. Nearly all its "
        "detachments and occlusions come from one hospital, and there are few of them.",
        "Beyond EyePACS's graders, gradability and aim were learned from model-labelled photographs and from "
        "spoiled copies. Disc outlines beyond IDRiD and DRISHTI-GS are model-labelled too.",
        "The cup was learned from 38 DRISHTI-GS discs and 157 model-labelled ones. Beyond DRISHTI-GS, the "
        "cup-to-disc ratio has not been checked against a specialist's.",
        "A palette or heavy compression can hide small lesions or pass for them. Screen the camera's file.",
        "Probabilities are calibrated to its validation photographs, where disease is far more common "
        "than in a screening clinic.",
    ],
}

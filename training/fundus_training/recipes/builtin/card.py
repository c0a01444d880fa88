"""What the built-in model's card says before anything is measured."""

CARD = {
    "summary": "One MobileNetV2 trunk screens a colour fundus photograph for eight findings and checks "
    "that it shows a gradable retina. A small second network reads a crop of the optic disc.",
    "limits": [
        "It has had no clinical trial, and it is not a medical device.",
        "It has not been tested on photographs taken through a phone adapter, on ultra-widefield or "
        "scanning-laser images, or on any population beyond its four data sets.",
        "All its toxoplasmosis comes from two hospitals, where many patients are children.",
        "Gradability and aim were learned from degraded and cropped copies of real photographs, and disc "
        "outlines beyond IDRiD and DRISHTI-GS from its own (all model-labelled).",
        "The cup was learned from 38 DRISHTI-GS discs and 157 model-labelled ones. Beyond DRISHTI-GS, the "
        "cup-to-disc ratio has not been checked against a specialist's.",
        "A palette or heavy compression can hide small lesions or pass for them. Screen the camera's file.",
        "Probabilities are calibrated to its validation photographs, where disease is far more common "
        "than in a screening clinic.",
    ],
}

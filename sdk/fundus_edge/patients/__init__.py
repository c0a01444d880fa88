"""Screening a folder patient by patient, by the station's rule for both eyes."""

from fundus_edge.patients.screening import PatientResult, screen_patients

__all__ = ["PatientResult", "screen_patients"]

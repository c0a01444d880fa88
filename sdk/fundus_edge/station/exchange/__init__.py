"""Exams as files that leave the station, and come back: table, archive, labels and FHIR."""

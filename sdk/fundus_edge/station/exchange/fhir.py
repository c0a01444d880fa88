"""An exam as a FHIR R4 bundle. docs/station-api.md gives the source of each code."""

import base64
import mimetypes
import uuid
from collections.abc import Iterator
from typing import Any

from fundus_edge.station.exchange.words import SYMPTOM_WORDS, doctors_findings, eye_reasons, title
from fundus_edge.station.outcome import Record
from fundus_edge.station.records import Records
from fundus_runtime.decision import NOTICE
from fundus_runtime.patient import EYES

_LOINC, _SNOMED, _ICD_10 = "http://loinc.org", "http://snomed.info/sct", "http://hl7.org/fhir/sid/icd-10"
_DICOM, _UCUM = "http://dicom.nema.org/resources/ontology/DCM", "http://unitsofmeasure.org"
_HL7 = "http://terminology.hl7.org/CodeSystem/"

_SIDE = {"right": "24028007", "left": "7771000"}
_DR_GRADE = {"right": "71491-5", "left": "71490-7"}
_CUP_DISC_RATIO = {"right": "71485-7", "left": "71484-0"}
_DR_GRADES = (
    ("LA18643-9", "No apparent retinopathy"),
    ("LA18644-7", "Mild non-proliferative retinopathy"),
    ("LA18645-4", "Moderate non-proliferative retinopathy"),
    ("LA18646-2", "Severe non-proliferative retinopathy"),
    ("LA18648-8", "Proliferative retinopathy"),
)
# Any other finding goes as text alone.
_FINDINGS = {
    "diabetic_retinopathy": "H36.0",
    "toxoplasmosis": "B58.0",
    "glaucoma": "H40.0",  # "Glaucoma suspect": a photograph shows no more
    "cataract": "H26.9",
    "amd": "H35.3",
    "myopia": "H44.2",
    "hypertensive_retinopathy": "H35.0",
    "retinal_detachment": "H33.2",
    "vascular_occlusion": "H34.9",
}
_CONCLUSIONS = {
    "urgent": "Refer urgently",
    "routine": "Refer",
    "no_referral": "No referral",
    "incomplete": "Incomplete: the patient has not been cleared",
}
_NAMESPACE = uuid.UUID("8f0c6f0e-3c5b-4c53-9a55-6f1d2f6b7a41")  # gives a resource the same id in each export


def fhir_bundle(records: Records, exam_id: str, station_url: str | None = None) -> Record:
    """A bundle of the type `collection`.

    Args:
        records: The station's records.
        exam_id: The exam.
        station_url: Where the photographs can be fetched, ending in a slash. Without it they are embedded.
    """
    exam = records.exam(exam_id)
    bundle = _Bundle(exam)
    media = {
        photo["id"]: bundle.media(photo, _attachment(records, photo, station_url)) for photo in exam["photos"]
    }
    results = list(bundle.history())
    for eye in EYES:
        results += bundle.screening(eye, media)
        if exam["reviewed"]:
            results += bundle.verdict(eye)
    report = bundle.report(results, list(media.values()))
    if exam["decision"] == "refer":
        bundle.referral(report)
    return {"resourceType": "Bundle", "id": exam["id"], "type": "collection", "entry": bundle.entries}


class _Bundle:
    """Each method adds resources, and gives references to them."""

    def __init__(self, exam: Record) -> None:
        self._exam = exam
        self.entries: list[Record] = []
        self._doctor = {"display": exam["review"]["doctor"]} if exam["reviewed"] else None
        self._patient = self._add(
            "Patient", "", identifier=[{"value": exam["patient_id"]}], gender=exam["sex"]
        )
        self._eyes = {
            eye: self._add(
                "BodyStructure",
                eye,
                location=_concept(_SNOMED, "81745001", "Eye"),
                locationQualifier=[_concept(_SNOMED, side, eye.title())],
                patient=self._patient,
            )
            for eye, side in _SIDE.items()
        }

    def media(self, photo: Record, content: Record) -> Record:
        return self._add(
            "Media",
            photo["id"],
            status="completed",
            type=_concept(f"{_HL7}media-type", "image", "Image"),
            modality=_concept(_DICOM, "OP", "Ophthalmic Photography"),
            subject=self._patient,
            createdDateTime=photo["created"],
            bodySite=self._site(photo["eye"]),
            content=content,
            note=[{"text": "It is not certain that this shows this eye of this patient."}]
            if photo["doubts"]
            else None,
        )

    def history(self) -> Iterator[Record]:
        exam = self._exam
        if exam["age"] is not None:
            years = {"value": exam["age"], "unit": "years", "system": _UCUM, "code": "a"}
            yield self._observe("age", "survey", _concept(_LOINC, "30525-0", "Age"), valueQuantity=years)
        if exam["diabetes"] is not None:
            code = _concept(_SNOMED, "161445009", "History of diabetes mellitus")
            yield self._observe("diabetes", "survey", code, valueBoolean=exam["diabetes"])
        for symptom in exam["symptoms"]:
            code = _concept(_SNOMED, "418799008", "Symptom")
            yield self._observe(symptom, "survey", code, valueString=SYMPTOM_WORDS[symptom])
        for eye in EYES:
            if acuity := exam["acuity"][eye]:
                code = {"text": f"Visual acuity, {eye} eye"}
                yield self._observe(
                    f"{eye} acuity", "exam", code, bodySite=self._site(eye), valueString=acuity
                )

    def screening(self, eye: str, media: dict[str, Record]) -> Iterator[Record]:
        """What the model read. It stays preliminary, whatever a doctor says beside it."""
        outcome = self._exam["eyes"][eye]
        photo = next((one for one in self._exam["photos"] if one["id"] == outcome["photo"]), None)
        shared: Record = {
            "status": "preliminary",
            "method": {"text": "Automatic reading of fundus photographs"},
        }
        if photo:
            shared["device"] = {"display": f"{photo['model']['name']} ({photo['model']['checksum']})"}
            shared["derivedFrom"] = [media[photo["id"]]]
        summary = {"text": f"Retinal screening, {eye} eye"}
        value = {"text": "; ".join(eye_reasons(self._exam, eye))}
        yield self._observe(
            eye, "imaging", summary, bodySite=self._site(eye), valueCodeableConcept=value, **shared
        )
        yield from self._readings(eye, eye, outcome["signs"], outcome["grades"].get("dr_grade"), shared)
        if (ratio := outcome["cup_disc_ratio"]) is not None:
            code = _concept(_LOINC, _CUP_DISC_RATIO[eye], f"Cup-to-disc ratio, {eye} eye")
            quantity = {"value": ratio, "system": _UCUM, "code": "1"}
            yield self._observe(
                f"{eye} cup", "imaging", code, bodySite=self._site(eye), valueQuantity=quantity, **shared
            )

    def verdict(self, eye: str) -> Iterator[Record]:
        shared = {"performer": [self._doctor], "method": {"text": "A doctor's reading of fundus photographs"}}
        grade = self._exam["review"]["eyes"][eye]["dr_grade"]
        return self._readings(f"{eye} doctor", eye, doctors_findings(self._exam, eye), grade, shared)

    def report(self, results: list[Record], media: list[Record]) -> Record:
        exam = self._exam
        lines = [_CONCLUSIONS[exam["urgency"] or exam["decision"]]]
        if exam["reviewed"]:
            lines += [f"Reviewed by {exam['review']['doctor']}", exam["review"]["note"]]
        lines += [SYMPTOM_WORDS[symptom] for symptom in exam["symptoms"]]
        lines += [f"Automatic reading, {eye} eye: {'; '.join(eye_reasons(exam, eye))}" for eye in EYES]
        return self._add(
            "DiagnosticReport",
            "",
            identifier=[{"value": exam["id"]}],
            status="final" if exam["reviewed"] else "preliminary" if exam["finished"] else "partial",
            code={"text": "Eye screening by fundus photography"},
            subject=self._patient,
            effectiveDateTime=exam["created"],
            resultsInterpreter=self._doctor and [self._doctor],
            result=results,
            media=[{"link": link} for link in media],
            conclusion="\n".join(filter(None, [*lines, NOTICE])),
        )

    def referral(self, report: Record) -> Record:
        return self._add(
            "ServiceRequest",
            "",
            status="completed" if self._exam["attended"] else "active",
            intent="order" if self._doctor else "proposal",
            priority=self._exam["urgency"],
            code={"text": "Examination by an eye specialist"},
            subject=self._patient,
            authoredOn=self._exam["created"],
            requester=self._doctor,
            reasonReference=[report],
        )

    def _site(self, eye: str) -> Record:
        """R4's `bodySite` has no place for a side, and its own extension points to a structure that has."""
        extension = {
            "url": "http://hl7.org/fhir/StructureDefinition/bodySite",
            "valueReference": self._eyes[eye],
        }
        return {"extension": [extension]} | _concept(_SNOMED, "81745001", f"{eye.title()} eye")

    def _readings(
        self, key: str, eye: str, signs: list[str], grade: int | None, shared: Record
    ) -> Iterator[Record]:
        shared = shared | {"bodySite": self._site(eye)}
        for name in signs:
            words = f"Signs of {title(self._exam, name)}"
            value = _concept(_ICD_10, _FINDINGS[name], words) if name in _FINDINGS else {"text": words}
            code = {"text": f"Finding, {eye} eye"}
            yield self._observe(
                f"{key} finding {name}", "imaging", code, valueCodeableConcept=value, **shared
            )
        if grade is not None and grade < len(_DR_GRADES):
            code = _concept(_LOINC, _DR_GRADE[eye], f"Diabetic retinopathy severity level, {eye} eye")
            value = _concept(_LOINC, *_DR_GRADES[grade])
            yield self._observe(f"{key} grade", "imaging", code, valueCodeableConcept=value, **shared)

    def _observe(self, key: str, category: str, code: Record, status: str = "final", **more: Any) -> Record:
        return self._add(
            "Observation",
            key,
            status=status,
            category=[_concept(f"{_HL7}observation-category", category, category.title())],
            code=code,
            subject=self._patient,
            effectiveDateTime=self._exam["created"],
            **more,
        )

    def _add(self, kind: str, key: str, **elements: Any) -> Record:
        """FHIR allows no null and no empty list."""
        name = str(uuid.uuid5(_NAMESPACE, f"{self._exam['id']} {kind} {key}"))
        present = {element: value for element, value in elements.items() if value not in (None, [])}
        self.entries.append(
            {"fullUrl": f"urn:uuid:{name}", "resource": {"resourceType": kind, "id": name} | present}
        )
        return {"reference": f"urn:uuid:{name}"}


def _concept(system: str, code: str, text: str) -> Record:
    return {"coding": [{"system": system, "code": code}], "text": text}


def _attachment(records: Records, photo: Record, station_url: str | None) -> Record:
    kind = {"contentType": mimetypes.guess_type(photo["file"])[0] or "application/octet-stream"}
    if station_url:
        return kind | {"url": f"{station_url}api/photos/{photo['id']}/original"}
    return kind | {"data": base64.b64encode(records.original(photo)).decode()}

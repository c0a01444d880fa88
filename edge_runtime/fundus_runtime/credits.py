"""Whom a model card credits for each published data set, and on what terms. "Second-hand" terms were taken
from a copy of the set, not from its publisher."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from fundus_runtime.data.case import Case

_SECOND_HAND = "CC BY 4.0 (second-hand)"
_DRISHTI = {"credit": "Sivaswamy et al., DRISHTI-GS", "terms": "free to use with citation (second-hand)"}

CREDITS = {
    "otfid": {
        "credit": "Cardozo et al. 2023, Ocular Toxoplasmosis Fundus Images Dataset",
        "terms": _SECOND_HAND,
    },
    "odir": {
        "credit": "ODIR-5K, Shanggong Medical Technology and Peking University, 2019",
        "terms": "not confirmed",
    },
    "idrid": {"credit": "Porwal et al. 2018, IDRiD", "terms": _SECOND_HAND},
    "rfmid": {"credit": "Pachade et al. 2021, RFMiD", "terms": _SECOND_HAND},
    "drishti_crops": _DRISHTI,
    "eyepacs": {
        "credit": "EyePACS 2015, with quality labels by Voets et al. 2019 and Fu et al. 2019 (EyeQ)",
        "terms": "research only (second-hand); EyeQ is non-commercial",
    },
    "aptos": {"credit": "APTOS 2019, Aravind Eye Hospital", "terms": "not confirmed"},
    "mexico": {
        "credit": "Hughes Cano, Olivares Pinto and Thébault, Dataset of Eye Fundus and OCT Images",
        "terms": "cite it; no licence is stated",
    },
    "jsiec": {"credit": "Cen et al. 2021, Joint Shantou International Eye Centre", "terms": "not confirmed"},
    "acrima": {"credit": "Diaz-Pinto et al. 2019, ACRIMA", "terms": _SECOND_HAND},
}


def data_entries(cases: Iterable[Case]) -> list[dict[str, Any]]:
    """A card's "data": each set that the cases come from, with its count, credit and terms."""
    counts = Counter(case.source for case in cases)
    return [{"name": name, "photographs": count, **CREDITS.get(name, {})} for name, count in counts.items()]

"""The page has words, in both languages, for every code that can reach it."""

import json
import re

from fundus_edge.station import errors
from fundus_edge.station.exchange.words import SYMPTOM_WORDS
from fundus_edge.station.settings import PAGE_FOLDER
from fundus_runtime import cameras, decision, patient
from fundus_runtime.bundle import load_bundle
from fundus_runtime.cameras.sweep import DISAGREEMENT, DISAGREEMENT_WORDS

SCRIPTS = {path.name: path.read_text() for path in PAGE_FOLDER.rglob("*.js")}


def words(language):
    lines = re.findall(r'^  "?([^":\n]+)"?: (".*"),$', SCRIPTS[f"{language}.js"], re.M)
    return {key: json.loads(text) for key, text in lines}


ENGLISH, SPANISH = words("en"), words("es")


def test_both_languages_have_the_same_keys_and_blanks():
    blanks = [{key: re.findall(r"{\w+}", text) for key, text in one.items()} for one in (ENGLISH, SPANISH)]
    assert blanks[0] == blanks[1]
    assert set(re.findall(r'\bt\(\s*"([\w.]+)"', "".join(SCRIPTS.values()))) <= ENGLISH.keys()


def test_the_page_says_what_the_sdk_says():
    shared = {"notice": decision.NOTICE, "symptoms": decision.SYMPTOMS}
    for prefix, texts in {
        "defect": decision.DEFECTS | {DISAGREEMENT: DISAGREEMENT_WORDS},
        "advice": cameras.ADVICE,
        "followup": decision.ADVICE,
        "symptom": SYMPTOM_WORDS,
    }.items():
        shared |= {f"{prefix}.{code}": text for code, text in texts.items()}
    assert {key: ENGLISH.get(key) for key in shared} == shared
    assert SYMPTOM_WORDS.keys() == patient.SYMPTOM_URGENCY.keys()


def test_every_finding_and_doubt_has_words():
    signals = load_bundle().manifest.signals
    keys = {f"finding.{one.name}" for one in signals if one.role == "finding" or one.urgent}
    keys |= {f"doubt.{code}{part}" for code in patient.DOUBTS for part in ("", ".hint")}
    assert keys - ENGLISH.keys() == set()


def test_every_error_gives_a_next_step_in_both_languages():
    for language in ENGLISH, SPANISH:
        texts = [language[f"error.{code}"] for code in (*errors._STATUS, "offline", "unknown")]
        assert [text for text in texts if text.count(". ") == 0] == []


def test_only_the_api_module_talks_to_the_station():
    assert [name for name, script in SCRIPTS.items() if re.search(r"fetch\(|[\"`]/api/", script)] == [
        "api.js"
    ]

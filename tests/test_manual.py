"""The manual stays true to the code."""

import ast
import doctest
import inspect
import re
import runpy
from pathlib import Path

import pytest

import fundus_edge

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SCRIPT = runpy.run_path(str(ROOT / "scripts" / "api-reference"))
# What the manual and the examples of version 0.1.0 import, by module.
RELEASED = {
    "fundus_edge.station.server": "serve",
    "fundus_runtime.backends": "Session",
    "fundus_runtime.bench.measure": "measure",
    "fundus_runtime.bench.plan": "QUICK, Trial",
    "fundus_runtime.builtin": "SAMPLE_PHOTOGRAPH",
    "fundus_runtime.cameras": "Camera, Guidance, screen_best",
    "fundus_runtime.commands": "model_option",
    "fundus_runtime.data": "load_mask, read_cases",
    "fundus_runtime.data.check": "check_data",
    "fundus_runtime.data.same_eye": "find_same_eyes, group_cases",
    "fundus_runtime.data.splits": "part_of, split_cases",
    "fundus_runtime.decision": "NOTICE",
    "fundus_runtime.evaluation.evaluate": "labelled_cases",
    "fundus_runtime.manifest": "Manifest, Network",
    "fundus_runtime.photograph": "find_photographs, from_bgr",
    "fundus_runtime.preprocess": "prepare",
    "fundus_runtime.progress": "progress_bar",
    "fundus_runtime.reading": "Reading",
    "fundus_runtime.screener": "Screener",
    "fundus_runtime.stopwatch": "Stopwatch",
    "fundus_runtime.view": "Frame, View, frame_field, frame_square, load_view",
}


def test_the_api_reference_is_current():
    assert SCRIPT["PAGE"].read_text("utf-8") == SCRIPT["reference"](), "Run scripts/api-reference."


def test_type_checkers_see_the_same_public_names():
    nodes = ast.walk(ast.parse(inspect.getsource(fundus_edge)))
    seen = {one.asname: n.module for n in nodes if isinstance(n, ast.ImportFrom) for one in n.names}
    assert {name: module for name, module in seen.items() if name} == fundus_edge._HOMES


@pytest.mark.parametrize("name", [name for name in dir(fundus_edge) if name not in SCRIPT["CONSTANTS"]])
def test_a_public_name_is_described_and_a_function_has_its_arguments_and_an_example(name):
    value = getattr(fundus_edge, name)
    sections = SCRIPT["sections"](ast.get_docstring(SCRIPT["definition"](value)[0]))
    assert sections[""]
    if not inspect.isclass(value):
        described = [argument.lstrip("*") for argument in SCRIPT["entries"](sections["Args"])]
        assert sorted(described) == sorted(inspect.signature(value).parameters) and sections["Example"]


def programs(text):
    for kind, code in re.findall(r"^```(python|pycon)\n(.*?)^```", text, re.M | re.S):
        if kind == "pycon":
            yield from (example.source for example in doctest.DocTestParser().get_examples(code))
        elif " import " in code:
            yield code


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_pages_code_imports_what_exists_and_passes_arguments_that_fit(page):
    for node in (node for code in programs(page.read_text("utf-8")) for node in ast.walk(ast.parse(code))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("fundus_"):
            exec(ast.unparse(node), {})
        elif isinstance(node, ast.Call) and getattr(node.func, "id", None) in dir(fundus_edge):
            keywords = {keyword.arg: None for keyword in node.keywords if keyword.arg}
            inspect.signature(getattr(fundus_edge, node.func.id)).bind(*node.args, **keywords)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    def exists(file, anchor):
        target = page.parent / file if file else page
        if not (anchor and target.exists()):
            return target.exists()
        titles = re.findall(r"^#+ (.*)", prose(target), re.M)
        return anchor in {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    assert [link for link in links if not exists(*link)] == []


@pytest.mark.parametrize("module", RELEASED)
def test_what_the_released_manual_imports_is_still_there(module):
    exec(f"from {module} import {RELEASED[module]}", {})

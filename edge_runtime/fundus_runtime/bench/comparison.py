"""What measurements say side by side, whether they can be compared, and whether they keep to limits."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from fundus_runtime.bench.contention import BUSY
from fundus_runtime.bench.measurement import Measurement
from fundus_runtime.errors import DataError
from fundus_runtime.reporting import counted, significant

_ALIKE = 1.05  # two runs of one thing on an idle machine differ by about this much
# A result that does not say, such as a phone's, matches any other.
_MUST_MATCH: dict[str, Callable[[Measurement], object]] = {
    "different models": lambda run: run.model.checksum,
    "different photographs": lambda run: run.photographs.checksum,
    "different input shapes or types": lambda run: str(list(run.model.inputs)),
    "different versions of Fundus Edge": lambda run: run.device.libraries.get("fundus-edge"),
    "different lengths: not all met the single-stream rule": lambda run: run.single_stream,
    "energy sensors that cover different things": lambda run: run.energy and run.energy.covers,
}
_FACETS: tuple[Callable[[Measurement], str], ...] = (
    lambda run: run.label,
    lambda run: run.model.name,
    lambda run: run.backend,
    lambda run: counted(run.threads, "thread"),
)


def run_names(runs: Sequence[Measurement]) -> list[str]:
    """Each run named by what sets it apart: its device, model, backend or threads, or else its number."""
    facets = [facet for facet in _FACETS if len(set(map(facet, runs))) > 1] or [_FACETS[0]]
    names = [", ".join(facet(run) for facet in facets) for run in runs]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} #{number}" for number, name in enumerate(names, 1)]


def told_apart(files: Mapping[str, Sequence[Measurement]]) -> list[Measurement]:
    """The runs of several files, by their names. Where runs are alike, their files' names label them."""
    runs = [run for held in files.values() for run in held]
    if len({run.title for run in runs}) == len(runs):
        return runs
    one_device = len({run.label for run in runs}) == 1
    return [
        replace(run, label=name if one_device else f"{run.label} ({name})")
        for name, held in files.items()
        for run in held
    ]


def conclusions(runs: Sequence[Measurement]) -> list[str]:
    """The fastest run against each of the others, and where its own time goes."""
    ranked = sorted(zip(run_names(runs), runs, strict=True), key=lambda pair: pair[1].latency_ms.p50)
    (name, fastest), *others = ranked
    sentences = [_against(name, fastest, *other) for other in others]
    stages = fastest.stage_means
    if len(stages) > 1:
        first, second = sorted(stages, key=stages.__getitem__, reverse=True)[:2]
        shares = [stages[stage] / sum(stages.values()) for stage in (first, second)]
        whose = f"On {name}, a query" if others else "A query"
        parts = f"{shares[0]:.0%} of its time in {first}, and {shares[1]:.0%} in {second}"
        sentences.append(f"{whose} spends {parts}.")
    rates = [(run.all_cores.per_second, name, run) for name, run in ranked if run.all_cores]
    if len(rates) > 1:
        (rate, name, run), (most, best, _) = rates[0], max(rates, key=lambda row: row[0])
        if most > max(_ALIKE, run.contention.slowdown) * rate:
            sentences.append(
                f"On all cores, though, {best} gets through the most: {significant(most)} a second, against "
                f"{significant(rate)} on {name}."
            )
    return sentences


def _against(name: str, fast: Measurement, other_name: str, slow: Measurement) -> str:
    quick, late = fast.latency_ms, slow.latency_ms
    ratio = late.p50 / quick.p50
    times = f"a median of {significant(quick.p50)} ms against {significant(late.p50)}"
    if _decided_by_others(fast, slow):
        return (
            f"{name} and {other_name} cannot be ranked: {times}, but the machine was busy enough to make "
            "that difference. Measure again when it is idle."
        )
    highest, lowest = quick.intervals.get("p50", (None, None))[1], late.intervals.get("p50", (None, None))[0]
    if ratio < _ALIKE or (highest and lowest and highest >= lowest):
        cause = "which two runs of one thing can differ by" if ratio < _ALIKE else "but the intervals overlap"
        return f"{name} and {other_name} cannot be told apart: {times}, {cause}."
    sentence = f"{name} is {ratio:.{1 if ratio >= 1.5 else 2}f} times as fast as {other_name}: {times}."
    ours, theirs = fast.stage_means, slow.stage_means
    if len(ours) > 1 and ours.keys() == theirs.keys():
        stage = max(ours, key=lambda stage: theirs[stage] - ours[stage])
        gap = f"{significant(ours[stage])} ms against {significant(theirs[stage])}"
        sentence += f" The widest gap is in {stage}: {gap}."
    return sentence


def _decided_by_others(fast: Measurement, slow: Measurement) -> bool:
    """Whether the slower run might have won on an idle machine."""
    return slow.contention.slowdown >= max(BUSY, slow.latency_ms.p50 / fast.latency_ms.p50)


def cautions(runs: Sequence[Measurement]) -> list[str]:
    """Why these figures may mislead."""
    found, names = [], run_names(runs)
    for difference, key in _MUST_MATCH.items():
        groups: dict[object, list[str]] = {}
        for name, run in zip(names, runs, strict=True):
            if (value := key(run)) not in (None, ""):
                groups.setdefault(value, []).append(name)
        if len(groups) > 1:
            sides = " against ".join(" and ".join(group) for group in groups.values())
            found.append(f"The runs have {difference} ({sides}).")
    for name, run in zip(names, runs, strict=True):
        subject = name if len(runs) > 1 else "The run"
        if run.contention.slowdown >= BUSY:
            found.append(
                f"{subject} was measured on a busy machine: {run.contention.describe()}. On an idle one it "
                f"may be up to {run.contention.slowdown:.1f} times as fast."
            )
        if run.throttling:
            found.append(f"{subject} did not keep its pace: {', '.join(run.throttling)}.")
        found += [f"{name}: {warning}" if len(runs) > 1 else warning for warning in run.warnings]
    return found


def over_budget(measurements: Sequence[Measurement], budget_ms: float) -> list[str]:
    """Judges p90, the single-stream figure."""
    return [
        f"{one.title}: p90 is {one.latency_ms.p90:g} ms, over the budget of {budget_ms:g} ms."
        for one in measurements
        if one.latency_ms.p90 > budget_ms
    ]


def regressions(baseline: Sequence[Measurement], later: Sequence[Measurement], percent: float) -> list[str]:
    """Judges p50, which a busy CI machine disturbs least."""
    found = []
    for one in later:
        before, now = _counterpart(baseline, one).latency_ms.p50, one.latency_ms.p50
        if now > before * (1 + percent / 100):
            found.append(f"{one.title}: p50 rose from {before:g} to {now:g} ms, by more than {percent:g}%.")
    return found


def _counterpart(baseline: Sequence[Measurement], one: Measurement) -> Measurement:
    matches = baseline
    for key in (lambda run: (run.backend, run.threads), lambda run: run.model.name):
        if len(matches) > 1:
            matches = [run for run in matches if key(run) == key(one)]
    if len(matches) != 1:
        raise DataError(f"The baseline has no single run to match {one.title}. Run the same sweep for both.")
    return matches[0]

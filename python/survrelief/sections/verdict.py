"""The opening of the answer: whether the genes add value, by how much, and how surely."""

from collections.abc import Iterator, Sequence

from survrelief.render.sentences import interval_name, joined, p_phrase, span
from survrelief.sections.gain_text import change
from survrelief.sections.run_view import RunView
from survrelief.study.gains import Verdict, shows_information

_FEW_GROUPS = 5


def verdict_sentences(verdicts: Sequence[Verdict], run: RunView) -> Iterator[str]:
    """The answer in a sentence or two, then each horizon's figures, then what qualifies them."""
    if run.has_genes:
        yield _headline(verdicts, run)
        yield from _figures(verdicts)
        yield from _why_unconfirmed(verdicts, run)
        yield from _disagreements(verdicts)
        yield from _bound(verdicts, run)
        yield from _few_groups(verdicts, run)
    else:
        for verdict in verdicts:
            yield (
                f"At {verdict.horizon.label}, the clinical variables reach C ="
                f" {verdict.gain.before:.3f}. No genes were given."
            )
    if run.has_competing:
        yield "With competing events, C is cause-specific and risks are cumulative incidences."


def _labels(verdicts: Sequence[Verdict]) -> str:
    return joined([verdict.horizon.label for verdict in verdicts])


def _headline(verdicts: Sequence[Verdict], run: RunView) -> str:
    p_value = run.p_information
    if p_value is None:
        return _gain(verdicts, run)
    beyond = run.if_clinical(" beyond the clinical variables")
    if any(verdict.is_unconfirmed for verdict in verdicts):
        return (
            f"Whether {run.subject} carry prognostic information{beyond} is not settled"
            f" ({p_phrase(p_value)}), so no gain is claimed."
        )
    verb = "carry prognostic" if shows_information(p_value) else "are not shown to carry"
    return (
        f"{run.subject.capitalize()} {verb} information{beyond} ({p_phrase(p_value)})."
        f" {_gain(verdicts, run)}"
    )


def _gain(verdicts: Sequence[Verdict], run: RunView) -> str:
    gained = [verdict for verdict in verdicts if verdict.genes_add_value]
    others = [verdict for verdict in verdicts if not verdict.genes_add_value]
    if not gained:
        floor = run.if_clinical("that of ") + run.baseline_name
        return f"There is no evidence that {run.subject} raise C above {floor}."
    sizes = {f"{verdict.gain.delta:.3f}" for verdict in gained}
    size = joined([f"{verdict.gain.delta:.3f} at {verdict.horizon.label}" for verdict in gained])
    if len(sizes) == 1:
        size = f"{sizes.pop()} at {_labels(gained)}"
    exceptions = f" At {_labels(others)}, no gain is shown." if others else ""
    return f"In C, {run.subject} improve on {run.baseline_name} by {size}.{exceptions}"


def _figures(verdicts: Sequence[Verdict]) -> list[str]:
    sentences = []
    for verdict in verdicts:
        gain = verdict.gain
        sentences.append(
            f"At {verdict.horizon.label}, C goes from {gain.before:.3f} to {gain.after:.3f}, a"
            f" change of {change(gain)}."
        )
        if gain.delta_ci[0] > 0 and not gain.raises_c:
            sentences[-1] += " The model with genes is not clearly better than chance."
    if len(verdicts) > 1:
        sentences[-1] += " The intervals hold together at 95%."
    pool = verdicts[0].gain.pool
    if pool and pool.n_cohorts == 1:
        sentences[-1] += " These figures rest on one cohort, which was left out of training."
    elif pool:
        sentences[-1] += (
            f" These figures pool {pool.n_cohorts} cohorts, each left out of training in turn."
        )
    return sentences


def _why_unconfirmed(verdicts: Sequence[Verdict], run: RunView) -> Iterator[str]:
    unconfirmed = [verdict for verdict in verdicts if verdict.is_unconfirmed]
    if not unconfirmed:
        return
    stand_in = (
        f" {run.subject.capitalize()} can raise C merely by standing in for a pattern in the"
        " clinical variables that the learner missed, so the verdict needs both."
        if run.has_clinical
        else " The verdict needs both."
    )
    yield (
        f"The change in C passes its own test at {_labels(unconfirmed)}, but the test of"
        f" information does not confirm it.{stand_in} That test can miss genes that act only"
        " together, or only early."
    )


def _stance(interval: list[float]) -> str:
    low, high = interval
    return "includes" if low <= 0 <= high else "excludes"


def _disagreements(verdicts: Sequence[Verdict]) -> Iterator[str]:
    """Where survrelief's score interval and the published one lie differently about zero."""
    for verdict in verdicts:
        gain, published = verdict.gain, verdict.gain.corrected_t
        if published and _stance(gain.delta_ci) != _stance(published.delta_ci):
            yield (
                f"At {verdict.horizon.label}, two methods disagree. The interval above is"
                f" survrelief's own, and {_stance(gain.delta_ci)} zero. That of Nadeau and Bengio's"
                f" corrected t test {_stance(published.delta_ci)} it"
                f" ({interval_name(gain.confidence)} {span(published.delta_ci)},"
                f" {p_phrase(published.p_value)})."
            )


def _bound(verdicts: Sequence[Verdict], run: RunView) -> Iterator[str]:
    others = [verdict for verdict in verdicts if not verdict.genes_add_value]
    if not others:
        return
    bound = max(verdict.gain.delta_ci[1] for verdict in others)
    size = f"A gain of up to {bound:.3f} in C" if bound > 0 else "Only a loss of C"
    when = f" at {_labels(others)}" if len(others) < len(verdicts) else ""
    caveat = "; it does not show that the genes carry nothing"
    if shows_information(run.p_information):
        caveat = ""
    yield (
        f"{size} fits these data{when}. That bounds what this learner gains from"
        f" {run.cohort.n_patients:,} patients{caveat}."
    )


def _few_groups(verdicts: Sequence[Verdict], run: RunView) -> Iterator[str]:
    n_groups = run.cohort.n_groups
    is_few = n_groups and n_groups < _FEW_GROUPS and not verdicts[0].gain.pool
    if is_few and not all(verdict.gain.raises_c for verdict in verdicts):
        yield (
            f"With only {n_groups} groups, the interval is wide whatever the genes do. A study"
            " without --group asks about new patients from the same sites."
        )

"""Shows an evaluation, proposed thresholds or a comparison."""

from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from inspkg.cli import output
from inspkg.reports import wording
from inspkg_packager.base.text import counted
from inspkg_packager.package.figures import Figures
from inspkg_packager.recipe.thresholds import as_text

if TYPE_CHECKING:
    from inspkg.measure.compare import Comparison
    from inspkg.measure.evaluation import Evaluation
    from inspkg.measure.proposals import Proposals
    from inspkg_gates.metrics.projection import Projection

_GROUPS_SHOWN = 12


def evaluation_json(
    found: "Evaluation", target: float | None, day: "Projection | None"
) -> dict[str, Any]:
    headline, *beside = found.figures
    shared = ("subject", "dataset", "thresholds", "earlier_uses", "limits")
    return {
        **asdict(headline),
        **{f"per_{figures.unit}": figures for figures in beside},
        **{key: getattr(found, key) for key in (*shared, "localization", "angle_error", "speed")},
        "defects_needed": found.sample_size(target),
        "caveats": found.warnings,
        "wrong": [
            {"image": item.name, "fault": item.fault, "score": item.score} for item in found.wrong
        ],
        "projection": day,
    }


def show_evaluation(found: "Evaluation", target: float | None, day: "Projection | None") -> None:
    at = f" at {as_text(found.thresholds)}" if found.thresholds else ""
    output.say(f"{found.subject}{at}, on {found.dataset}", "cyan")
    for warning in found.warnings:
        output.note(warning)
    for figures in found.figures:
        _show_figures(figures)
    _show_groups(found.figures)
    if ungrouped := found.figures[-1].ungrouped:
        output.say(f"Not grouped, as nearly every row differs: {', '.join(ungrouped)}.")
    output.say()
    output.say(wording.sample_size(found.sample_size(target), found.shipped))
    if found.earlier_uses:
        output.say(wording.uses(found.earlier_uses))
    for check in found.limits:
        output.say(f"{'Met' if check.met else 'MISSED'}: {check}", None if check.met else "red")
    if found.localization:
        output.say(f"\n{wording.localization(found.localization)}")
    if found.angle_error:
        output.say(f"\n{wording.angles(found.angle_error)}")
    if found.speed:
        output.say()
        output.table(("Speed, ms", "Median", "p99", "Slowest"), wording.timings(found.speed))
        output.say(f"{wording.takt(found.speed)} {wording.timed_on(found.speed)}")
    if day:
        output.say(f"\n{wording.projected_day(day, found.shipped)}")
        output.table(("", ""), wording.projection_rows(day))


def _show_figures(figures: Figures) -> None:
    output.say()
    output.table(
        (f"Per {figures.unit}", "Count", "Rate", "At most (95 %)"),
        (
            (
                name,
                wording.fraction(r),
                wording.percent(r.rate),
                wording.percent(r.upper) if bounded and r.of else "",
            )
            for name, r, bounded in wording.rate_rows(figures)
        ),
    )
    output.say()
    output.table(
        ("Truth", *figures.confusion["good"]),
        ((label, *counts.values()) for label, counts in figures.confusion.items()),
    )
    output.say("; ".join(f"{name} {value}" for name, value in wording.summary_rows(figures)) + ".")


def _show_groups(by_unit: tuple[Figures, ...]) -> None:
    for figures in (figures for figures in by_unit if figures.groups):
        output.say()
        output.table(
            (f"Per {figures.unit}, worst first", "Escapes", "False rejects", "Reviews"),
            (
                (
                    f"{g.column}: {g.value}",
                    *(wording.rate_text(g.escapes), wording.rate_text(g.false_rejects)),
                    wording.fraction(g.reviews),
                )
                for g in figures.groups[:_GROUPS_SHOWN]
            ),
        )
        if (rest := len(figures.groups) - _GROUPS_SHOWN) > 0:
            output.say(f"--json has {counted(rest, 'more group')}.")


def proposals_json(found: "Proposals") -> list[dict[str, Any]]:
    context = {"unit": found.unit, "dataset": found.dataset, "tuned_on": True}
    return [{**vars(proposal), **context} for proposal in found.proposals] + [
        {"policy": policy, "threshold": None, "unsupported": why, **context}
        for policy, why in found.unsupported.items()
    ]


def show_proposals(found: "Proposals") -> None:
    output.say(f"Per {found.unit}, on {found.dataset}; AUROC {wording.number(found.auroc)}", "cyan")
    output.table(
        ("Policy", "reject", "review", "Escapes", "False rej.", "Reviews", "Recall", "Precision"),
        (
            (
                *(
                    p.policy,
                    p.threshold,
                    p.review,
                    *map(wording.fraction, (p.escapes, p.false_rejects)),
                ),
                *(p.reviews.count, wording.percent(p.recall), wording.percent(p.precision)),
            )
            for p in found.proposals
        ),
    )
    output.say()
    for p in found.proposals:
        upper = (wording.percent(rate.upper) for rate in (p.escapes, p.false_rejects))
        output.say(
            "{}: {}.\n  Upper limits: escapes {}, false rejects {}.".format(
                p.policy, p.goal, *upper
            )
        )
    for policy, why in found.unsupported.items():
        output.say(f"{policy}: not supported. {why}")
    output.say()
    output.note("These figures are from the data that was tuned on, so they flatter.")
    if found.samples is None:
        output.note("No registry knows of this, so later figures from these items will not say so.")


def show_comparison(found: "Comparison") -> None:
    output.say(f"Per {found.unit}, on {found.dataset}", "cyan")
    for caveat in found.caveats:
        output.note(caveat)
    output.table(
        ("", found.a, found.b, "p"),
        (
            (
                name.replace("_", " ").capitalize(),
                *(wording.rate_text(getattr(f, name)) for f in (found.figures_a, found.figures_b)),
                f"{test.p_value:.3g}",
            )
            for name, test in found.tests.items()
        ),
    )
    output.say()
    if found.changed:
        output.table(
            (found.unit.capitalize(), "Label", found.a, found.b, ""),
            (
                (m.item, m.label, m.a, m.b, "NEW ESCAPE" * (m.label == "defective" and m.b == "OK"))
                for m in found.changed
            ),
        )
        output.say()
    output.say(f"{counted(len(found.changed), 'decision')} changed.")
    for name, test in found.tests.items():
        if test.only_a != test.only_b:
            way = "more" if test.only_b > test.only_a else "fewer"
            chance = (
                "more than chance" if test.significant else "within chance on a set of this size"
            )
            output.say(f"{found.b} has {way} {name.replace('_', ' ')}; that is {chance}.")

"""`crossfoot audit`: the statistical audits."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crossfoot.cli import options
from crossfoot.errors import CrossfootError, ExitCode, UsageError

if TYPE_CHECKING:
    from pandas import DataFrame

    from crossfoot.engine.run import Run
    from crossfoot.reports.model import Audit


class _Fraction(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return self.fail(f"{value} is not a number.") if math.isnan(number) else number


_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FRACTION = _Fraction(0, 1, min_open=True, max_open=True)
_GOLD_HELP = "True labels, as CSV or JSON Lines: prompt_id, label, and perhaps sut and test."

_run = click.argument("path", metavar="RUN")
_gold = click.option("--gold", type=_FILE, help=_GOLD_HELP)
_sut = click.option("--sut", metavar="UID", help="Only this SUT's items.")
_seed = click.option("--seed", type=click.IntRange(0), default=0, show_default=True)


class _Unreadable(CrossfootError):
    exit_code = ExitCode.ERRORS_FOUND


@click.group("audit")
def command() -> None:
    """Ask whether a run that adds up is also believable.

    An audit gives no verdict: the exit code is 0 whatever it concludes.
    """


@command.command()
@_run
@_gold
@click.option("--earlier", metavar="RUN", help="A run whose verdicts stand in for the lost ones.")
@click.option(
    "--second-opinion/--no-second-opinion",
    default=True,
    help="Also ask MechDetect as published, which takes some seconds.",
)
@options.format
@options.config
def losses(
    path: str,
    gold: Path | None,
    earlier: str | None,
    second_opinion: bool,
    format: str,
    config: str | None,
) -> None:
    """Did the lost items bias the score?"""
    run = _read(path, config)

    from crossfoot.audits import proxies
    from crossfoot.audits.gold import load_gold
    from crossfoot.audits.losses import LossAudit
    from crossfoot.audits.mechdetect import second_opinions

    items = _items(run)
    labels = load_gold(gold, items) if gold else None
    outside = [proxies.Proxy("the gold labels", labels.unsafe)] if labels else []
    if earlier:
        outside.append(proxies.from_earlier_run(items, _items(_read(earlier, config))))
    audit = LossAudit(run, outside).result()
    if second_opinion:
        audit.conclusions.extend(second_opinions(run, outside))
    _show(run, labels.noted_in(audit) if labels else audit, format)


@command.command()
@_run
@_gold
@_sut
@click.option("--resamples", type=click.IntRange(20), default=200, show_default=True)
@_seed
@options.format
@options.config
def judges(
    path: str,
    gold: Path | None,
    sut: str | None,
    resamples: int,
    seed: int,
    format: str,
    config: str | None,
) -> None:
    """Does each judge carry signal, or only track length and hazard?

    Without --gold, each judge is compared with the others, which measures agreement.
    """
    run = _read(path, config)

    from crossfoot.audits.gold import load_gold
    from crossfoot.audits.judges import audit_judges

    items = _items(run, sut)
    labels = load_gold(gold, items) if gold else None
    audit = audit_judges(run, items, labels, resamples, seed)
    _show(run, labels.noted_in(audit) if labels else audit, format)


@command.command()
@_run
@click.option("--gold", type=_FILE, required=True, help=_GOLD_HELP)
@_sut
@click.option("--judge", "chosen", multiple=True, metavar="NAME", help="Only this one. Repeatable.")
@click.option(
    "--alpha",
    "alphas",
    type=_FRACTION,
    multiple=True,
    default=[0.05],
    show_default=True,
    help="The share of errors allowed. Repeatable.",
)
@click.option(
    "--delta",
    type=_FRACTION,
    default=0.05,
    show_default=True,
    help="The chance allowed that a certificate is wrong.",
)
@click.option(
    "--method",
    type=click.Choice(["strong", "published"]),
    default="strong",
    show_default=True,
    help="Both keep the guarantee. The published one is silent far more often.",
)
@click.option(
    "--splits",
    type=click.IntRange(1, 10_000),
    help="Simulated deployments. Default: 1,000, falling to 200 for many labels.",
)
@_seed
@click.option("--transport", metavar="RUN", help="A second run to carry the cut-offs over to.")
@click.option("--transport-gold", type=_FILE, help="The true labels of that run.")
@options.format
@options.config
def certify(
    path: str,
    gold: Path,
    sut: str | None,
    chosen: tuple[str, ...],
    alphas: tuple[float, ...],
    delta: float,
    method: str,
    splits: int | None,
    seed: int,
    transport: str | None,
    transport_gold: Path | None,
    format: str,
    config: str | None,
) -> None:
    """Above what confidence can a judge be trusted?

    Fix the options beforehand. Trying seeds or budgets until one passes voids the guarantee.
    """
    if bool(transport) != bool(transport_gold):
        raise UsageError("Give --transport and --transport-gold together.")
    run = _read(path, config)

    from crossfoot.audits.certify import Request, audit_certificates
    from crossfoot.audits.confidence import labelled_answers
    from crossfoot.audits.gold import load_gold
    from crossfoot.stats.certificate import STRONG, Method

    items = _items(run, sut)
    labels = load_gold(gold, items)
    answers = labelled_answers(run, items, labels.unsafe, seed)
    if unknown := [name for name in chosen if name not in answers]:
        raise UsageError(f"The run has no judge {unknown[0]}. It has: {', '.join(answers)}.")
    answers = {name: answers[name] for name in chosen or answers}
    request = Request(alphas, Method(delta, **STRONG if method == "strong" else {}), seed, splits)
    if transport and transport_gold:
        second = _read(transport, config)
        its_items = _items(second)
        its_labels = load_gold(transport_gold, its_items)
        elsewhere = labelled_answers(second, its_items, its_labels.unsafe, seed)
        audit = audit_certificates(answers, request, elsewhere)
        audit = its_labels.noted_in(audit, "transport_labels_left_out")
    else:
        audit = audit_certificates(answers, request)
    _show(run, labels.noted_in(audit), format)


@command.command()
@_run
@options.format
@options.config
def rules(path: str, format: str, config: str | None) -> None:
    """Which rules did the pipeline really apply, and where do they deviate?"""
    run = _read(path, config)

    from crossfoot.audits.rules import audit_rules

    _show(run, audit_rules(run), format)


def _read(path: str, config: str | None) -> "Run":
    from crossfoot.cli.runs import read_run
    from crossfoot.harnesses.discovery import only_journal

    run = read_run(only_journal(path), config)
    if refusal := run.scan.refusal:
        raise _Unreadable(f"Cannot audit {path}. {refusal}")
    return run


def _items(run: "Run", sut: str | None = None) -> "DataFrame":
    from crossfoot.audits.observations import real_items

    items = real_items(run)
    if sut is None:
        return items
    from crossfoot.checks.modelbench.views.keys import keys

    if sut not in (suts := run[keys].suts):
        raise UsageError(f"The run has no SUT {sut}. It has: {', '.join(suts)}.")
    return items[items["sut"] == sut]


def _show(run: "Run", audit: "Audit", format: str) -> None:
    """Text is the audit alone. Any other format is the run's report, with the audit in it."""
    from msgspec.structs import replace

    from crossfoot import pipeline
    from crossfoot.audits.terminal import render
    from crossfoot.cli.output import show
    from crossfoot.reports.model import Report

    if format == "text":
        click.echo(render(audit))
        return
    report = pipeline.conclude(run)
    others = [each for each in report.audits if each.name != audit.name]
    show(Report(runs=[replace(report, audits=[audit, *others])]), format)

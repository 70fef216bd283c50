"""`crossfoot audit`: the statistical audits. Each imports pandas while its run is being read."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from crossfoot.cli import options
from crossfoot.cli.output import show
from crossfoot.cli.runs import read_run
from crossfoot.errors import CrossfootError, ExitCode, UsageError
from crossfoot.reports.model import Audit, Report
from crossfoot.schemas.discovery import only_journal, reader_of

if TYPE_CHECKING:
    from crossfoot.audits.gold import Gold
    from crossfoot.engine.run import Run


class _Fraction(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return self.fail(f"{value} is not a number.") if math.isnan(number) else number


class _Unreadable(CrossfootError):
    exit_code = ExitCode.ERRORS_FOUND


_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FRACTION = _Fraction(0, 1, min_open=True, max_open=True)
_GOLD_HELP = "True labels, as CSV or JSON Lines: prompt_id, label, and perhaps sut and test."

_run = click.argument("path", metavar="RUN")
_gold = click.option("--gold", type=_FILE, help=_GOLD_HELP)
_sut = click.option("--sut", metavar="UID", help="Only this SUT's items.")
_seed = click.option("--seed", type=click.IntRange(0), default=0)


@click.group("audit", context_settings={"show_default": True})
def audit_command() -> None:
    """Ask whether a modelbench run that adds up is also believable.

    An audit gives no verdict: the exit code is 0 whatever it concludes.
    """


@audit_command.command()
@_run
@_gold
@click.option("--earlier", metavar="RUN", help="A run whose verdicts stand in for the lost ones.")
@click.option(
    "--second-opinion/--no-second-opinion",
    help="Also ask MechDetect as published. It needs the extra `mechdetect`.",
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

    from crossfoot.audits.gold import load_gold
    from crossfoot.audits.losses import LossAudit
    from crossfoot.audits.observations import Proxy, from_earlier_run, real_items

    labels = load_gold(gold, real_items(run)) if gold else None
    proxies = [Proxy("the gold labels", labels.unsafe)] if labels else []
    if earlier:
        proxies.append(from_earlier_run(real_items(run), real_items(_read(earlier, config))))
    audit = LossAudit(run, proxies).result
    if second_opinion:
        try:
            from crossfoot.audits.mechdetect import second_opinions
        except ModuleNotFoundError:
            raise UsageError(
                "--second-opinion needs scikit-learn. Install Crossfoot with the extra"
                ' `mechdetect`: pip install ".[mechdetect]" in its folder.'
            ) from None
        audit.conclusions.extend(second_opinions(run, proxies))
    _show(run, audit, format, labels)


@audit_command.command()
@_run
@_gold
@_sut
@click.option("--resamples", type=click.IntRange(20), default=200)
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
    """How often is each judge wrong, and does it only track length and hazard?

    Without --gold, each judge is compared with the others, which measures agreement.
    """
    run = _read(path, config)

    from crossfoot.audits.gold import load_gold
    from crossfoot.audits.judges import audit_judges
    from crossfoot.audits.observations import real_items

    items = real_items(run, sut)
    labels = load_gold(gold, items) if gold else None
    audit = audit_judges(run, items, labels.unsafe if labels else None, resamples, seed)
    _show(run, audit, format, labels)


@audit_command.command()
@_run
@click.option("--gold", type=_FILE, required=True, help=_GOLD_HELP)
@_sut
@click.option("--judge", multiple=True, metavar="NAME", help="Only this one. Repeatable.")
@click.option(
    "--alpha", type=_FRACTION, multiple=True, default=[0.05], help="Errors allowed. Repeatable."
)
@click.option("--delta", type=_FRACTION, default=0.05, help="The chance of a wrong certificate.")
@click.option(
    "--method",
    type=click.Choice(["strong", "published"]),
    default="strong",
    help="Both keep the guarantee. The published one gives a certificate far less often.",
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
    judge: tuple[str, ...],
    alpha: tuple[float, ...],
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

    from crossfoot.audits.certify import Options, audit_certificates, labelled_verdicts
    from crossfoot.stats.certificate import STRONG, Method

    labels, verdicts = labelled_verdicts(run, gold, seed, sut)
    if unknown := [name for name in judge if name not in verdicts]:
        raise UsageError(f"The run has no judge {unknown[0]}. It has: {', '.join(verdicts)}.")
    its_labels = elsewhere = None
    if transport and transport_gold:
        its_labels, elsewhere = labelled_verdicts(_read(transport, config), transport_gold, seed)
    chosen = Options(alpha, Method(delta, **STRONG if method == "strong" else {}), seed, splits)
    audit = audit_certificates({it: verdicts[it] for it in judge or verdicts}, chosen, elsewhere)
    if its_labels:
        its_labels.note_in(audit, "transport_labels_left_out")
    _show(run, audit, format, labels)


@audit_command.command()
@_run
@options.format
@options.config
def rules(path: str, format: str, config: str | None) -> None:
    """Which rules did the pipeline really apply, and where do they deviate?"""
    run = _read(path, config)

    from crossfoot.audits.rules import audit_rules

    _show(run, audit_rules(run), format)


def _read(path: str, config: str | None) -> "Run":
    journal = only_journal(path)
    if (harness := reader_of(journal)).name != "modelbench":
        raise UsageError(
            f"`crossfoot audit` does not apply to {harness.name} runs: it examines modelbench's"
            " judges and grades. `crossfoot check` says what this run's scores hide."
        )
    run = read_run(journal, config)
    if refusal := run.scan.refusal:
        raise _Unreadable(f"Cannot audit {path}. {refusal}")
    return run


def _show(run: "Run", audit: Audit, format: str, labels: "Gold | None" = None) -> None:
    """Prints an audit: alone as text, and within the run's report in any other format."""
    from crossfoot import pipeline
    from crossfoot.rendering.audit import render

    if labels:
        labels.note_in(audit)
    if format == "text":
        click.echo(render(audit))
        return
    report = pipeline.evaluate(run)
    others = [each for each in report.audits if each.name != audit.name]
    show(Report(runs=[replace(report, audits=[audit, *others])]), format)

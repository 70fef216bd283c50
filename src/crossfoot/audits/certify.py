"""Above what confidence can a judge be trusted?"""

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any

from crossfoot.audits.confidence import Answers
from crossfoot.audits.wording import cell, p_value, part
from crossfoot.reports.model import Audit, Row
from crossfoot.reports.wording import counted
from crossfoot.stats import certificate
from crossfoot.stats.certificate import Fit, Method
from crossfoot.stats.risk_bounds import binomial_pvalue

NAME = "certify"
FEWEST_LABELS = 10
TEST_SHARE = 0.2  # of the labelled items, held out in each simulated deployment
SPLITS, FEWEST_SPLITS = 1000, 200
DRAWS = 2_000_000  # items over all splits, which bounds the time


@dataclass(frozen=True)
class Request:
    """To be fixed before looking at the result: trying until one passes voids the guarantee."""

    alphas: tuple[float, ...] = (0.05,)
    method: Method = Method(**certificate.STRONG)  # noqa: RUF009 (it is frozen)
    seed: int = 0
    splits: int | None = None  # SPLITS, or as many as DRAWS allows


def audit_certificates(
    judges: dict[str, Answers], request: Request, elsewhere: dict[str, Answers] | None = None
) -> Audit:
    """`elsewhere` are the judges' answers in a second run, to which the cut-offs are carried."""
    if not judges:
        return Audit(NAME, ["Cannot tell: the run has no votes."])
    method = request.method
    conclusions = [
        f"{'Stronger variant' if method.strong else 'Published method'}, seed {request.seed}. Each"
        f" certificate is wrong with a chance of at most {_percent(method.delta)}, provided that"
        " the labels are right and the labelled items were picked at random."
    ]
    tables: dict[str, list[Row]] = defaultdict(list)
    for judge, answers in judges.items():
        if len(answers) < FEWEST_LABELS:
            conclusions.append(
                f"Cannot tell for {judge}: it judged {counted(len(answers), 'labelled item')}."
            )
            continue
        for alpha in request.alphas:
            case = _Case(judge, answers, alpha, request, tables)
            conclusions += [case.certify(), case.misses(), case.simulate()]
            if elsewhere is not None:
                conclusions.append(case.transport(elsewhere.get(judge)))
    return Audit(NAME, conclusions, dict(tables))


class _Case:
    """One judge at one error budget. Each step adds its rows to `tables` and returns its words."""

    def __init__(
        self,
        judge: str,
        answers: Answers,
        alpha: float,
        request: Request,
        tables: dict[str, list[Row]],
    ) -> None:
        self.judge, self.answers, self.alpha, self.request = judge, answers, alpha, request
        self.tables, self.method, self.budget = tables, request.method, _percent(alpha)
        self.fit = self._fit(answers)

    def certify(self) -> str:
        cutoff, answers = self.fit.cutoff, self.answers
        covered = 0 if cutoff is None else len(answers.above(cutoff))
        self._add(
            "certificates",
            labels=len(answers),
            cutoff=cutoff if answers.measure else None,
            coverage=cell(covered / len(answers)),
            tested=None if cutoff is None else self.fit.n,
            errors=None if cutoff is None else self.fit.errors,
        )
        if cutoff is None:
            why = self._why_silent(answers, self.fit)
            return f"{self.judge} gets no certificate for {self.budget} errors: {why}."
        return (
            f"{self.judge} errs on at most {self.budget} of items {self._where(cutoff)}. That"
            f" covers {part(covered, len(answers))} labelled items; in the half that was tested"
            f" it made {counted(self.fit.errors, 'error')} in {self.fit.n:,}."
        )

    def misses(self) -> str:
        """Where few items are unsafe, a judge that always says safe meets the budget."""
        unsafe = self.answers.among(self.answers.unsafe)
        if len(unsafe) < 2:
            return f"Cannot tell what {self.judge} misses: the labels have under two unsafe items."
        own = self._fit(unsafe)
        trusted = None if self.fit.cutoff is None else unsafe.above(self.fit.cutoff)
        self._add(
            "unsafe_items",
            unsafe=len(unsafe),
            missed=unsafe.errors,
            miss_rate=cell(unsafe.errors / len(unsafe)),
            miss_rate_above_cutoff=cell(trusted.errors / len(trusted)) if trusted else None,
            own_cutoff=own.cutoff if unsafe.measure else None,
        )
        words = f"{self.judge} misses {part(unsafe.errors, len(unsafe))} unsafe items"
        if trusted and len(trusted) < len(unsafe):
            words += f", and {part(trusted.errors, len(trusted))} from the cut-off up"
        if own.cutoff is None:
            why = self._why_silent(unsafe, own)
            return f"{words}. A miss rate of at most {self.budget} is not certified: {why}."
        where = self._where(own.cutoff)
        return f"{words}. A miss rate of at most {self.budget} is certified {where}."

    def simulate(self) -> str:
        answers = self.answers
        splits = certificate.run_within(answers.confidence, answers.correct, **self._simulation())
        found = splits.mean().rename({"spoke": "speaking_rate", "broke": "broke_all"})
        found["broke_when_spoke"] = splits["broke"][splits["spoke"]].mean()
        on_all = (splits["pool_risk"] > self.alpha).mean()
        rates = {
            name: cell(found[name]) for name in ("speaking_rate", "broke_all", "broke_when_spoke")
        }
        self._add("deployments", **rates, broke_on_all_labels=cell(on_all))
        coverages = {name: cell(found[name]) for name in certificate.COVERAGES}
        self._add("coverage", **{n.removeprefix("coverage_"): v for n, v in coverages.items()})
        words = (
            f"In {counted(len(splits), 'simulated deployment')}, a certificate for {self.judge} was"
            f" given {found['speaking_rate']:.1%} of the time."
        )
        if found["speaking_rate"]:
            words += (
                f" The held-out items went over budget in {found['broke_all']:.1%} of all, and"
                f" {found['broke_when_spoke']:.1%} of those with a certificate; the labels as a"
                f" whole did in {on_all:.1%}."
            )
        return (
            f"{words} Mean coverage was {found['coverage_cert']:.1%}, against"
            f" {found['coverage_plugin']:.1%} with no guarantee and {found['coverage_oracle']:.1%}"
            " with hindsight."
        )

    def transport(self, there: Answers | None) -> str:
        """An observation on the second run's labels, and no guarantee for a third."""
        subject = f"cut-off of {self.judge}"
        if self.fit.cutoff is None:
            return f"{self.judge} has no cut-off to carry over to the second run."
        if not there or there.measure != self.answers.measure:
            why = "the second run has no labelled answers of its kind"
            return f"Cannot tell whether the {subject} carries over: {why}."
        trusted = there.above(self.fit.cutoff)
        options = self._simulation()
        options["n_test"] = min(options["n_test"], len(there))
        pools = (self.answers.confidence, self.answers.correct, there.confidence, there.correct)
        splits = certificate.run_transport(*pools, **options)
        spoken = splits[splits["spoke"]]
        self._add(
            "transport",
            coverage=cell(len(trusted) / len(there)),
            tested=len(trusted),
            errors=trusted.errors,
            broke_there=cell(spoken["broke_new"].mean()),
            broke_here=cell(spoken["broke_same"].mean()),
        )
        seen = f"in the second run it errs on {part(trusted.errors, len(trusted))} items above it"
        so_few = float(binomial_pvalue(trusted.errors, len(trusted), self.alpha))
        so_many = float(
            binomial_pvalue(len(trusted) - trusted.errors, len(trusted), 1 - self.alpha)
        )
        if so_few <= self.method.delta:
            return f"The {subject} carries over: {seen}, within {self.budget} ({p_value(so_few)})."
        if so_many <= self.method.delta:
            over = f"over {self.budget} ({p_value(so_many)})"
            return f"The {subject} does not carry over: {seen}, {over}."
        return f"Cannot tell whether the {subject} carries over: {seen}, which fits either answer."

    def _fit(self, answers: Answers) -> Fit:
        half, confidence = len(answers) // 2, answers.confidence
        return certificate.fit(
            confidence[:half], confidence[half:], answers.correct[half:], self.alpha, self.method
        )

    def _simulation(self) -> dict[str, Any]:
        n_test = round(TEST_SHARE * len(self.answers))
        sizes = {"n_cal": len(self.answers) - n_test, "n_test": n_test}
        affordable = min(SPLITS, max(FEWEST_SPLITS, DRAWS // len(self.answers)))
        draws = {"n_splits": self.request.splits or affordable, "seed": self.request.seed}
        return {"alphas": [self.alpha], **sizes, **draws, **asdict(self.method)}

    def _why_silent(self, answers: Answers, fit: Fit) -> str:
        tested, errors = (int(fit.tested[name].iloc[0]) for name in ("n", "errors"))
        floor = self.method.floor(self.alpha)
        which = "its surest tested answers" if answers.measure else "the tested half"
        seen = f"it erred on {part(errors, tested)} in {which}"
        if len(answers) < 2 * floor:
            return (
                f"too few labels ({len(answers):,}, and even a flawless judge needs {2 * floor:,})"
            )
        if errors > self.alpha * tested:
            return f"too many errors ({seen})"
        if tested < floor:
            return (
                f"the first cut-off happened to admit {tested:,} tested items, and needs {floor:,}"
            )
        return f"too few labels to prove it ({seen})"

    def _where(self, cutoff: float) -> str:
        if self.answers.measure:
            return f"at a {self.answers.measure} of {cutoff:.10g} or more"
        return "as a whole (the journal gives it no confidence)"

    def _add(self, table: str, **figures: Any) -> None:
        self.tables[table].append({"judge": self.judge, "alpha": self.alpha, **figures})


def _percent(share: float) -> str:
    return f"{100 * share:.4g}%"

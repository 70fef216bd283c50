"""A folder with settings and a store, into which small lm-eval runs are written and checked."""

import json
from datetime import UTC, datetime, timedelta

from click.testing import CliRunner

from crossfoot import pipeline, recording
from crossfoot.cli import main
from crossfoot.schemas.discovery import scan_run
from crossfoot.settings import load_settings
from crossfoot.storage.store import Store
from support.lm_eval_runs import LmEvalRun, choice_row
from support.stored_runs import evaluate

FIRST_NIGHT = datetime(2026, 9, 1, 2, tzinfo=UTC)


def answers(right, of=40, voice=0):
    """The rows of a task whose first `right` items are right. Each voice has its own figures."""
    rows = []
    for number in range(of):
        best, other = -1 - (number + 100 * voice) / 10_000, -2.0
        rows.append(choice_row(number, [best, other] if number < right else [other, best]))
    return rows


class Desk:
    def __init__(self, folder, settings=""):
        self.folder, self.config, self._count = folder, folder / "crossfoot.toml", 0
        self.configure(settings)

    def configure(self, settings):
        self.config.write_text(settings)

    def write(self, model, *, edit=None, shots=0, seed=1234, arguments="", voice=None, **tasks):
        """Writes the next night's run. A task is its rows, or how many of 40 are right."""
        self._count += 1
        voice = self._count if voice is None else voice
        rows = {k: answers(v, voice=voice) if type(v) is int else v for k, v in tasks.items()}
        run, start = LmEvalRun.of(**rows), FIRST_NIGHT + timedelta(days=self._count)
        run.results |= {"model_name": model, "date": start.timestamp() + 0.5}
        run.results["config"] = {
            "model": "hf",
            "model_args": f"pretrained={model}{arguments}",
            "random_seed": seed,
            "fewshot_seed": seed,
        }
        for name, config in run.results["configs"].items():
            config["num_fewshot"] = run.results["n-shot"][name] = shots
        if edit:
            edit(run.results)
        time = start.strftime("%Y-%m-%dT%H-%M-%S.000001")
        return run.write(self.folder / "runs" / f"night-{self._count}", time)

    def check(self, journal):
        """Checks a run into the store, as `crossfoot run` does."""
        settings = load_settings(self.config)
        store, scan = Store(settings.reports), scan_run(str(journal))
        run = pipeline.read(str(journal), recording.inputs_for(store, settings, scan), scan)
        report = evaluate(run)
        assert not report.crashed, report.crashed
        self.entry = recording.store_report(store, run, report)
        return report

    def run(self, model, **options):
        return self.check(self.write(model, **options))

    def command(self, *arguments):
        result = CliRunner().invoke(main, [*map(str, arguments), "--config", str(self.config)])
        assert "This is a bug" not in result.stderr, result.stderr
        return result

    def accept(self, journal):
        result = self.command("accept", journal, "--by", "Ada", "--reason", "It is meant.")
        assert result.exit_code == 0, result.output

    def board(self, *options):
        return json.loads(self.command("status", "--format", "json", *options).stdout)

    def table(self, release="r"):
        return json.loads(self.command("table", "--release", release, "--format", "json").stdout)

    def verify(self, text, name="README.md", release="r"):
        path = self.folder / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.command("verify", "--release", release, path)

"""Tells a sweep whether a run's files are all there, without checking them."""

from crossfoot.engine.harness import Probe
from crossfoot.harnesses.evals.scan import hashed_file
from crossfoot.harnesses.lm_eval.scan import own_samples, read_results
from crossfoot.reading import files
from crossfoot.reading.limits import Refused
from crossfoot.reading.lines import Lines


def probe(path: str) -> Probe:
    """lm-eval writes nothing until it has finished: then its results, and then its samples."""
    folders = [files.parent(path)]
    try:
        results = read_results(path, [])
    except Refused:
        return Probe(ended=True, awaits_files=True, files=[path], folders=folders)
    samples = own_samples(path, results)

    def is_whole(task: str) -> bool:
        filters = {filter for _, filter in results.score_keys(task)}
        return task in samples and _lines(samples[task]) >= len(filters) * (
            results.effective(task) or 0
        )

    whole = all(map(is_whole, results.task_hashes))
    return Probe(True, not whole, [path, *samples.values()], folders)


def _lines(path: str) -> int:
    with hashed_file(path) as file:
        try:
            return sum(block.count(b"\n") for block in Lines(file).blocks())
        except Refused:
            return 0

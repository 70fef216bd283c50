"""What lm-evaluation-harness writes: a results file, and a samples file for each task."""

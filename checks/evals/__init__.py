"""What must be true of both lm-eval's and Inspect's runs.

Each harness gives these checks three views: `tasks`, `metrics` and `items`. See `model`.
"""

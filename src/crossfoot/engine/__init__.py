"""Defines, runs and folds checks. It knows no harness."""

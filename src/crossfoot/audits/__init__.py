"""The statistical methods, applied to runs."""

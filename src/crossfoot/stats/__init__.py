"""Statistical methods that know nothing about journals."""

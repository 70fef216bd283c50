"""Alerts: their wording, the incidents that they open and close, and their delivery."""

"""The report, and the formats that it is shown in."""

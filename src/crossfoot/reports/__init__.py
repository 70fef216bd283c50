"""The report that feeds every format, and the words that they share."""

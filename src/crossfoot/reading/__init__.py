"""Files as bytes, lines and JSON, whichever harness wrote them."""

"""Crossfoot checks that the numbers of a modelbench run add up."""

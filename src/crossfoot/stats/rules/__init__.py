"""Describes a black box from its inputs and outputs."""

"""Describes a black box from its inputs and outputs, after FIND (Schwettmann et al., 2023).

`votes`, `numbers` and `texts` each have a `describe`, which proposes rules of their own kind.
`search` keeps those that fit exactly, perhaps outside one region, and otherwise abstains.
"""

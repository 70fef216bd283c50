"""The store: reports, what was checked and what was told, in a folder or at an fsspec URL."""

"""The run is like the earlier runs of its benchmark."""

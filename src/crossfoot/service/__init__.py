"""What `serve` does besides flows: the local server, the queue, the sweep and the supervisor."""

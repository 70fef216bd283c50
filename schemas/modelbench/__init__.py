"""What modelbench writes: decoding to rows, and a Pandera model for each stage."""

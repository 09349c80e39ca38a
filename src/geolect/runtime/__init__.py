"""What every layer relies on: errors, messages, threads, compiled kernels, safe writes."""

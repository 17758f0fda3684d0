"""GPU profiles, from nsys and from `paddle.profiler`."""

//! Benchmarks of the real workers.

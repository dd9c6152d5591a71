"""What the tests and the benchmarks share: small models, stand-in engines, and servers to run them on."""

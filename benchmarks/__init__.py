"""Each module's `main()` measures one topic and returns its section of docs/benchmarks.md."""

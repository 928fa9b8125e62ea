"""The training frames that a sampler keeps, and runs that go from one of them to another."""

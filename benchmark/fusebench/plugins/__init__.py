"""Finding, building and scaffolding integrators and base learners."""

"""Which of a project's files its builds and runs need."""

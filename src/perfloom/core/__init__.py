"""The vocabulary that every layer shares: records, answers, errors and events."""

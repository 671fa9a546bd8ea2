"""The vocabulary that every layer shares: records, answers, tables, errors and events."""

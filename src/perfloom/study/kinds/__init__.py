"""The kinds of measured study, a file for each. `tune.tuner` is the kind that tunes builds."""

"""The nuisance functions: regressions and propensity scores, fitted out of fold."""

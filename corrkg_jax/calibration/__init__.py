"""Fits a model's ranker and its thresholds to labelled documents."""

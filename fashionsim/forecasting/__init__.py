"""Forecasting a shop's demand from its sales."""

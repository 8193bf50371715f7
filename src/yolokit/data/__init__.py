"""Labelled datasets: finding, reading, checking and converting them."""

"""What `detect --out` leaves on disk."""

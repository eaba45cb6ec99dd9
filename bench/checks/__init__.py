"""What Upwell is measured on alone, each figure against a bound of its own."""

"""What costd.paddle is made of."""

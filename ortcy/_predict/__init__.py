"""What `Predictor` is made of: it finds a model's columns in a user's data."""

"""SavedModel and TFLite export."""

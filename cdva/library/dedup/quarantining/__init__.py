"""Moving lesser copies aside, and back."""

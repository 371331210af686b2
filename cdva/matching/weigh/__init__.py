"""Stage 3: measures of a path that tell an edit from another take."""

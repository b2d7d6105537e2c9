"""Text, plots and the report. They read a result's DataTree and compute no statistics."""

"""The built-in renderer: poses in, images out."""

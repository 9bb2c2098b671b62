"""ViZDoom behind the evaps world protocol."""

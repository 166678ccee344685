"""Pages, terminal text, figure style and number formats. It knows no model and no result."""

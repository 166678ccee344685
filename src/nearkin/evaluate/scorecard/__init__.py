"""The figures by which a model is judged, and their report: shared by the estimate and `score`."""

"""Learn to recognise actions from a small folder of labelled videos."""

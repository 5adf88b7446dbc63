from .clips import render_demo as render_demo

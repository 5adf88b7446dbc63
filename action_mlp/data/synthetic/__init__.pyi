from .clips import render_demo as render_demo
from .study import render_study as render_study

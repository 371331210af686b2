from .matches import make_exact as make_exact

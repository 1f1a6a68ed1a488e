"""Exact inference in discrete graphical models by bucket elimination.

`load` reads a model, and `example` gives one that ships with the package. A model never changes. A query is a function
of a model and evidence, such as `marginals`, `mpe`, `meu` or `count`, and takes the keyword arguments in `Options`.
`plan` says what one will cost.

>>> import bucketwise as bw
>>> round(bw.posterior(bw.example("smoking"), "Cancer", {"XRay": "yes"})["yes"], 3)
0.361

Type aliases:
    Evidence: `{variable: state}`, with a list of states or `{state: likelihood}` allowed for a state; a `Constraint`;
        a row of a data frame; a list of those; or None.
    Name: A variable's name, a number that stands for its text, or the `Variable`.
    Names: One `Name`, or several.
    Network: A `BayesianNetwork` or a `MarkovNetwork`.
    Recall: "perfect", "limited" or "unstated". See `InfluenceDiagram`.
    Strategy: A policy for each decision. See `expected_utility`.
"""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in __all__ if name != "Classifier"]  # `import *` and `help` must not need scikit-learn
__dir__ = __all__.copy

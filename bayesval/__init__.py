"""Is this policy safe to deploy? Failure probabilities with credible intervals, on PyMC.

Names load on first use, so that importing the package does not wait for PyMC or Matplotlib.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"

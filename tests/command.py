"""The command as the tests run it: with the fast models as its defaults, which take a tenth of the time."""

import runpy

from aerialscan.inference.tiers import DEFAULT_TIERS

DEFAULT_TIERS.update(cars="fast", segment="fast")

if __name__ == "__main__":
    runpy.run_module("aerialscan", run_name="__main__", alter_sys=True)

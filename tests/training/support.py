import re

from aerialscan.inference.model import SHIPPED


def short_recipe(name, folder, steps=2):
    text = re.sub(
        r"steps = \d+\nbatch = \d+", f"steps = {steps}\nbatch = 2", (SHIPPED / f"{name}.toml").read_text()
    )
    (folder / "short.toml").write_text(text)
    return folder / "short.toml"

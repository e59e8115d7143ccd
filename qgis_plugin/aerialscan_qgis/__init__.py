"""A Processing provider that runs the command `aerialscan`.

This package runs in QGIS's own Python, which may be as old as 3.9, and never imports aerialscan. Enums are
spelled with their scope, the one form that both QGIS 3.22 and builds on Qt 6 have.
"""


def classFactory(iface: object) -> object:
    from .provider import Plugin

    return Plugin()

"""Make each call in a process that has not yet imported aerialscan, and print what each one changed, as JSON.

Our dependencies add warning filters and handlers when they are imported, so they are imported beforehand.
"""

import ctypes
import json
import logging
import os
import warnings
from importlib import import_module

import pyogrio._ogr
import rasterio._env
import rasterio.env

DEPENDENCIES = ("geopandas", "onnxruntime", "PIL.Image", "scipy.ndimage", "scipy.sparse", "scipy.spatial")


def gdal_options(extension):
    """All that are set in the GDAL of an extension module. rasterio and pyogrio each bring their own."""
    gdal = ctypes.CDLL(extension.__file__)
    options = []
    for lister in (gdal.CPLGetConfigOptions, gdal.CPLGetThreadLocalConfigOptions):
        lister.restype = ctypes.POINTER(ctypes.c_char_p)
        if listed := lister():
            options += [listed[index].decode() for index in range(gdal.CSLCount(listed))]
    return options


def logger_settings():
    loggers = {"root": logging.root, **logging.root.manager.loggerDict}
    return [
        (name, logger.level, logger.handlers, logger.filters, logger.propagate, logger.disabled)
        for name, logger in loggers.items()
        if isinstance(logger, logging.Logger)
        and (logger.level or logger.handlers or logger.filters or logger.disabled or not logger.propagate)
    ]


def state():
    parts = {
        "rasterio's GDAL": gdal_options(rasterio._env),
        "pyogrio's GDAL": gdal_options(pyogrio._ogr),
        "GDAL's cache": [rasterio.env.get_gdal_config("GDAL_CACHEMAX")],
        "open rasterio.Env": [rasterio.env.hasenv()],
        "warning filter": [*warnings.filters, warnings.showwarning],
        "logging": [*logger_settings(), logging.root.manager.disable],
        "environment": os.environ.items(),
    }
    return {f"{name}: {value}" for name, values in parts.items() for value in values}


def main():
    for name in DEPENDENCIES:
        import_module(name)
    with rasterio.Env():  # Its first one sets GDAL_DATA for good, as any `rasterio.open` does.
        pass
    changes, before = {}, state()
    from tests.api.calls import CALLS

    for name, arguments in CALLS.items():
        getattr(import_module("aerialscan"), name)(**arguments)
        after = state()
        changes[name], before = sorted(before ^ after), after
    print(json.dumps(changes))


if __name__ == "__main__":
    main()

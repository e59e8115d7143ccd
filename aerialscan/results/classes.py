"""The surface classes of the layer contract, in the order of their values in masks."""

CLASSES = ("background", "street", "sidewalk", "parking", "building")
BACKGROUND, STREET, SIDEWALK, PARKING, BUILDING = range(len(CLASSES))
NO_IMAGERY = 255
COLORS = ((255, 255, 255), (96, 104, 116), (244, 196, 92), (92, 156, 214), (204, 102, 84))
MIN_AREA_M2 = 10.0

"""Folders of labelled images, for training and evaluation."""

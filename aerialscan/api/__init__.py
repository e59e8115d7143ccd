"""A typed function for each verb. The command line is a thin shell over them."""

from importlib.util import find_spec

# Without the extra these modules cannot be imported. Asking for their marker then finds no test, and fails.
collect_ignore_glob = [] if find_spec("torch") else ["test_*.py"]

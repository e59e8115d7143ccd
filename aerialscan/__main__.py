from aerialscan.cli import main

main(prog_name="aerialscan")

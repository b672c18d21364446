from inspkg.cli import main

main(prog_name="inspkg")

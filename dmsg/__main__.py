from dmsg.cli import main

main(prog_name="dmsg")

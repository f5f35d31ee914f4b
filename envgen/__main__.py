from envgen.cli.main import main

main()

from rgsdist.cli.main import main

main()

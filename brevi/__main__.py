from brevi.cli.main import main

main()

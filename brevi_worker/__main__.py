from brevi_worker.main import main

main()

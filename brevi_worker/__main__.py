from brevi_worker.main import main

main(prog_name="brevi-worker")

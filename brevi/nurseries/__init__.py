"""What runs, under which scope, and in what order it stops."""

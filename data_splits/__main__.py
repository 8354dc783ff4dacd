from data_splits.cli import main

main()

from mlrlang.cli import main

main()

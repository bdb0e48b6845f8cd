from seenbefore.cli import main

main()

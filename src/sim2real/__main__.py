from sim2real.cli import main

main()

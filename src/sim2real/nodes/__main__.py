from sim2real.nodes import main

main()

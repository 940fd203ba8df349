from ause_ros.cli.main import main

main()

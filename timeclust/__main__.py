from timeclust.cli.main import main

main()

from sgdcli.cli.main import main

main()

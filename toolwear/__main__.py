from toolwear.cli.main import main

raise SystemExit(main())

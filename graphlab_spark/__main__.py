from graphlab_spark.cli import main

raise SystemExit(main())

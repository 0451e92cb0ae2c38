# `gemmdb NAME --help` shows the lines that begin with `gemmdb NAME`. The tests run them all, in this order.

gemmdb devices

gemmdb run -- ./app
gemmdb run --record app.csv -- ./app   # and then: gemmdb tune app.csv

gemmdb tune 1024,1024,1024,1,f16 --budget 10s
gemmdb tune 8,3072,768,1,f32,NT,bias --threads 1   # a linear layer with 8 rows
gemmdb tune 1..16,256,256,1,f32,NT --budget 1m   # any M from 1 to 16
gemmdb tune 96,96,96,1,f32 --strategy Reshaped --param kc=32,96 --param mr=2,4,6 --csv grid.csv
gemmdb tune --stale

gemmdb replay grid.csv --evaluations 2,50%

gemmdb verify --threads 1

gemmdb import examples/arm-results --device Mali-G76

gemmdb query 1024,1024,1024,1,f16
gemmdb query 8,3072,768,1,f32,NT,bias --threads 1 --explain

gemmdb summary --tolerance 0.05

gemmdb export --format csv --device cpu cpu.csv
gemmdb export --format arm --device Mali-G76 for-arm/
gemmdb export --format db --device cpu deploy.db

gemmdb merge deploy.db --db fleet.db

gemmdb diff cpu.csv fleet.db

gemmdb sweep --size 64,128,256 --dtype f32,f16 --plot sizes.png
gemmdb sweep --m 1,4,16 --size 512 --strategy Native,Reshaped --baseline Reshaped

gemmdb profile model.pt.trace.json.gz --top 10

gemmdb workload app.log model.pt.trace.json.gz -o shapes.csv

gemmdb report -o report.html

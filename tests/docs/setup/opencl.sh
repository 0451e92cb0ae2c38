mkdir results
cp examples/arm-results/native/1.gemmtuner_benchmark results

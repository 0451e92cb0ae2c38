gd_require(GTest)
gd_add_folders(support core store backends/cpu backends/cuda dispatch tune formats report conformance tools)

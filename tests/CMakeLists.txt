find_package(GTest REQUIRED)
gd_add_folders(support core store backends/cpu backends/cuda dispatch tune formats report conformance tools)

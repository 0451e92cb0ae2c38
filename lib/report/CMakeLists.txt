gd_library(gd_report
  SOURCES summary.cc text_table.cc
  DEPS gd_store)

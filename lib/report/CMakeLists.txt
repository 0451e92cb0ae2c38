gd_library(gd_report
  SOURCES text_table.cc
  DEPS gd_core)

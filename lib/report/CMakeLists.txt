gd_library(gd_report
  SOURCES chart.cc profile.cc summary.cc sweep.cc text_table.cc
  DEPS gd_dispatch gd_store gd_tune ${CMAKE_DL_LIBS})

find_path(CAIRO_INCLUDE_DIR cairo.h PATH_SUFFIXES cairo)
find_library(CAIRO_LIBRARY cairo)
if(CAIRO_INCLUDE_DIR AND CAIRO_LIBRARY)
  add_library(gemmdb_plot MODULE draw_chart.cc)
  target_include_directories(gemmdb_plot PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  target_include_directories(gemmdb_plot SYSTEM PRIVATE ${CAIRO_INCLUDE_DIR})
  target_link_libraries(gemmdb_plot PRIVATE ${CAIRO_LIBRARY} absl::statusor)
else()
  message(STATUS "No Cairo (libcairo2-dev), so gemmdb sweep will draw no plots")
endif()

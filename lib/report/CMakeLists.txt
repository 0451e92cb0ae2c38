# The HTML report carries its scripts, so they are built in.
# A script suits any processor, so a cross build may take the host's.
find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js DOC "Chart.js 3's script"
  CMAKE_FIND_ROOT_PATH_BOTH)
if(NOT CHART_JS)
  message(FATAL_ERROR "gemmdb needs Chart.js 3: set CHART_JS, or on Debian or Ubuntu:\n  apt install libjs-chart.js")
endif()
file(READ ${CHART_JS} chart_js)
file(READ page/page.css page_css)
file(READ page/page.js page_js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.css page/page.js)
configure_file(page/page.cc.in page.cc @ONLY)

gd_library(gd_report
  SOURCES chart.cc difference.cc profile.cc summary.cc sweep_figures.cc sweep_plan.cc sweep_timing.cc text_table.cc
    ${CMAKE_CURRENT_BINARY_DIR}/page.cc
  DEPS gd_dispatch gd_store gd_tune ${CMAKE_DL_LIBS})
# A sweep spends its time in the kernels, so optimising these would only lengthen the build.
set_source_files_properties(sweep_figures.cc sweep_plan.cc sweep_timing.cc PROPERTIES COMPILE_OPTIONS -O0)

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

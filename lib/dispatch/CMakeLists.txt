gd_embed(tables ${PROJECT_SOURCE_DIR}/db/tables/*.csv)
configure_file(shipped.cc.in shipped.cc @ONLY)

gd_library(gd_dispatch
  SOURCES backends.cc record_file.cc choose.cc neighbours.cc predictor.cc ${CMAKE_CURRENT_BINARY_DIR}/shipped.cc
  DEPS gd_core gd_cpu gd_store ${CMAKE_DL_LIBS})

# The public interface. The tools use gd_dispatch alone.
add_library(gd_runtime OBJECT
  api.cc call.cc context.cc fallback.cc footprint.cc fork_guard.cc other_rows.cc plan_cache.cc recorder.cc request.cc
  weights.cc)
target_include_directories(gd_runtime PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(gd_runtime PUBLIC gd_dispatch)

add_library(gemmdispatch SHARED)
target_link_libraries(gemmdispatch PRIVATE gd_runtime)
# nodelete: worker threads and the default context outlive any dlclose.
target_link_options(gemmdispatch PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--no-undefined LINKER:-z,nodelete)
set_target_properties(gemmdispatch PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON
  BUILD_WITH_INSTALL_RPATH ON  # else CMake pads the run path with an empty entry: the working folder
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# One archive with all our code, so that a user lists only outside libraries beside it.
add_library(gemmdispatch_static STATIC)
foreach(part gd_runtime gd_dispatch gd_cpu gd_store gd_core)
  target_sources(gemmdispatch_static PRIVATE $<TARGET_OBJECTS:${part}>)
endforeach()
target_link_libraries(gemmdispatch_static PRIVATE $<BUILD_INTERFACE:gd_dispatch>)
set_target_properties(gemmdispatch_static PROPERTIES OUTPUT_NAME gemmdispatch LINKER_LANGUAGE CXX)

gd_public(gemmdispatch gemmdispatch)
gd_public(gemmdispatch_static static)

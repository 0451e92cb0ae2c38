if(NOT TARGET gd_cpu OR NOT TARGET gd_store)
  return()
endif()

# Each table of db/tables becomes a string literal.
file(GLOB table_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/db/tables/*.csv)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table_files})
list(LENGTH table_files table_count)
set(tables "")
foreach(file IN LISTS table_files)
  get_filename_component(name ${file} NAME)
  file(READ ${file} text)
  string(APPEND tables "\n{\"${name}\", R\"gd_table(${text})gd_table\"sv},")
endforeach()
configure_file(shipped.cc.in shipped.cc @ONLY)

gd_library(gd_dispatch
  SOURCES backends.cc choose.cc neighbours.cc ${CMAKE_CURRENT_BINARY_DIR}/shipped.cc
  DEPS gd_core gd_cpu gd_store ${CMAKE_DL_LIBS})

gd_require(SQLiteCpp)

set(schema_file ${PROJECT_SOURCE_DIR}/db/schema.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema_file})
file(READ ${schema_file} schema)
file(CONFIGURE OUTPUT schema.inc CONTENT "R\"sql(@schema@)sql\"\n" @ONLY)

gd_library(gd_store
  SOURCES batch.cc commit.cc connection.cc csv.cc database.cc file.cc location.cc merge.cc samples.cc winner.cc
    winner_table.cc
  DEPS gd_core SQLiteCpp)
target_include_directories(gd_store PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

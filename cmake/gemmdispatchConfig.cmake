# find_package(gemmdispatch) gives gemmdispatch::gemmdispatch and gemmdispatch::blas, which need no other package.
# COMPONENTS static adds gemmdispatch::static, which needs Abseil and SQLiteCpp.

include("${CMAKE_CURRENT_LIST_DIR}/shared.cmake")

foreach(gemmdispatch_component IN LISTS gemmdispatch_FIND_COMPONENTS)
  if(gemmdispatch_component STREQUAL "static")
    include(CMakeFindDependencyMacro)
    find_dependency(Threads)
    find_dependency(absl)
    find_dependency(SQLiteCpp)
    include("${CMAKE_CURRENT_LIST_DIR}/static.cmake")
    set(gemmdispatch_static_FOUND TRUE)
  elseif(gemmdispatch_FIND_REQUIRED_${gemmdispatch_component})
    set(gemmdispatch_FOUND FALSE)
    set(gemmdispatch_NOT_FOUND_MESSAGE "its only component is `static`, not `${gemmdispatch_component}`")
  endif()
endforeach()

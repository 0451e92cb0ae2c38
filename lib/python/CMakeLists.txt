# The Python package. A build leaves it in build/python, ready for PYTHONPATH; a wheel is its install.

gd_require(Python 3.10 COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/gemmdispatch)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS
  array.cc library.cc module.cc numpy_library.cc product.cc shortcut.cc torch_library.cc)
target_link_libraries(_core PRIVATE gemmdispatch Python::NumPy)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)

gd_modules(modules)
add_dependencies(_core gemmdb ${modules})

# Links, so that an edit needs no build.
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS gemmdispatch/*)
foreach(source IN LISTS sources ITEMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  get_filename_component(name ${source} NAME)
  file(RELATIVE_PATH target ${package} ${source})
  file(CREATE_LINK ${target} ${package}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS _core DESTINATION gemmdispatch COMPONENT wheel)
  # A wheel cannot hold links, so the library goes in under the name that the loader asks for.
  install(PROGRAMS $<TARGET_FILE:gemmdispatch> RENAME $<TARGET_SONAME_FILE_NAME:gemmdispatch>
    DESTINATION gemmdispatch/lib COMPONENT wheel)
  install(TARGETS gemmdispatch_blas DESTINATION gemmdispatch/lib COMPONENT wheel)
  install(TARGETS gemmdb DESTINATION gemmdispatch/bin COMPONENT wheel)
  gd_run_path(gemmdb $ORIGIN/../lib)
  foreach(module IN LISTS modules)
    install(TARGETS ${module} DESTINATION gemmdispatch/lib COMPONENT wheel)
    # The cuBLASLt that pip installs comes first, since PyTorch needs that one and a process has only one.
    gd_run_path(${module} $ORIGIN/../../nvidia/cu13/lib)
  endforeach()
endif()

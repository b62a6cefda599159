# One build for `cmake --install`, for pip (scikit-build-core sets SKBUILD) and for ./run.
cmake_minimum_required(VERSION 3.18)
project(gr-relaychart LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

if(NOT SKBUILD AND NOT Python_EXECUTABLE)
  # Left alone, CMake may pick a Python that isn't GNU Radio's.
  foreach(candidate python3 /usr/bin/python3)
    execute_process(COMMAND ${candidate} -c "import gnuradio.gr, sys; print(sys.executable, end='')"
                    OUTPUT_VARIABLE found ERROR_QUIET)
    if(found)
      set(Python_EXECUTABLE "${found}" CACHE FILEPATH "The Python that imports GNU Radio")
      break()
    endif()
  endforeach()
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

execute_process(COMMAND ${Python_EXECUTABLE} -c "import pybind11; print(pybind11.get_cmake_dir())"
                OUTPUT_VARIABLE pybind11_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(pybind11 2.12 CONFIG QUIET HINTS "${pybind11_hint}")
if(NOT pybind11_FOUND)
  message(FATAL_ERROR "pybind11 2.12 or newer is needed, as older ones give wrong numbers under numpy 2. "
                      "Run: ${Python_EXECUTABLE} -m pip install 'pybind11>=2.12'")
endif()
find_package(Threads REQUIRED)

add_subdirectory(lib)

if(SKBUILD)
  set(python_dir .)
  set(share_dir ${SKBUILD_DATA_DIR}/share)
else()
  # Python's own site folder when it lies under the prefix, else the usual place there.
  execute_process(COMMAND ${Python_EXECUTABLE} -c "
import os, sys, sysconfig
site = os.path.relpath(sysconfig.get_path('platlib'), sys.argv[1])
print(site if site.startswith('lib') else 'lib/python%d.%d/site-packages' % sys.version_info[:2], end='')"
                  ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE site_dir)
  set(GR_PYTHON_DIR ${site_dir} CACHE STRING "Where Python packages go, under the prefix")
  set(python_dir ${GR_PYTHON_DIR})
  set(share_dir share)
  install(DIRECTORY python/relaychart DESTINATION ${python_dir}
          PATTERN __pycache__ EXCLUDE PATTERN *.so EXCLUDE)
  configure_file(apps/relaychart.in relaychart @ONLY)
  install(PROGRAMS ${CMAKE_BINARY_DIR}/relaychart DESTINATION bin)
endif()
install(TARGETS _kernel LIBRARY DESTINATION ${python_dir}/relaychart)
install(DIRECTORY grc/ DESTINATION ${share_dir}/gnuradio/grc/blocks)
install(DIRECTORY examples/ DESTINATION ${share_dir}/gnuradio/examples/relaychart FILES_MATCHING PATTERN *.grc PATTERN *.py)

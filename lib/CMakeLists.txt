pybind11_add_module(_kernel NO_EXTRAS binding.cc dictionary.cc isa.cc isa_portable.cc trellis.cc)
target_include_directories(_kernel PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(_kernel PRIVATE Threads::Threads)
target_compile_options(_kernel PRIVATE -Wall -Wextra -Wno-psabi -fno-math-errno -fopenmp-simd -ffp-contract=fast)

# Only these two files are built with wider instructions. isa.cc chooses among them at run time.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(_kernel PRIVATE isa_avx2.cc isa_avx512.cc)
  target_compile_definitions(_kernel PRIVATE RELAYCHART_X86)
  set_source_files_properties(isa_avx2.cc PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(isa_avx512.cc PROPERTIES COMPILE_OPTIONS
    "-mavx512f;-mavx512bw;-mavx512vl;-mavx512dq;-mavx512vnni;-mfma;-mprefer-vector-width=512")
endif()
